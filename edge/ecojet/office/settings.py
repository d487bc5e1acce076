"""What the office is told when it starts."""

import secrets
from dataclasses import dataclass, field
from pathlib import Path

from ecojet.station.config import StationConfig


@dataclass(frozen=True)
class OfficeSettings:
    config: StationConfig
    mode: str
    capture_to: Path | None
    run_key: str = field(default_factory=lambda: secrets.token_hex(8))
    """An office that is restarted goes on with the same run."""
