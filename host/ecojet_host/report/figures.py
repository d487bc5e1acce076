"""Pictures and charts, in the forms that go inside the page."""

import io
from typing import NamedTuple

from matplotlib import rc_context
from matplotlib.figure import Figure
from PIL import Image

from ecojet.frames import Frame
from ecojet.model.geometry import Box

PICTURE_SIDE = 480


class Shown(NamedTuple):
    jpeg: bytes
    width: int
    height: int
    regions: list[Box]


def shown(frame: Frame, regions: list[Box]) -> Shown:
    picture, jpeg = Image.fromarray(frame), io.BytesIO()
    picture.thumbnail((PICTURE_SIDE, PICTURE_SIDE))
    picture.save(jpeg, "JPEG", quality=88)
    return Shown(jpeg.getvalue(), frame.shape[1], frame.shape[0], regions)


def as_svg(figure: Figure) -> bytes:
    svg = io.BytesIO()
    with rc_context({"svg.hashsalt": "ecojet"}):  # the same figures give the same file
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return svg.getvalue()
