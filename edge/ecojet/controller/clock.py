"""When, on the station's clock, the controller's clock read a given value."""

import math

from ecojet.controller.protocol import TICK_US

TICK_S = TICK_US / 1e6
DRIFT = 0.01  # an Uno's ceramic resonator is good to 0.5%
WRAP = 2**32


class ClockBounds:
    """Bounds, not an estimate: a reading was made after its question was sent, and before its answer arrived.

    So a delay on the wire can only widen them.
    """

    def __init__(self, ticks: int) -> None:
        self._ticks = ticks
        self._low, self._high = -math.inf, math.inf

    def between(self, ticks: int) -> tuple[float, float]:
        ahead_s = ((ticks - self._ticks + WRAP // 2) % WRAP - WRAP // 2) * TICK_S
        slack_s = abs(ahead_s) * DRIFT
        return self._low + ahead_s - slack_s, self._high + ahead_s + slack_s

    def observe(self, ticks: int, asked: float, arrived: float) -> None:
        low, high = self.between(ticks)
        low, high = max(low, asked - TICK_S), min(high, arrived)
        # Bounds that cross mean that one of the clocks has stood still, so only this reading counts.
        self._ticks, (self._low, self._high) = ticks, (low, high) if low <= high else (asked - TICK_S, arrived)
