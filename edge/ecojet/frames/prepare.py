"""The one function, shared by training and the device, that turns any picture into a model's frame."""

import numpy as np

from ecojet.backends.reference import grey
from ecojet.errors import FrameError
from ecojet.frames import Frame, Pixels
from ecojet.model.geometry import MAX_PIXELS, FrameFormat


def checked_pixels(picture: object) -> Pixels:
    """The picture as HxW or HxWx3, without its opaque alpha; anything ambiguous is refused."""
    # A palette image would turn into its indices, which look like grey levels.
    if getattr(picture, "mode", None) in ("P", "PA", "CMYK", "YCbCr", "HSV", "LAB"):
        raise FrameError('is a Pillow image that is neither grey nor RGB; call .convert("RGB") first')
    if not hasattr(picture, "__array_interface__") and not hasattr(picture, "__array__"):
        raise FrameError(f"is a {type(picture).__name__}, not an array of pixels; ecojet.read_photo reads a file")
    pixels = np.asarray(picture)
    if pixels.dtype.kind != "u" or pixels.dtype.itemsize > 2:
        raise FrameError(
            f"holds {pixels.dtype} values, whose range is ambiguous; scale them to 0-255 and convert to uint8"
        )
    if pixels.ndim not in (2, 3) or not pixels.size or pixels.shape[2:] > (4,):
        raise FrameError(f"has the shape {pixels.shape}, where a picture is HxW, or HxWx3 in RGB order")
    if pixels.shape[0] * pixels.shape[1] > MAX_PIXELS:
        raise FrameError(f"has more than the limit of {MAX_PIXELS // 10**6} megapixels")
    if pixels.shape[2:] in ((2,), (4,)):
        if pixels[..., -1].min() != np.iinfo(pixels.dtype).max:
            raise FrameError("has transparent pixels, whose colour is ambiguous; flatten it onto its background")
        pixels = pixels[..., :-1]
    return pixels[..., 0] if pixels.shape[2:] == (1,) else pixels


def prepare(picture: object, frame: FrameFormat) -> Frame:
    pixels = checked_pixels(picture)
    if pixels.dtype.itemsize == 2:
        peak = int(pixels.max())
        if peak >> frame.sample_bits:
            raise FrameError(
                f"has values up to {peak}, but the model was trained on {frame.sample_bits}-bit photos "
                f"(up to {2**frame.sample_bits - 1}); set the camera to that depth, or train again"
            )
        pixels = (pixels >> (frame.sample_bits - 8)).astype(np.uint8)
    if pixels.ndim == 2 and frame.channels == 3:
        raise FrameError("is grey, but the model was trained on colour photos")
    if pixels.ndim == 3 and frame.channels == 1:
        pixels = grey(*(pixels[..., channel].astype(np.uint16) for channel in range(3))).astype(np.uint8)
    if pixels.shape != frame.shape:
        from PIL import Image

        # Pillow's 8-bit resampling is fixed-point, so every machine gets the same pixels.
        scaled = Image.fromarray(pixels).resize((frame.width, frame.height), Image.BILINEAR)  # type: ignore[attr-defined]
        pixels = np.asarray(scaled)
    return pixels
