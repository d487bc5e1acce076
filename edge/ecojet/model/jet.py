"""A jet: one plane convolved with [1, -1] and [1, 1], a few times each way."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cache

from ecojet.model.checks import INT16_MAX, require, require_int

PLANE_PEAK = 255
MAX_REACH = 15
MAX_ORDER = 23  # 255 << 23 is the last that fits int32


class Plane(IntEnum):
    GREY = 0
    RED_GREEN = 1
    YELLOW_BLUE = 2


@cache
def weights(delta: int, sigma: int) -> tuple[int, ...]:
    """What one axis of a jet multiplies its pixels by, from the first pixel to the last."""
    result = [1]
    for earlier in [-1] * delta + [1] * sigma:
        result = [earlier * a + b for a, b in zip([*result, 0], [0, *result], strict=True)]
    return tuple(result)


def gain(delta: int, sigma: int) -> int:
    return sum(abs(weight) for weight in weights(delta, sigma))


def shift_to_fit(peak: int, limit: int = INT16_MAX) -> int:
    """The least right shift that brings every value from -peak to peak within the limit."""
    return (max(peak - 1, 0) // limit).bit_length()


@dataclass(frozen=True, order=True)
class Jet:
    plane: int
    delta_x: int
    delta_y: int
    sigma_x: int
    sigma_y: int
    shift: int = 0

    def __post_init__(self) -> None:
        require_int("a jet's plane", self.plane, 0, len(Plane) - 1)
        for name in ("delta_x", "delta_y", "sigma_x", "sigma_y", "shift"):
            require_int(f"a jet's {name}", getattr(self, name), 0, MAX_ORDER)
        require(max(self.reach_x, self.reach_y) <= MAX_REACH, f"a jet has at most {MAX_REACH} steps each way")
        require(self.reach_x + self.reach_y <= MAX_ORDER, f"the jet {self} could overflow 32 bits")
        require(self.peak <= INT16_MAX, f"the jet {self} could overflow 16 bits; it needs a larger shift")

    @classmethod
    def fitted(
        cls, plane: int, delta_x: int, delta_y: int, sigma_x: int, sigma_y: int, limit: int = INT16_MAX
    ) -> "Jet":
        """The jet with the least shift that keeps its magnitude within the limit."""
        peak = PLANE_PEAK * gain(delta_x, sigma_x) * gain(delta_y, sigma_y)
        return cls(int(plane), delta_x, delta_y, sigma_x, sigma_y, shift_to_fit(peak, limit))

    @property
    def reach_x(self) -> int:
        """The first column with an output: an output belongs to its last input pixel."""
        return self.delta_x + self.sigma_x

    @property
    def reach_y(self) -> int:
        return self.delta_y + self.sigma_y

    @property
    def unshifted_peak(self) -> int:
        return PLANE_PEAK * gain(self.delta_x, self.sigma_x) * gain(self.delta_y, self.sigma_y)

    @property
    def peak(self) -> int:
        """No output's magnitude is above this."""
        return -(-self.unshifted_peak >> self.shift)

    def __str__(self) -> str:
        plane = Plane(self.plane).name.lower().replace("_", "-")
        return f"{plane} delta {self.delta_x},{self.delta_y} sigma {self.sigma_x},{self.sigma_y}"
