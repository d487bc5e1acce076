"""The frame a model expects, the working frame cut from it, and the cells that pools cover."""

from dataclasses import dataclass
from typing import NamedTuple

from ecojet.model.checks import require, require_int

MAX_PIXELS = 64_000_000
MAX_SIDE = 32_768
BINNINGS = (1, 2, 4, 8, 16)
CROP_ALIGNMENT = 8
CELL_ALIGNMENT = 4
MIN_WORKING_SIDE = 4
MAX_WORKING_SIDE = 2048
MAX_CELL_HEIGHT = 256
MAX_CELLS_A_SIDE = 32


class Box(NamedTuple):
    x: int
    y: int
    width: int
    height: int


@dataclass(frozen=True)
class FrameFormat:
    """What `prepare` turns every photo into."""

    width: int
    height: int
    channels: int
    sample_bits: int = 16
    """How many low bits of a 16-bit photo the camera fills. 8-bit photos are taken as they are."""

    def __post_init__(self) -> None:
        require_int("the frame's width", self.width, 1, MAX_SIDE)
        require_int("the frame's height", self.height, 1, min(MAX_SIDE, MAX_PIXELS // self.width))
        require(type(self.channels) is int and self.channels in (1, 3), "a frame has 1 or 3 channels")
        require_int("the sample depth", self.sample_bits, 8, 16)

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.height, self.width) if self.channels == 1 else (self.height, self.width, 3)

    def __str__(self) -> str:
        return f"{self.width}x{self.height} {'grey' if self.channels == 1 else 'colour'}"


@dataclass(frozen=True)
class Geometry:
    """Cells of level 0 are `cell_width` by `cell_height`; each further level doubles both."""

    frame: FrameFormat
    crop: Box
    binning: int
    cell_width: int
    cell_height: int

    def __post_init__(self) -> None:
        crop, frame = self.crop, self.frame
        require_int("the crop's x", crop.x, 0, frame.width - 1)
        require_int("the crop's y", crop.y, 0, frame.height - 1)
        require_int("the crop's width", crop.width, 1, frame.width - crop.x)
        require_int("the crop's height", crop.height, 1, frame.height - crop.y)
        require(
            crop.x % CROP_ALIGNMENT == 0 and crop.y % CROP_ALIGNMENT == 0,
            f"the crop must start at multiples of {CROP_ALIGNMENT}",
        )
        require(type(self.binning) is int and self.binning in BINNINGS, f"binning must be one of {BINNINGS}")
        require_int("the working width", self.width, MIN_WORKING_SIDE, MAX_WORKING_SIDE)
        require_int("the working height", self.height, MIN_WORKING_SIDE, MAX_WORKING_SIDE)
        require_int("the cell width", self.cell_width, CELL_ALIGNMENT, MAX_WORKING_SIDE)
        require(self.cell_width % CELL_ALIGNMENT == 0, f"cells must be a multiple of {CELL_ALIGNMENT} wide")
        require_int("the cell height", self.cell_height, 1, MAX_CELL_HEIGHT)
        require(max(self.grid(0)) <= MAX_CELLS_A_SIDE, f"a side holds at most {MAX_CELLS_A_SIDE} cells")

    @property
    def width(self) -> int:
        """Of the working frame. Pixels that do not fill a bin are dropped."""
        return self.crop.width // self.binning

    @property
    def height(self) -> int:
        return self.crop.height // self.binning

    @property
    def bin_shift(self) -> int:
        return 2 * (self.binning.bit_length() - 1)

    @property
    def levels(self) -> int:
        """The last level is one cell: the whole working frame."""
        return (max(self.grid(0)) - 1).bit_length() + 1

    def grid(self, level: int) -> tuple[int, int]:
        """Columns and rows of cells."""
        return -(-self.width // (self.cell_width << level)), -(-self.height // (self.cell_height << level))
