"""What a model of events expects of a window, so that live ones look like its training clips."""

from dataclasses import dataclass

from ecojet.errors import FrameError
from ecojet.events import MAX_SENSOR_SIDE, MAX_WINDOW_EVENTS, Events, Size
from ecojet.events.cells import Cells
from ecojet.model.checks import require, require_int

MAX_WINDOW_US = 600 * 10**6
LONGEST_IN_WINDOWS = 1.5
TRAITS = ("events", "span_us", "on_share", "togetherness")


def lengths_of(window_us: int) -> tuple[int, int]:
    """The window, and the longest recording that is one clip."""
    return window_us, round(LONGEST_IN_WINDOWS * window_us)


@dataclass(frozen=True)
class EventFormat:
    sensor: Size | None
    """None where the training clips differ in size: each is then scaled from its own."""
    window_us: int
    longest_us: int
    """A recording up to this long is one clip. A longer one is cut into windows."""
    hot_events: int = MAX_WINDOW_EVENTS
    """A lone cell with more events in one window is hot, and all of them are dropped."""
    usual: tuple[tuple[float, float], ...] = ((0, 2**62),) * 3 + ((-2, 2),)
    """The familiar range of each of `Cells.traits`."""
    count_gain: int = 1

    def __post_init__(self) -> None:
        for side in self.sensor or ():
            require_int("a side of the sensor", side, 1, MAX_SENSOR_SIDE)
        require_int("the window's length in microseconds", self.window_us, 1, MAX_WINDOW_US)
        require_int("the longest clip", self.longest_us, self.window_us, 2 * MAX_WINDOW_US)
        require_int("a hot cell's events", self.hot_events, 1, MAX_WINDOW_EVENTS)
        require_int("the count image's gain", self.count_gain, 1, 255)
        ranges_hold = len(self.usual) == len(TRAITS) and all(0 <= high - low < 2**63 for low, high in self.usual)
        require(ranges_hold, f"a model of events has a range for each of {', '.join(TRAITS)}")

    @property
    def lengths_us(self) -> tuple[int, int]:
        return self.window_us, self.longest_us

    def cells(self, events: Events) -> Cells:
        if len(events) > MAX_WINDOW_EVENTS:
            raise FrameError(f"has more than the limit of {MAX_WINDOW_EVENTS:,} events in one window")
        extent = events.extent
        sensor = self.sensor or events.sensor or extent
        if events.sensor not in (None, sensor):
            raise FrameError(f"is from a sensor of {events.sensor}, but the model was trained on {sensor}")
        if extent.width > sensor.width or extent.height > sensor.height:
            raise FrameError(f"has events as far out as {extent}, but the model's sensor is {sensor}")
        return Cells.of(events, sensor).without_hot(self.hot_events)

    def is_familiar(self, cells: Cells) -> bool:
        traits = zip(cells.traits(), self.usual, strict=True)
        return len(cells.t) > 0 and all(low <= trait <= high for trait, (low, high) in traits)
