"""Reading a photo at its full depth, the right way up."""

import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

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
            low_byte_tiles = _low_byte_tiles(image)
            pixels = _upright_pixels(image)
        if not low_byte_tiles:
            return pixels
        with Image.open(path, formats=FORMATS) as image:
            image.tile = low_byte_tiles  # type: ignore[attr-defined]
            return pixels.astype(np.uint16) << 8 | _upright_pixels(image)
    except FrameError:
        raise
    except Image.DecompressionBombError as error:
        raise FrameError(TOO_LARGE) from error
    except Image.UnidentifiedImageError as error:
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


def _low_byte_tiles(image: Any) -> list[Any]:
    """Pillow keeps only the high bytes of 16-bit colour, which would lose most of a 12-bit camera's.

    Decoding again with the byte order swapped gives the low ones.
    """
    if image.mode not in ("RGB", "RGBA"):
        return []
    swapped = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
    tiles = []
    for index, tile in enumerate(image.tile):
        codec, extent, offset, arguments = tile
        make = getattr(tile, "_make", tuple)
        if codec == "ppm" and arguments[-1] == 65535:
            codec, arguments = "raw", "RGB;16B"
            image.tile[index] = make((codec, extent, offset, arguments))
        layout, *rest = arguments if isinstance(arguments, tuple) else (arguments,)
        if str(layout)[:-1] not in ("RGB;16", "RGBA;16", "RGBX;16"):
            return []
        layout = layout[:-1] + swapped[layout[-1]]
        tiles.append(make((codec, extent, offset, (layout, *rest) if rest else layout)))
    return tiles
