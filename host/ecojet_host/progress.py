"""Progress bars on standard error, shown only while a command asks for them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from tqdm import tqdm

_stage: ContextVar[str | None] = ContextVar("stage", default=None)


@contextmanager
def showing_progress() -> Iterator[None]:
    token = _stage.set("")
    try:
        yield
    finally:
        _stage.reset(token)


@contextmanager
def stage(name: str) -> Iterator[None]:
    """Puts a name before every bar inside it."""
    token = _stage.set(None if _stage.get() is None else f"{name}: ")
    try:
        yield
    finally:
        _stage.reset(token)


def progress(items: Iterable[Any] | None, task: str, total: int | None = None) -> Any:
    prefix = _stage.get()
    # With `disable=None`, tqdm draws only on a terminal.
    return tqdm(items, f"{prefix}{task}", total, leave=False, disable=True if prefix is None else None)
