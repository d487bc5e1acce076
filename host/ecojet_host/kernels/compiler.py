"""From a kernel's spec to a shared library that picks its instruction set at run time."""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import halide as hl
import ziglang

from ecojet.backends import kernel_abi as abi
from ecojet.errors import BackendError
from ecojet.machine import MACHINE
from ecojet_host.kernels.planes import build_planes
from ecojet_host.kernels.pools import build_pools
from ecojet_host.kernels.tables import TableInput
from ecojet_host.kernels.trees import build_outputs

AVX2 = "x86-64-linux-sse41-avx-avx2-fma-f16c"
MACHINES = {
    # Zig's name for the platform, and Halide's targets from best to plainest.
    "x86_64": ("x86_64-linux-gnu", (f"{AVX2}-avx512-avx512_skylake", AVX2, "x86-64-linux")),
    "aarch64": ("aarch64-linux-gnu", ("arm-64-linux",)),
    "armv7l": ("arm-linux-gnueabihf", ("arm-32-linux",)),
}
GLUE = Path(__file__).with_name("glue.c")
ZIG = Path(ziglang.__file__).with_name("zig")


def compile_kernel(spec: abi.KernelSpec, machine: str = MACHINE, targets: Sequence[str] = ()) -> bytes:
    """`targets` narrows the machine's instruction sets."""
    if sys.platform != "linux" or machine not in MACHINES:
        raise BackendError(f"kernels are built for Linux on {', '.join(MACHINES)}, not {sys.platform} on {machine}")
    zig_target, all_targets = MACHINES[machine]
    variants = [hl.Target(f"{name}-no_asserts-no_bounds_query") for name in targets or all_targets]
    frame = spec.geometry.frame
    macros = {
        "ENTRY_POINT": abi.ENTRY_POINT,
        "TABLES": len(abi.TABLES),
        "SETTINGS": len(abi.SETTINGS),
        "ROW_BYTES": frame.width * frame.channels,
        "HEIGHT": frame.height,
    }
    try:
        with tempfile.TemporaryDirectory(prefix="ecojet-") as folder:
            classify, arguments = build_pipeline(spec, variants[min(1, len(variants) - 1)])
            classify.compile_to_multitarget_static_library(f"{folder}/kernel", arguments, variants)
            macros["PIPELINE"] = classify.name().replace("$", "_") + "_argv"  # Halide numbers names that it has seen
            defines = [f"-D{name}={value}" for name, value in macros.items()]
            include = f"-I{hl.install_dir()}/include"
            _zig(
                folder, "cc", "-target", zig_target, "-O2", "-fPIC", "-c", include, *defines, str(GLUE), "-o", "glue.o"
            )
            # The few C library functions that it calls are found in the Python process that loads it.
            _zig(
                folder,
                "ld.lld",
                "-shared",
                "-s",
                "-Bsymbolic",
                "--gc-sections",
                "glue.o",
                "kernel.a",
                "-o",
                "kernel.so",
            )
            return Path(folder, "kernel.so").read_bytes()
    except (OSError, hl.HalideError) as error:
        raise BackendError(f"the kernel could not be compiled: {error}") from error


def build_pipeline(spec: abi.KernelSpec, target: hl.Target) -> tuple[hl.Func, list[hl.Argument]]:
    """The pipeline, and its arguments in the order that glue.c passes them."""
    tables = {name: TableInput(name) for name in abi.TABLES}
    settings = {name: hl.Param(hl.Int(32), name) for name in abi.SETTINGS}
    frame = hl.ImageParam(hl.UInt(8), 2, "frame")
    frame.dim(0).set_min(0)
    frame.dim(1).set_min(0)
    planes = build_planes(frame, spec.geometry, spec.planes, target)
    pools = build_pools(lambda x, y, plane: planes[x, y, plane], spec.geometry, spec.pooled_jets, target)
    classify = build_outputs(spec, planes, pools, tables, settings)
    return classify, [*(table.buffer for table in tables.values()), *settings.values(), frame]


def _zig(folder: str, *arguments: str) -> None:
    environment = {"ZIG_GLOBAL_CACHE_DIR": folder, "ZIG_LOCAL_CACHE_DIR": folder}
    done = subprocess.run([ZIG, *arguments], cwd=folder, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        raise BackendError(f"the kernel could not be linked: {done.stderr.strip()}")
