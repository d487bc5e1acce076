"""The event camera, recording or folder of recordings that a station file names."""

import logging
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

from ecojet.cameras import Camera, Shot
from ecojet.cameras.event_stream import EventStream
from ecojet.cameras.replay import Replay, shown_name
from ecojet.errors import FrameError, StationError
from ecojet.events import Size
from ecojet.events.folders import RECORDINGS
from ecojet.events.recording import read_pieces
from ecojet.events.windows import clips_of, named_events
from ecojet.frames.folders import find_files
from ecojet.station.causes import Cause
from ecojet.station.config import StationConfig
from ecojet.station.health import Health

log = logging.getLogger(__name__)

FUNCTION = "events"
Lengths = Callable[[], tuple[int, int]]
"""The window, and the longest recording that is one clip. They follow the model in use."""


def open_event_camera(config: StationConfig, health: Health, lengths_us: Lengths, capturing: bool) -> Camera:
    camera, source = config.camera, Path(config.camera.source)
    if camera.watch or camera.kind not in ("python", "video", "folder"):
        raise StationError("for events, camera.source is a recording, a folder of them or a .py file; none is watched")
    if camera.kind != "python":
        paths = [source] if source.is_file() else find_files(source, RECORDINGS)
        if not paths:
            raise StationError(f"{source}: holds no recordings, and the model is one of events")
        if source.is_file():
            next(read_pieces(source))
        return Replay(partial(_shots, source.parent if source.is_file() else source, paths, lengths_us), camera.repeat)

    triggered, window_ms = config.trigger != "free", lengths_us()[0] / 1000
    if triggered and config.deadline_ms <= window_ms:
        raise StationError(f"a window ends {window_ms:g} ms after its trigger, so deadline_ms must be above that")
    sensor = Size(camera.width, camera.height) if camera.width and camera.height else None
    timing = {"triggered": triggered, "skips": bool(camera.fps) or capturing}
    deadline_s = config.deadline_ms / 1000
    return EventStream(_function(source), sensor, lambda: lengths_us()[0], health, deadline_s=deadline_s, **timing)


def _function(path: Path) -> Callable[[], Iterable[Any]]:
    spec = spec_from_file_location("ecojet_camera", path)
    assert spec, "its name ends in .py"
    module = sys.modules[spec.name] = module_from_spec(spec)
    try:
        SourceFileLoader(spec.name, str(path)).exec_module(module)
    except Exception as error:  # the user's own code
        raise StationError(f"{path}: cannot be run: {type(error).__name__}: {error}") from error
    if not callable(function := getattr(module, FUNCTION, None)):
        raise StationError(f"{path}: needs a function {FUNCTION}() that yields arrays of events")
    return function


def _shots(folder: Path, paths: list[Path], lengths_us: Lengths) -> Iterator[Shot]:
    for path in paths:
        name = shown_name(folder, path)
        try:
            for clip in clips_of(path, *lengths_us()):
                shown, events = named_events(name, clip)
                yield Shot(None, time.monotonic(), time.monotonic(), shown, events=events)
        except FrameError as error:
            log.warning("%s", error)
            yield Shot(None, time.monotonic(), time.monotonic(), name, Cause.BAD_FRAME)
