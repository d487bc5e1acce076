"""Pictures as files. PNG, so that a saved part gives the very verdict that it got on the line."""

import io
import os
import re
import unicodedata

from PIL import Image

from ecojet.cameras.opencv import import_opencv
from ecojet.errors import StationError
from ecojet.frames import Pixels
from ecojet.frames.folders import SYSTEM_FOLDERS

MAX_LABEL_BYTES = 100


def in_eight_bits(pixels: Pixels) -> Pixels:
    """For the eye. A 12-bit camera's values are scaled by their own peak."""
    if pixels.dtype.itemsize == 1:
        return pixels
    return (pixels >> max(int(pixels.max()).bit_length() - 8, 0)).astype("uint8")


def as_png(pixels: Pixels) -> bytes:
    if pixels.dtype.itemsize == 2 and pixels.ndim == 3:  # Pillow cannot write 16-bit colour
        cv2 = import_opencv()
        return cv2.imencode(".png", pixels[..., ::-1])[1].tobytes()
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, "PNG", compress_level=1)
    return content.getvalue()


def folder_name(label: str) -> str:
    """A class's name becomes a folder on any system, which training must then find."""
    name = unicodedata.normalize("NFC", label.strip())
    usable = (
        name.isprintable()
        and re.fullmatch(r'[^./\\:*?"<>|][^/\\:*?"<>|]*', name)
        and name.lower() not in SYSTEM_FOLDERS
    )
    if not (usable and len(os.fsencode(name)) <= MAX_LABEL_BYTES):
        raise StationError(
            f'{label!r:.60} cannot name a class: use up to 100 characters, no leading dot, none of /\\:*?"<>|'
        )
    return name
