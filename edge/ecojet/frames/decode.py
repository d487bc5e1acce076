"""Reading a photo at its full depth, the right way up."""

import sys
import warnings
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
TOO_LARGE = f"would unpack to more than the limit of {MAX_PIXELS // 10**6} megapixels"

# Our own limit is lower, and has a clearer message.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def read_photo(path: PathLike) -> Pixels:
    """uint8 or uint16 pixels, HxW or HxWx3 in RGB order."""
    try:
        if reason := unreadable_reason(Path(path)):
            raise FrameError(reason)
        return checked_pixels(_decode(path))
    except FrameError as error:
        raise FrameError(f"{path}: {error}") from error


def _decode(path: PathLike) -> Pixels:
    try:
        with Image.open(path, formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise FrameError(f"is {image.width}x{image.height} and {TOO_LARGE}")
            # A phone's JPEG (MPO) has a preview after the photo; other files' pages are ambiguous.
            if image.format != "MPO" and getattr(image, "is_animated", False):
                raise FrameError("holds several pictures; save each as a file of its own")
            stated_peak = _unscale_netpbm(image)
            low_byte_tiles = _low_byte_tiles(image)
            pixels = _upright_pixels(image)
        if low_byte_tiles:
            with Image.open(path, formats=FORMATS) as image:
                image.tile = low_byte_tiles  # type: ignore[attr-defined]
                pixels = pixels.astype(np.uint16) << 8 | _upright_pixels(image)
        if stated_peak:  # this file says how deep it is, so the model's depth does not apply
            return (np.minimum(pixels, stated_peak).astype(np.uint32) * 256 // (stated_peak + 1)).astype(np.uint8)
        return pixels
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
    if image.getexif().get(0x0112, 1) != 1:  # the orientation tag; transposing copies even without it
        image = ImageOps.exif_transpose(image) or image
    if image.mode == "I":  # how Pillow hands over some 16-bit files
        pixels = np.asarray(image)
        return pixels.astype(np.uint16) if pixels.min() >= 0 and pixels.max() < 2**16 else pixels
    if image.mode == "1":
        image = image.convert("L")
    elif image.mode.split(";")[0] not in ("L", "LA", "I", "F", "RGB", "RGBA"):
        image = image.convert("RGBA")
    return np.asarray(image)


def _unscale_netpbm(image: Any) -> int | None:
    """Has a deep PGM or PPM read as stored, not stretched. Returns its stated peak, if that is under 16 bits."""
    if image.format != "PPM" or image.tile[0][0] != "ppm" or (peak := image.tile[0][3][-1]) < 256:
        return None
    image.tile = [_retiled(image.tile[0], "raw", f"{image.mode};16B")]
    return peak if peak < 2**16 - 1 else None


def _retiled(tile: Any, codec: str, arguments: object) -> Any:
    return getattr(tile, "_make", tuple)((codec, tile[1], tile[2], arguments))  # older Pillows use plain tuples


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
        tiles.append(_retiled(tile, tile[0], (layout, *rest) if rest else layout))
    return tiles
