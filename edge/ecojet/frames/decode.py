"""Reading a photo at its full depth, the right way up."""

import io
import math
import os
import stat
import sys
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from ecojet.errors import FrameError
from ecojet.files import PathLike, unreadable_reason
from ecojet.frames import Pixels
from ecojet.frames.prepare import checked_pixels
from ecojet.model.geometry import MAX_PIXELS

FORMATS = ("JPEG", "PNG", "BMP", "PPM", "TIFF", "GIF", "WEBP")
BITSPERSAMPLE, PHOTOMETRIC_INTERPRETATION, ORIENTATION, PLANAR_CONFIGURATION = 258, 262, 274, 284  # TIFF and EXIF tags
READ_WHOLE_BYTES = range(1024, 2**20)  # a smaller file may be a Git LFS pointer
TOO_LARGE = f"would unpack to more than the limit of {MAX_PIXELS // 10**6} megapixels"

# Our own limit is lower, and has a clearer message.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def read_photo(path: PathLike) -> Pixels:
    """uint8 or uint16 pixels, HxW or HxWx3 in RGB order."""
    try:
        return checked_pixels(_decode(_source(path)))
    except FrameError as error:
        raise FrameError(f"{path}: {error}") from error


def _source(path: PathLike) -> PathLike | io.BytesIO:
    """A small file is read in one go: each system call hands the GIL to another thread, at more cost than its own."""
    with suppress(OSError):
        status = os.stat(path)
        if stat.S_ISREG(status.st_mode) and status.st_size in READ_WHOLE_BYTES:
            with open(path, "rb", buffering=0) as file:
                return io.BytesIO(file.readall())
    if reason := unreadable_reason(Path(path)):
        raise FrameError(reason)
    return path


def _decode(source: PathLike | io.BytesIO) -> Pixels:
    try:
        with Image.open(source, formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise FrameError(f"is {image.width}x{image.height} and {TOO_LARGE}")
            _refuse_ambiguous(image)
            if image.format == "PPM" and (deep := _deep_netpbm(image)) is not None:
                return deep
            low_byte_tiles = _low_byte_tiles(image)
            pixels = _upright_pixels(image)
        if not low_byte_tiles:
            return pixels
        with Image.open(source, formats=FORMATS) as image:
            image.tile = low_byte_tiles
            return pixels.astype(np.uint16) << 8 | _upright_pixels(image)
    except FrameError:
        raise
    except Image.DecompressionBombError as error:
        raise FrameError(TOO_LARGE) from error
    except UnidentifiedImageError as error:
        raise FrameError("is damaged, or is not a JPEG, PNG, BMP, PGM, PPM, TIFF, GIF or WebP image") from error
    except Exception as error:  # Pillow's decoders raise many types on a damaged file
        raise FrameError(f"is damaged or truncated ({error})") from error


def _upright_pixels(image: Image.Image) -> Pixels:
    image.load()
    # Loading has already turned a TIFF, and transposing would copy even an upright photo.
    if image.format != "TIFF" and image.getexif().get(ORIENTATION, 1) != 1:
        image = ImageOps.exif_transpose(image) or image
    if image.mode == "I":  # how Pillow hands over some 16-bit files
        pixels = np.asarray(image)
        return pixels.astype(np.uint16) if pixels.min() >= 0 and pixels.max() < 2**16 else pixels
    if image.mode == "1":
        image = image.convert("L")
    elif image.mode.split(";")[0] not in ("L", "LA", "I", "F", "RGB", "RGBA"):
        image = image.convert("RGBA")
    return np.asarray(image)


def _refuse_ambiguous(image: Any) -> None:
    # A phone's JPEG (MPO) only has a preview after the photo.
    if image.format != "MPO" and getattr(image, "is_animated", False):
        raise FrameError("holds several pictures; save each as a file of its own")
    tags = getattr(image, "tag_v2", {})
    in_planes = tags.get(PLANAR_CONFIGURATION) == 2 and len(image.getbands()) > 1
    if max(tags.get(BITSPERSAMPLE, (8,))) > 8 and (in_planes or tags.get(PHOTOMETRIC_INTERPRETATION) == 0):
        raise FrameError("is a 16-bit TIFF stored in planes or with white as zero, which is not read; save it as PNG")


def _deep_netpbm(image: Any) -> Pixels | None:
    """Each version of Pillow stretches or cuts a 16-bit PGM or PPM in its own way, so take the samples as stored."""
    image.fp.seek(0)
    header = image.fp.read(image.tile[0][2]).split()
    if header[0][:2] not in (b"P5", b"P6") or (peak := int(header[-1])) < 256:
        return None
    shape = (image.height, image.width, 3 if header[0][:2] == b"P6" else 1)
    samples = np.frombuffer(image.fp.read(2 * math.prod(shape)), ">u2").reshape(shape).astype(np.uint16)
    if peak == 2**16 - 1:
        return samples
    # This file says how deep it is, so the model's depth does not apply.
    return (np.minimum(samples, peak).astype(np.uint32) * 256 // (peak + 1)).astype(np.uint8)


def _low_byte_tiles(image: Any) -> list[Any]:
    """Pillow keeps only the high bytes of 16-bit colour, which would lose most of a 12-bit camera's.

    Decoding again with the byte order swapped gives the low ones.
    """
    if image.mode not in ("RGB", "RGBA"):
        return []
    swapped = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
    tiles = []
    for tile in image.tile:
        layout, *rest = tile[3] if isinstance(tile[3], tuple) else (tile[3],)
        if str(layout)[:-1] not in ("RGB;16", "RGBA;16", "RGBX;16"):
            return []
        layout = layout[:-1] + swapped[layout[-1]]
        make = getattr(tile, "_make", tuple)  # older Pillows use plain tuples
        tiles.append(make((*tile[:3], (layout, *rest) if rest else layout)))
    return tiles
