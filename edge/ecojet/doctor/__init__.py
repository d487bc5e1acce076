"""`ecojet doctor`: each thing that a station depends on is fine, or has its fix named."""

from typing import NamedTuple


class Finding(NamedTuple):
    detail: str
    fix: str | None = None
    """None where it is fine."""
