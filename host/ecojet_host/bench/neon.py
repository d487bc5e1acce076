"""A Cortex-A9's instructions for one frame: `python -m ecojet_host.bench.neon ARM_PYTHON MODEL...`

ARM_PYTHON runs an armv7 Python under QEMU, as tests/arm_root.sh makes it. The counts are exact, and say nothing sure
of time: on the real core, a NEON instruction can take several cycles.
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import halide as hl

import ecojet
from ecojet.backends.kernel_abi import KernelSpec
from ecojet.cli.output import print_table
from ecojet.errors import BackendError
from ecojet.model.file import read_jet_model
from ecojet_host.kernels.compiler import compile_kernel

INSTRUCTION_BYTES = 4
ON_ARM = """
import ctypes, json, sys
libraries = {path: ctypes.CDLL(path) for path in sys.argv[2:]}  # first, so that they land in the same place each time
from ecojet.backends.native import NativeBackend
from ecojet.backends.self_test import patchwork
from ecojet.model.file import read_model
model, found = read_model(sys.argv[1]), []
for path, library in libraries.items():
    row = NativeBackend(model, library).run(patchwork(model.geometry, 3))
    (code,) = (line.split()[0] for line in open("/proc/self/maps") if path in line and " r-x" in line)
    found.append((row, [int(each, 16) for each in code.split("-")]))
print(json.dumps(found))
"""


@contextmanager
def _never_vectorising() -> Iterator[None]:
    usual = {kind: kind.vectorize for kind in (hl.Func, hl.Stage)}
    for kind in usual:
        kind.vectorize = lambda stage, *_: stage
    try:
        yield
    finally:
        for kind, method in usual.items():
            kind.vectorize = method


def count_instructions(python: Path, model: Path) -> dict[str, int]:
    """Without NEON, LLVM can take the vectors apart, or they are never made. The shorter of the two is the peer."""
    spec = KernelSpec.of(read_jet_model(model))
    kernels = {
        "neon": compile_kernel(spec, "armv7l"),
        "split": compile_kernel(spec, "armv7l", ["arm-32-linux-no_neon"]),
    }
    with _never_vectorising():
        kernels["loops"] = compile_kernel(spec, "armv7l", ["arm-32-linux-no_neon"])
    with tempfile.TemporaryDirectory(prefix="ecojet-") as folder:
        paths, log = [Path(folder, f"{name}.so") for name in kernels], Path(folder, "log")
        for path, library in zip(paths, kernels.values(), strict=True):
            path.write_bytes(library)

        def run(**settings: str) -> list[tuple[list[int], list[int]]]:
            settings |= {"PYTHONPATH": str(Path(ecojet.__file__).parents[1]), "PYTHONHASHSEED": "0"}
            command = [python, "-B", "-c", ON_ARM, model, *paths]
            return json.loads(subprocess.check_output(list(map(str, command)), env={**os.environ, **settings}))

        found = run()  # to learn where the kernels are loaded, so that only they are logged
        ranges = ",".join(f"{start:#x}..{end - 1:#x}" for _, (start, end) in found)
        if found != run(QEMU_LOG="in_asm,exec,nochain", QEMU_LOG_FILENAME=str(log), QEMU_DFILTER=ranges):
            raise BackendError("the kernels were loaded elsewhere the second time")
        if any(row != found[0][0] for row, _ in found):
            raise BackendError("the kernels' scores differ, so their counts cannot be compared")
        executed = instructions_by_block(log)
    return {
        name: sum(count for address, count in executed.items() if start <= address < end)
        for name, (_, (start, end)) in zip(kernels, found, strict=True)
    }


def instructions_by_block(log: Path) -> Counter[int]:
    """QEMU lists a block's instructions when it translates it, and its address each time that it runs."""
    lengths, executed, listed = dict[str, int](), Counter[int](), 0
    with open(log) as lines:
        for line in lines:
            if line.startswith("Trace"):
                _, _, block, state = line.split()[:4]
                lengths[block], listed = listed or lengths[block], 0
                executed[int(state.split("/")[1], 16)] += lengths[block]
            elif line.startswith("OBJD-T"):  # as bytes, where QEMU was built with no disassembler
                listed += len(line.split()[1]) // 2 // INSTRUCTION_BYTES
            elif re.match(r"0x\w+: +\w", line):
                listed += 1
    return executed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", metavar="ARM_PYTHON", type=Path)
    parser.add_argument("models", metavar="MODEL", nargs="+", type=Path)
    arguments = parser.parse_args()
    rows: list[tuple[object, ...]] = [("model", "NEON", "vectors split", "plain loops", "ratio")]
    for model in arguments.models:
        neon, *plain = count_instructions(arguments.python, model).values()
        rows.append((model.name, *(f"{each:,}" for each in (neon, *plain)), f"{min(plain) / neon:.1f}"))
    print_table(rows, numbers_from=1)


if __name__ == "__main__":
    main()
