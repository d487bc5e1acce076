"""Reading the tables of `kernel_abi` in Halide."""

import halide as hl

from ecojet.backends import kernel_abi as abi


class TableInput:
    def __init__(self, name: str) -> None:
        self._columns = abi.TABLES[name].names or ()
        self.buffer = hl.ImageParam(hl.Int(8 * abi.TABLES[name][0].itemsize), 2, name)
        self.buffer.dim(0).set_bounds(0, len(self._columns))
        self.buffer.dim(1).set_min(0).set_stride(len(self._columns))
        self.count = self.buffer.dim(1).extent()

    def __getitem__(self, key: tuple[hl.Expr, str]) -> hl.Expr:
        row, column = key
        return self.buffer[self._columns.index(column), promised(row, self.count)]


def promised(value: hl.Expr, count: hl.Expr | int) -> hl.Expr:
    """A model's own checks keep every index in range, so the kernel spends nothing on them."""
    return hl.unsafe_promise_clamped(value, 0, count - 1)


def shifted(value: hl.Expr, shift: hl.Expr) -> hl.Expr:
    return value >> hl.u32(shift)  # a signed count would be tested for its sign


def on_stack(*funcs: hl.Func) -> None:
    for func in funcs:
        func.compute_root().store_in(hl.MemoryType.Stack)
