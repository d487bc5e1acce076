"""The checks that every part of a model makes of itself. Kernels rely on them to stay in bounds."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecojet.errors import ModelError

INT16_MIN, INT16_MAX = -(2**15), 2**15 - 1
INT32_MAX = 2**31 - 1

Table = NDArray[Any]
"""A structured array whose columns are all int32."""


def columns(*names: str) -> "np.dtype[Any]":
    return np.dtype([(name, "<i4") for name in names])


def require(condition: object, problem: str) -> None:
    if not condition:
        raise ModelError(problem)


def require_int(name: str, value: object, low: int, high: int) -> None:
    require(
        type(value) is int and low <= value <= high,
        f"{name} must be a whole number from {low} to {high}, not {value!r:.40}",
    )


def require_within(name: str, values: NDArray[Any], low: int, high: int) -> None:
    outside = values[(values < low) | (values > high)]
    if outside.size:
        raise ModelError(f"{name} must be from {low} to {high}, not {outside[0]}")
