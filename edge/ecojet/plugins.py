"""How the host package adds to the edge package without being imported by it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ecojet.errors import EcojetError

INSTALL = 'install the {0} extra: pip install ".[{0}]" in the ecojet folder'


class MissingExtraError(EcojetError):
    """A feature whose libraries are not installed."""


@contextmanager
def needing_extra(feature: str, extra: str = "host") -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(f"{feature} needs {error.name}; {INSTALL.format(extra)}") from error


def load_group(group: str, **selection: Any) -> list[Any]:
    # Imported here: scanning the metadata would be a tenth of `ecojet classify`.
    from importlib.metadata import entry_points

    return [entry.load() for entry in entry_points(group=group, **selection)]


def host_service(name: str, feature: str) -> Any:
    with needing_extra(feature):
        services = load_group("ecojet.services", name=name)
    if not services:
        raise MissingExtraError(f"{feature} is not installed; {INSTALL.format('host')}")
    return services[0]
