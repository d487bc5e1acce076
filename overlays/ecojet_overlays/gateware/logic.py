"""Pipeline registers and multiplexers."""

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value


def registered(m: Module, value: Any, enable: Any = 1, shape: Any = None) -> Any:
    """For data. With no reset, a flip-flop's set and reset pins are free to mask, and chains become shift LUTs."""
    signal = Signal(value.shape() if shape is None else shape, reset_less=True, name="held")
    with m.If(enable):
        m.d.sync += signal.eq(value)
    return signal


def delayed(m: Module, value: Any, clocks: int) -> Any:
    """The last stage has a reset, which keeps it out of the shift LUT: that takes five times as long to answer."""
    for _ in range(clocks - 1):
        value = registered(m, value)
    return strobe(m, value)


def strobe(m: Module, value: Any, clocks: int = 1) -> Any:
    """A delay for control, which a reset clears."""
    for _ in range(clocks):
        later = Signal.like(value, name="strobe", reset_less=False)
        m.d.sync += later.eq(value)
        value = later
    return value


def wire_up(m: Module, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
    """Arrays of ports, element by element. The inputs may be only the first few."""
    for sink, source in zip(inputs, outputs[: len(inputs)], strict=True):
        if isinstance(sink, list):
            wire_up(m, sink, source)
        else:
            m.d.comb += sink.eq(source)


def plus_if(value: Any, adds: Any, other: Any) -> Any:
    """`value + Mux(adds, other, 0)` in one LUT a bit, where yosys would often spend two.

    It does when it swaps the operands, so that the masked one feeds the carry chain. It never swaps a subtraction's.
    """
    width = (value + other).shape().width
    total = (Cat(0, _widened(value, width)) - Cat(1, ~_widened(Mux(adds, other, 0), width)))[1 : width + 1]
    return total.as_signed() if (value + other).shape().signed else total


def _widened(value: Any, width: int) -> Any:
    return Cat(value, (value[-1] if value.shape().signed else Const(0, 1)).replicate(width - len(value)))


def count(m: Module, counter: Signal, wraps: Any) -> None:
    m.d.sync += counter.eq(Mux(wraps, 0, counter + 1))


def credits(m: Module, most: int, gained: Any, spent: Any, init: int = 0) -> Any:
    """Whether any are left."""
    held = Signal(range(most + 1), init=init, src_loc_at=1)
    with m.If(gained != spent):
        m.d.sync += held.eq(Mux(gained, held + 1, held - 1))
    return held.any()


def _narrowed(values: Sequence[Any], index: Value) -> list[Any]:
    narrowed = list(values)
    for bit in index:
        pairs = [narrowed[start : start + 2] for start in range(0, len(narrowed), 2)]
        narrowed = [Mux(bit, pair[1], pair[0]) if len(pair) == 2 else pair[0] for pair in pairs]
    return narrowed


def select(values: Sequence[Any], index: Value) -> Any:
    return _narrowed(values, index)[0]


def select_in_stages(m: Module, values: Sequence[Any], index: Value, clocks: int) -> Any:
    """Each stage takes two bits of the index where it can: one LUT is a multiplexer of four."""
    for left in range(clocks, 0, -1):
        if len(values) == 1:
            return delayed(m, values[0], left)
        bits = max(2, -(-len(index) // left))
        values = [registered(m, value) for value in _narrowed(values, index[:bits])]
        index = registered(m, index[bits:])
    return values[0]
