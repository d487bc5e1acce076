"""The compiled kernel gives the reference's integers, and `auto` copes when there is none."""

import ctypes
import mmap
import platform
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import halide as hl
import numpy as np
import pytest

from ecojet import BackendError, Model
from ecojet.backends import kernel_cache
from ecojet.backends.kernel_abi import KernelSpec
from ecojet.backends.native import NativeBackend
from ecojet.backends.reference import NumpyBackend, read_taps, working_frame
from ecojet.model.geometry import BINNINGS, Box, FrameFormat, Geometry
from ecojet.model.jet import Jet
from ecojet_host.kernels.compiler import MACHINES, compile_kernel
from ecojet_host.training.pool_reader import PoolReader, candidate_jets, pool_taps
from helpers import ecojet
from random_models import random_geometry, random_model

HOST_FEATURES = set(str(hl.get_host_target()).split("-"))
RUNNABLE_TARGETS = [name for name in MACHINES[platform.machine()][1] if set(name.split("-")) <= HOST_FEATURES]


def assert_matches_reference(model, frames, tmp_path, target=RUNNABLE_TARGETS[0]):
    library = tmp_path / "kernel.so"
    library.write_bytes(compile_kernel(KernelSpec.of(model), targets=[target]))
    native, expected = NativeBackend(model, ctypes.CDLL(str(library))), NumpyBackend(model).run_many(frames)
    assert [native.run(frame) for frame in frames] == expected
    assert native.run_many(frames) == expected
    assert [native.run(against_a_guard_page(frames[0], at_end)) for at_end in (False, True)] == [expected[0]] * 2


def against_a_guard_page(frame, at_end):
    """A copy that starts or ends where reading one byte further would crash."""
    page = mmap.PAGESIZE
    size = -(-frame.size // page) * page
    memory = np.frombuffer(mmap.mmap(-1, size + 2 * page), np.uint8)
    for offset in (0, page + size):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + offset), page, 0) == 0
    copy = memory[page + at_end * (size - frame.size) :][: frame.size].reshape(frame.shape)
    copy[:] = frame
    return copy


@pytest.mark.parametrize("seed", range(24))
def test_random_models(seed, tmp_path):
    rng = np.random.default_rng(seed)
    model, frames = random_model(
        rng, points=seed % 4 > 1, grouped=seed % 3 == 0, anomaly=seed % 7 in (3, 5), units=seed % 5 * 20
    )
    assert_matches_reference(model, frames, tmp_path, RUNNABLE_TARGETS[seed % len(RUNNABLE_TARGETS)])


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("binning", BINNINGS)
def test_every_binning(binning, channels, tmp_path):
    rng = np.random.default_rng([binning, channels])
    assert_matches_reference(*random_model(rng, random_geometry(rng, binning, channels)), tmp_path)


@pytest.mark.parametrize(
    "geometry",
    [
        Geometry(FrameFormat(1281, 1025, 3), Box(0, 0, 1281, 1025), 8, 20, 16),
        Geometry(FrameFormat(2100, 1100, 1), Box(8, 8, 2092, 1092), 16, 20, 9),
        Geometry(FrameFormat(255, 600, 1), Box(0, 0, 255, 600), 1, 128, 256),
        Geometry(FrameFormat(4, 4, 3), Box(0, 0, 4, 4), 1, 4, 4),
    ],
    ids=["large colour", "large grey", "tallest cells", "smallest"],
)
def test_extreme_geometries(geometry, rng, tmp_path):
    assert_matches_reference(*random_model(rng, geometry, points=True), tmp_path)


@pytest.mark.parametrize("target", RUNNABLE_TARGETS)
def test_jets_that_share_work(target, rng, tmp_path):
    geometry = Geometry(FrameFormat(161, 46, 1), Box(0, 0, 161, 46), 1, 24, 6)
    wide = [Jet.fitted(0, 1, delta, 5, 6 - delta) for delta in (0, 1, 2)]
    assert_matches_reference(*random_model(rng, geometry, jets=(*candidate_jets(geometry), *wide)), tmp_path, target)


def test_training_reads_the_same_pools_as_the_reference(rng):
    geometry = Geometry(FrameFormat(75, 51, 3), Box(0, 0, 75, 51), 2, 8, 4)
    jets = candidate_jets(geometry)
    taps, frame = pool_taps(geometry, jets), rng.integers(0, 256, geometry.frame.shape, np.uint8)
    values = PoolReader(geometry, jets, taps).read([working_frame(geometry, frame).astype(np.uint8)])
    assert np.array_equal(values[0], read_taps(geometry, jets, taps, frame))


@pytest.mark.parametrize(("machine", "elf_machine"), [("x86_64", 62), ("aarch64", 183), ("armv7l", 40)])
def test_kernels_build_for_every_machine(machine, elf_machine, rng):
    library = compile_kernel(KernelSpec.of(random_model(rng, points=True, units=9)[0]), machine)
    assert library[:4] == b"\x7fELF"
    assert int.from_bytes(library[18:20], "little") == elf_machine


@pytest.fixture(scope="module", params=[1, 3], ids=["grey", "colour"])
def compiled(request):
    geometry = Geometry(FrameFormat(203, 151, request.param), Box(0, 0, 203, 151), 1, 28, 19)
    definition, frames = random_model(np.random.default_rng(1), geometry)
    return Model(definition, "native"), frames, Model(definition, "numpy").classify_many(frames)


def test_strided_views(compiled):
    model, frames, expected = compiled
    frame = frames[0]
    padded = np.pad(frame, [(3, 2), (5, 4)] + [(0, 0)] * (frame.ndim - 2))
    read_only = frame.copy()
    read_only.flags.writeable = False
    views = [
        padded[3:-2, 5:-4],
        frame[::-1].copy()[::-1],
        frame[:, ::-1].copy()[:, ::-1],
        frame[..., ::-1].copy()[..., ::-1],
        frame.repeat(2, axis=0).repeat(2, axis=1)[::2, ::2],
        np.asfortranarray(frame),
        read_only,
    ]
    assert [model.classify(view) for view in views] == model.classify_many(views) == [expected[0]] * len(views)
    one_row = np.broadcast_to(frame[:1], frame.shape)
    assert model.classify(one_row) == model.classify(one_row.copy())


def test_batches_keep_their_order_in_every_form(compiled):
    model, frames, expected = compiled
    stacked = np.stack(frames * 30)
    assert model.classify_many(stacked) == model.classify_many(list(stacked)) == expected * 30
    assert model.classify_many(stacked[::-2]) == (expected * 30)[::-2]
    assert model.classify_many(np.asfortranarray(stacked[:5])) == expected[:5]
    assert model.classify_many([]) == model.classify_many(stacked[:0]) == []

    def one_camera_buffer():
        buffer = np.empty_like(frames[0])
        for buffer[:] in frames:
            yield buffer

    assert model.classify_many(one_camera_buffer()) == expected


def test_threads_can_share_a_model(compiled):
    model, frames, expected = compiled
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(model.classify, frames * 50)) == expected * 50


def test_the_kernel_releases_the_gil(compiled):
    model, frames, _ = compiled
    batch = NativeBackend(model.definition).batch(frames * 2000)
    batch.rows[:] = -1
    interval = sys.getswitchinterval()
    sys.setswitchinterval(100)  # so that only the kernel can hand the GIL back
    try:
        worker = threading.Thread(target=batch.run)
        worker.start()
        unfinished = batch.rows[-1, -1] == -1
        worker.join()
    finally:
        sys.setswitchinterval(interval)
    assert unfinished
    assert batch.rows[-1, -1] >= 0


def test_new_trees_reuse_the_kernel_and_new_jets_do_not(rng):
    model = random_model(rng)[0]
    retrained = random_model(rng, model.geometry, jets=model.jets)[0]
    assert KernelSpec.of(retrained).key == KernelSpec.of(model).key
    assert KernelSpec.of(random_model(rng, model.geometry)[0]).key != KernelSpec.of(model).key


def test_a_wrong_kernel_fails_the_self_test(compiled, monkeypatch, caplog):
    definition = compiled[0].definition
    other = replace(definition, jets=tuple(replace(jet, shift=jet.shift + 1) for jet in definition.jets))
    right_path = kernel_cache.kernel_path(KernelSpec.of(definition))
    monkeypatch.setattr(kernel_cache, "kernel_path", lambda _: right_path)
    with pytest.raises(BackendError, match="failed its self-test"):
        Model(other, "native")
    assert Model(other).backend == "numpy"
    assert "self-test" in caplog.text


def test_a_damaged_kernel_is_compiled_again(caps, caps_model, tmp_path):
    command = ("classify", caps_model, caps / "test/good/0030.png", "--json")
    first = ecojet(*command, env={"ECOJET_CACHE": str(tmp_path)})
    (kernel,) = tmp_path.glob("kernels/*")
    kernel.write_bytes(kernel.read_bytes()[:5000])
    second = ecojet(*command, env={"ECOJET_CACHE": str(tmp_path)})
    assert "compiling" in second.stderr
    assert second.stdout == first.stdout
    assert '"native"' in second.stdout


def test_a_cache_that_cannot_be_written_still_gives_native(caps, caps_model):
    done = ecojet("classify", caps_model, caps / "test/good/0030.png", "--json", env={"ECOJET_CACHE": str(caps_model)})
    assert '"native"' in done.stdout
    assert "set ECOJET_CACHE" in done.stderr


def test_with_no_kernel_auto_uses_numpy_and_says_how_to_get_one(caps, caps_model, tmp_path):
    command = ("classify", caps_model, caps / "test/good/0030.png", "--json")
    bare = {"before": "sys.modules['halide'] = None", "env": {"ECOJET_CACHE": str(tmp_path)}}
    fallen_back = ecojet(*command, **bare)
    assert fallen_back.stdout == ecojet(*command).stdout.replace('"native"', '"numpy"')
    assert 'pip install ".[host]"' in fallen_back.stderr

    by_name = ecojet(*command, "--backend", "native", **bare)
    assert (by_name.returncode, by_name.stdout) == (1, "")
    assert "there is no kernel" in by_name.stderr


@pytest.mark.parametrize("name", ["fpga", "gpu"])
def test_a_back_end_asked_for_by_name_never_turns_into_another(name, rng):
    with pytest.raises(BackendError, match=name):
        Model(random_model(rng)[0], name)
