"""From photos as users have them to the 8-bit frames that a model takes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[Any]
"""A picture of any size: uint8 or uint16, HxW or HxWx3 in RGB order."""

Frame = NDArray[np.uint8]
"""A picture in exactly a model's `FrameFormat`."""
