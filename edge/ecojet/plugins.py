"""How the host package adds to the edge package without being imported by it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ecojet.errors import EcojetError

INSTALL_HOST = 'install the host extra: pip install ".[host]" in the ecojet folder'


class MissingExtraError(EcojetError):
    """A feature whose libraries are not installed."""


@contextmanager
def needing_host_extra(feature: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(f"{feature} needs {error.name}; {INSTALL_HOST}") from error


def load_group(group: str, **selection: Any) -> list[Any]:
    # Imported here: scanning the metadata would be a tenth of `ecojet classify`.
    from importlib.metadata import entry_points

    return [entry.load() for entry in entry_points(group=group, **selection)]


def host_service(name: str, feature: str) -> Any:
    with needing_host_extra(feature):
        services = load_group("ecojet.services", name=name)
    if not services:
        raise MissingExtraError(f"{feature} is not installed; {INSTALL_HOST}")
    return services[0]
