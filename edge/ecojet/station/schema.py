"""TOML tables into dataclasses, with every mistake named."""

import difflib
import math
import os
from dataclasses import MISSING, field, fields, is_dataclass
from pathlib import Path
from types import UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin

from ecojet.errors import StationError

Section = TypeVar("Section")

TYPE_WORDS = {
    str: "text in quotes",
    Path: "a path in quotes",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
}


def within(low: float, high: float, default: Any = MISSING) -> Any:
    return field(default=default, metadata={"range": (low, high)})


def from_table(section: type[Section], table: dict[str, Any], folder: Path, prefix: str = "") -> Section:
    """Paths are taken from `folder`."""
    known = {each.name: each for each in fields(section)}  # type: ignore[arg-type]
    for key in table.keys() - known.keys():
        near = difflib.get_close_matches(key.lower(), known, 1)
        hint = f"did you mean {prefix}{near[0]}?" if near else f"the keys here are {', '.join(known)}"
        raise StationError(f"there is no key {prefix}{key}; {hint}")
    values = {}
    for name, spec in known.items():
        if name in table:
            if not spec.repr and type(table[name]) is not str:  # a secret, which no message may repeat
                raise StationError(f"{prefix}{name} must be {TYPE_WORDS[str]}")
            values[name] = value = _converted(spec.type, table[name], folder, prefix + name)
            if (bounds := spec.metadata.get("range")) and not bounds[0] <= value <= bounds[1]:
                raise StationError(f"{prefix}{name} must be from {bounds[0]:,g} to {bounds[1]:,g}, not {table[name]}")
        elif spec.default is MISSING and spec.default_factory is MISSING:
            raise StationError(f"{prefix}{name} is missing")
    return section(**values)


def _converted(kind: Any, value: Any, folder: Path, name: str) -> Any:
    if get_origin(kind) in (Union, UnionType):  # only ever with None, which TOML cannot say
        kind = get_args(kind)[0]
    if is_dataclass(kind) or get_origin(kind) is dict:
        if type(value) is not dict:
            raise StationError(f"{name} must be a table, as in [{name}]")
        if get_origin(kind) is dict:
            return {key: _converted(get_args(kind)[1], each, folder, f"{name}.{key}") for key, each in value.items()}
        return from_table(kind, value, folder, f"{name}.")  # type: ignore[arg-type]
    if get_origin(kind) is Literal:
        if not isinstance(value, str) or value.strip().lower() not in get_args(kind):
            raise StationError(f"{name} must be one of {', '.join(get_args(kind))}, not {value!r:.60}")
        return value.strip().lower()
    if kind in (str, Path) and type(value) is str:
        if any(character < " " for character in value):
            raise StationError(f"{name} holds a control character; write a backslash as / or inside 'single quotes'")
        return value if kind is str else resolved(value, folder)
    if kind in (int, float) and type(value) in (int, float) and abs(value) < 2**63 and math.isfinite(value):
        if kind is float or value == int(value):
            return kind(value)
    elif kind is bool and type(value) is bool:
        return value
    raise StationError(f"{name} must be {TYPE_WORDS[kind]}, not {value!r:.60}")


def resolved(path: str, folder: Path) -> Path:
    return folder / os.path.expanduser(path)
