"""Photos as users have them."""

import io
import struct
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from ecojet import FrameError, read_photo
from ecojet.frames.prepare import prepare
from ecojet.model.geometry import FrameFormat

COLOUR = np.random.default_rng(0).integers(0, 256, (12, 20, 3), np.uint8)
GREY = np.ascontiguousarray(COLOUR[..., 1])


def format_of(pixels, sample_bits=16):
    return FrameFormat(pixels.shape[1], pixels.shape[0], 1 if pixels.ndim == 2 else 3, sample_bits)


def frame_from(path, like, sample_bits=16):
    return prepare(read_photo(path), format_of(like, sample_bits))


@pytest.mark.parametrize(
    ("pixels", "mode", "suffix"),
    [
        *((GREY, mode, suffix) for mode in ("L", "RGB", "RGBA", "P") for suffix in ("png", "BMP", "tif")),
        *((COLOUR, mode, suffix) for mode in ("RGB", "RGBA") for suffix in ("png", "BMP", "tif")),
        *[(GREY, "LA", "png"), (GREY, "L", "pgm"), (GREY, "L", "gif"), (GREY, "RGB", "ppm"), (COLOUR, "RGB", "ppm")],
        (COLOUR, "CMYK", "tif"),
    ],
)
def test_formats_and_modes_give_the_same_frame(pixels, mode, suffix, tmp_path):
    path = tmp_path / f"名前 with spaces.{suffix}"
    Image.fromarray(pixels).convert(mode).save(path)
    assert np.array_equal(frame_from(path, pixels), pixels)


def test_a_colour_palette(tmp_path):
    image = Image.fromarray(np.arange(240, dtype=np.uint8).reshape(12, 20))
    image.putpalette(COLOUR.tobytes())
    image.save(tmp_path / "a.png")
    assert np.array_equal(frame_from(tmp_path / "a.png", COLOUR), COLOUR)
    with pytest.raises(FrameError, match="convert"):
        prepare(image, format_of(GREY))


STORED_AS = {
    2: np.fliplr,
    3: lambda pixels: np.rot90(pixels, 2),
    4: np.flipud,
    5: lambda pixels: pixels.swapaxes(0, 1),
    6: np.rot90,
    7: lambda pixels: np.rot90(pixels, 2).swapaxes(0, 1),
    8: lambda pixels: np.rot90(pixels, -1),
}


@pytest.mark.parametrize("pixels", [GREY, COLOUR, GREY.astype(np.uint16) * 257], ids=["grey", "colour", "16-bit"])
@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("orientation", STORED_AS)
def test_exif_orientation(orientation, suffix, pixels, tmp_path):
    exif, path = Image.Exif(), tmp_path / f"a.{suffix}"
    exif[0x0112] = orientation
    Image.fromarray(np.ascontiguousarray(STORED_AS[orientation](pixels))).save(path, exif=exif)
    assert np.array_equal(read_photo(path), pixels)


def with_opencv(path, pixels):
    assert cv2.imwrite(str(path), pixels[..., ::-1] if pixels.ndim == 3 else pixels)


WRITERS = {
    "png": with_opencv,
    "pnm": with_opencv,
    "lzw.tif": with_opencv,
    "raw.tif": tifffile.imwrite,
    "big-endian.tif": lambda path, pixels: tifffile.imwrite(path, pixels, byteorder=">"),
    "deflate.tif": lambda path, pixels: tifffile.imwrite(path, pixels, compression="zlib", byteorder=">"),
}
NEWER_PILLOW = pytest.mark.host  # a board's 9.0 refuses these files as damaged


@pytest.mark.parametrize("bits", [10, 12, 16])
@pytest.mark.parametrize(
    ("kind", "pixels"),
    [
        pytest.param(
            kind, pixels, marks=NEWER_PILLOW if kind == "pnm" and pixels is COLOUR else (), id=f"{kind}-{name}"
        )
        for kind in WRITERS
        for name, pixels in (("grey", GREY), ("colour", COLOUR))
    ],
)
def test_deep_photos_keep_every_bit(kind, pixels, bits, rng, tmp_path):
    deep = pixels.astype(np.uint16) << (bits - 8) | rng.integers(0, 2 ** (bits - 8), pixels.shape, np.uint16)
    WRITERS[kind](tmp_path / f"a.{kind}", deep)
    assert np.array_equal(read_photo(tmp_path / f"a.{kind}"), deep)
    assert np.array_equal(frame_from(tmp_path / f"a.{kind}", pixels, bits), pixels)


@pytest.mark.parametrize("bits", [10, 12])
@pytest.mark.parametrize("pixels", [GREY, pytest.param(COLOUR, marks=NEWER_PILLOW)], ids=["grey", "colour"])
def test_a_pnm_that_states_its_depth_matches_a_png_of_the_same_samples(pixels, bits, tmp_path):
    deep = pixels.astype(np.uint16) << (bits - 8)
    header = f"P{5 if pixels.ndim == 2 else 6}\n20 12\n{2**bits - 1}\n".encode()
    (tmp_path / "a.pnm").write_bytes(header + deep.astype(">u2").tobytes())
    for model_bits in (bits, 16):
        assert np.array_equal(frame_from(tmp_path / "a.pnm", pixels, model_bits), pixels)


def test_depth_is_never_guessed_from_the_frame():
    dark = np.full((12, 20), 200, np.uint16)
    assert [prepare(dark, format_of(dark, bits)).max() for bits in (8, 10, 12, 16)] == [200, 50, 12, 0]
    with pytest.raises(FrameError, match=r"up to 5000, but .* 12-bit"):
        prepare(dark * 25, format_of(dark, 12))


def test_another_size_is_scaled():
    smooth = cv2.resize(COLOUR, (100, 60), interpolation=cv2.INTER_LINEAR)
    scaled = prepare(smooth.repeat(3, axis=0).repeat(2, axis=1), format_of(smooth))
    assert np.abs(scaled.astype(int) - smooth).mean() < 3


def encoded(pixels, name, **options):
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, name, **options)
    return content.getvalue()


def png_that_claims(width, height):
    header = b"IHDR" + struct.pack(">II5B", width, height, 8, 0, 0, 0, 0)
    real = encoded(GREY, "PNG")
    return real[:12] + header + struct.pack(">I", zlib.crc32(header)) + real[33:]


def tiff(pixels, **options):
    content = io.BytesIO()
    tifffile.imwrite(content, pixels, **options)
    return content.getvalue()


BAD_FILES = {
    "stored in planes": tiff(COLOUR.astype(np.uint16).transpose(2, 0, 1), photometric="rgb", planarconfig="separate"),
    "white as zero": tiff(GREY.astype(np.uint16), photometric="miniswhite"),
    "is empty": b"",
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n",
    "is not a JPEG": b"<html>404</html>",
    "truncated": encoded(COLOUR.repeat(9, axis=0), "JPEG")[:-300],
    "damaged or truncated": encoded(COLOUR, "PNG")[:-200],
    "9000x9000 .* 64 megapixels": png_that_claims(9000, 9000),
    "limit of 64 megapixels": png_that_claims(10**5, 10**5),
    "transparent": encoded(np.dstack([COLOUR, GREY]), "PNG"),
    "float32": encoded(GREY.astype(np.float32), "TIFF"),
    "several pictures": encoded(GREY, "TIFF", save_all=True, append_images=[Image.fromarray(GREY)]),
}


@pytest.mark.parametrize(
    "cause", [pytest.param(each, marks=NEWER_PILLOW if "white" in each else ()) for each in BAD_FILES]
)
def test_a_bad_photo_is_named_with_its_cause(cause, tmp_path):
    (tmp_path / "part 7.jpg").write_bytes(BAD_FILES[cause])
    with pytest.raises(FrameError, match=f"part 7.jpg: .*{cause}"):
        read_photo(tmp_path / "part 7.jpg")


@pytest.mark.parametrize(
    ("picture", "cause"),
    [
        (COLOUR / 255, "float64"),
        (COLOUR.astype(int), "int64"),
        (COLOUR > 9, "bool"),
        (GREY, "is grey, but the model was trained on colour"),
        (COLOUR.transpose(2, 0, 1), r"shape \(3, 12, 20\)"),
        (COLOUR[:0], "shape"),
        (COLOUR.ravel(), "shape"),
        (None, "NoneType"),
        ("photo.png", "read_photo"),
    ],
)
def test_a_bad_array_is_refused_with_its_cause(picture, cause):
    with pytest.raises(FrameError, match=cause):
        prepare(picture, format_of(COLOUR))


SAMPLES = [encoded(COLOUR, name) for name in ("PNG", "JPEG", "BMP", "TIFF", "PPM", "GIF", "WEBP")]
SAMPLES += [cv2.imencode(suffix, COLOUR.astype(np.uint16))[1].tobytes() for suffix in (".png", ".tif", ".ppm")]


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=600)
@given(st.sampled_from(SAMPLES), st.lists(st.tuples(st.integers(-150, 150), st.integers(0, 255)), max_size=4))
def test_fuzz_a_damaged_photo_gives_a_frame_or_a_frame_error(tmp_path_factory, sample, edits):
    content, path = bytearray(sample), tmp_path_factory.getbasetemp() / "fuzzed.png"
    for place, value in edits:
        content[place] = value
    path.write_bytes(content)
    try:
        frame = frame_from(path, GREY)
    except FrameError:
        return
    assert (frame.shape, frame.dtype) == (GREY.shape, np.uint8)
