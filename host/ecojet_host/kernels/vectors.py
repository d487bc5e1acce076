"""Small pieces of Halide that several stages share."""

import operator
from collections.abc import Iterable
from functools import reduce

import halide as hl


def lanes_for(target: hl.Target, extent: int) -> int:
    """The 16-bit lanes of a vector, or fewer where a row is shorter than that."""
    return min(target.natural_vector_size(hl.Int(16)), 1 << (extent.bit_length() - 1))


def total(terms: Iterable[hl.Expr]) -> hl.Expr:
    return reduce(operator.add, terms)


def pick(index: hl.Expr, choices: list[hl.Expr]) -> hl.Expr:
    """`hl.mux`, which refuses a single choice."""
    return hl.mux(index, choices) if len(choices) > 1 else choices[0]
