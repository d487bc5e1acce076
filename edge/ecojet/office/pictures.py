"""Pictures as files. PNG, so that a saved part gives the very verdict that it got on the line.

A window of events is shown as its counts, and rides along in a chunk of the PNG.
"""

import io
import os
import re
import unicodedata

from PIL import Image, PngImagePlugin

from ecojet.cameras import Picture
from ecojet.cameras.opencv import import_opencv
from ecojet.errors import StationError
from ecojet.events import Events
from ecojet.events.cells import Cells
from ecojet.events.formats.arrays import write_npz
from ecojet.events.recording import likely_sensor
from ecojet.frames import Pixels
from ecojet.frames.folders import SYSTEM_FOLDERS

MAX_LABEL_BYTES = 100
EVENTS_CHUNK = b"ecEv"
LEVELS_AN_EVENT = 48


def in_eight_bits(pixels: Picture) -> Pixels:
    """For the eye. A 12-bit camera's values are scaled by their own peak."""
    if isinstance(pixels, Events):
        return Cells.of(pixels, pixels.sensor or likely_sensor(pixels.extent)).count_image(LEVELS_AN_EVENT)
    if pixels.dtype.itemsize == 1:
        return pixels
    return (pixels >> max(int(pixels.max()).bit_length() - 8, 0)).astype("uint8")


def as_png(pixels: Picture) -> bytes:
    content, chunks = io.BytesIO(), PngImagePlugin.PngInfo()
    if isinstance(pixels, Events):
        chunks.add(EVENTS_CHUNK, training_file(pixels)[1])
        pixels = in_eight_bits(pixels)
    if pixels.dtype.itemsize == 2 and pixels.ndim == 3:  # Pillow cannot write 16-bit colour
        cv2 = import_opencv()
        return cv2.imencode(".png", pixels[..., ::-1])[1].tobytes()
    Image.fromarray(pixels).save(content, "PNG", compress_level=1, pnginfo=chunks)
    return content.getvalue()


def training_file(picture: Picture) -> tuple[str, bytes]:
    """Its suffix and content."""
    if not isinstance(picture, Events):
        return ".png", as_png(picture)
    write_npz(content := io.BytesIO(), [picture], len(picture))
    return ".npz", content.getvalue()


def training_file_in(png: bytes) -> tuple[str, bytes]:
    chunks = PngImagePlugin.PngImageFile(io.BytesIO(png)).private_chunks if EVENTS_CHUNK in png else []
    return next(((".npz", chunk[1]) for chunk in chunks if chunk[0] == EVENTS_CHUNK), (".png", png))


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
