"""Model files: whole or refused, and never able to send a back end out of bounds."""

import json
import struct
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ecojet
from ecojet import Model, ModelError
from ecojet.backends.kernel_abi import KernelSpec, tables
from ecojet.model import file as model_file
from ecojet.model.file import from_members, pack, read_model, save_model, to_members, unpack
from ecojet.model.forest import MAX_SCORE, NODE, Forest
from ecojet.model.geometry import Box, FrameFormat, Geometry
from ecojet.model.jet import Jet
from ecojet.model.taps import TAP
from helpers import ROOT
from random_models import random_model

MODEL, FRAMES = random_model(np.random.default_rng(3), points=True)
PACKED = pack(to_members(MODEL))


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("models") / "a model.ecojet"


@pytest.mark.parametrize(
    "kind", [{}, {"points": True, "grouped": True}, {"anomaly": True}, {"units": 9}, {"anomaly": True, "units": 9}]
)
def test_round_trip(kind, rng, path):
    model, frames = random_model(rng, **kind)
    save_model(model, path)
    assert ecojet.load(path, "numpy").classify_many(frames) == Model(model, "numpy").classify_many(frames)
    assert pack(to_members(read_model(path))) == path.read_bytes()


@pytest.mark.parametrize("backend", ["numpy", pytest.param("native", marks=pytest.mark.host)])
@pytest.mark.parametrize(
    ("version", "name"), [(1, "pooled"), (1, "eco"), (1, "anomaly"), (3, "pooled"), (3, "anomaly")]
)
def test_stored_models_of_photos_still_give_their_verdicts(version, name, backend):
    folder = ROOT / "tests/stored"
    model = ecojet.load(folder / f"format{version}-{name}.ecojet", backend)
    expected = json.loads((folder / f"format{version}-verdicts.json").read_text())[name]
    for photo, (label, confidence, familiar, passes, scores) in expected.items():
        verdict = model.classify(ecojet.read_photo(folder / photo))
        assert verdict == (label, pytest.approx(confidence), familiar, passes, tuple(scores))


def with_header(**changes):
    members = to_members(MODEL)
    return pack({**members, "model.json": json.dumps({**json.loads(members["model.json"]), **changes}).encode()})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS pointer"),
        (PACKED[: len(PACKED) // 2], "cut short"),
        (b"\x80\x04pickled", "not an ecojet model"),
        (with_header(format=4, geometry=None), "newer than this ecojet reads"),
        (with_header(kind="cnn"), "does not run: 'cnn'"),
        (pack({"model.json": b"[" * 100_000}), "is damaged"),
        (pack({"word/document.xml": b""}), "not an ecojet model"),
    ],
    ids=["empty", "lfs", "truncated", "pickle", "newer", "kind", "nested", "other zip"],
)
def test_a_bad_file_is_named_with_its_cause(content, cause, path):
    path.write_bytes(content)
    with pytest.raises(ModelError, match=f"a model.ecojet: .*{cause}"):
        ecojet.load(path)


def test_an_edited_file_fails_its_checksum(path):
    path.write_bytes(PACKED)
    members = unpack(path)
    members["model.json"] = members["model.json"].replace(b"class 0", b"class x")
    with pytest.raises(ModelError, match="checksum"):
        from_members(members)


def test_a_zip_bomb_is_refused_from_its_directory(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("model.json", b"{}")
        archive.writestr("nodes.i32", bytes(model_file.MAX_UNPACKED_BYTES))
    with pytest.raises(ModelError, match="limit of 256 MiB"):
        read_model(path)


@settings(max_examples=400)
@given(st.lists(st.tuples(st.integers(0, len(PACKED) - 1), st.integers(1, 255)), min_size=1, max_size=3), st.booleans())
def test_fuzz_damaged_bytes_give_the_same_model_or_an_error(path, flips, in_directory):
    content = bytearray(PACKED)
    for place, bits in flips:
        content[-1 - place % 320 if in_directory else place] ^= bits
    path.write_bytes(content)
    try:
        loaded = read_model(path)
    except ModelError:
        return
    assert pack(to_members(loaded)) == PACKED


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], (dict, list)):
            yield from places(node[key])


ODD_INTEGERS = st.sampled_from([-(2**31), -32769, -2, -1, 0, 1, 2, 3, 7, 31, 32, 32768, 2**31 - 1])
ODD_VALUES = ODD_INTEGERS | st.sampled_from([None, True, 1.5, 2**70, float("nan"), "", "x", [], [[]], {}, {"a": 1}])


@settings(max_examples=1200)
@given(st.data())
def test_fuzz_contents_under_a_valid_checksum_are_refused_or_run(path, data):
    members = to_members(MODEL)
    name = data.draw(st.sampled_from(sorted(members) + ["model.json"] * 2))
    if name == "model.json":
        header = json.loads(members[name])
        node, key = data.draw(st.sampled_from(list(places(header))))
        node[key] = data.draw(ODD_VALUES)
        members[name] = json.dumps(header).encode()
    else:
        table = bytearray(members[name])
        struct.pack_into("<i", table, 4 * data.draw(st.integers(0, len(table) // 4 - 1)), data.draw(ODD_INTEGERS))
        members[name] = bytes(table)
    path.write_bytes(pack(members))
    try:
        model = read_model(path)
    except ModelError:
        return
    verdict = Model(model, "numpy").classify(np.zeros(model.geometry.frame.shape, np.uint8))
    assert verdict.label in model.decision.labels
    assert len(tables(model, KernelSpec.of(model))["nodes"]) == len(model.forest.nodes)


def test_a_model_that_could_overflow_cannot_be_made():
    with pytest.raises(ModelError, match="overflow 16 bits"):
        Jet(0, 0, 0, 4, 4)
    with pytest.raises(ModelError, match="overflow 32 bits"):
        Jet(0, 0, 0, 12, 12, shift=20)
    with pytest.raises(ModelError, match="scores could overflow"):
        replace(MODEL.forest, bias=(MAX_SCORE,) * len(MODEL.forest.bias))
    large = Geometry(FrameFormat(1024, 1024, 1), Box(0, 0, 1024, 1024), 1, 128, 128)
    with pytest.raises(ModelError, match="pool could overflow"):
        replace(MODEL, geometry=large, jets=(Jet(0, 0, 0, 0, 0),), taps=np.array([(0, 0, 0, 0, 0, 6)], TAP))
    with pytest.raises(ModelError, match=r"sum of the jet .* could overflow"):
        replace(MODEL, geometry=large, jets=(Jet(0, 0, 0, 3, 3),), taps=np.array([(0, 0, 3, 0, 0, 30)], TAP))


def test_nodes_that_loop_are_refused():
    with pytest.raises(ModelError, match="do not form trees"):
        Forest(1, np.array([(-1, 0, 0, 0), (0, 0, 1, 0), (-1, 0, 0, 0)], NODE), (0, 0))


def test_ctrl_c_while_saving_leaves_the_earlier_model_and_nothing_else(tmp_path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    path = tmp_path / "model.ecojet"
    path.write_bytes(b"earlier")
    monkeypatch.setattr("os.fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        save_model(MODEL, path)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"earlier"]
