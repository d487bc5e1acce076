"""The camera that a station file names."""

from functools import partial
from pathlib import Path

from ecojet.cameras import Camera, aravis, opencv
from ecojet.cameras.live import LiveCamera
from ecojet.cameras.replay import Replay, WatchedFolder, photo_shots
from ecojet.errors import StationError
from ecojet.events.recording import READERS, suffix_of
from ecojet.frames.folders import find_files
from ecojet.station.config import GENICAM, StationConfig
from ecojet.station.health import Health

EXPOSED_BY = {"controller": "wire", "plc": "software"}
EVENTS_ONLY = READERS.keys() - {".dat", ".bin"}  # video is saved under those names too


def open_camera(config: StationConfig, health: Health) -> Camera:
    """A mistake in the file is refused. A camera that is only unplugged is a fault, and is waited for."""
    camera, kind = config.camera, config.camera.kind
    if kind == "python" or (kind == "video" and suffix_of(camera.source) in EVENTS_ONLY):
        raise StationError(
            f"{camera.source}: gives events, which need a model of events or, to capture, camera.window_ms"
        )
    if camera.watch and (kind != "folder" or config.trigger != "free"):
        raise StationError("camera.watch needs a folder as the source, and no trigger: a file does not say whose it is")
    if kind == "video":
        return Replay(partial(opencv.video_shots, camera.source), camera.repeat)
    if kind == "folder":
        folder = Path(camera.source)
        photos = find_files(folder)
        if not (photos or camera.watch):
            raise StationError(f"{folder}: holds no photos")
        return (
            WatchedFolder(folder, health)
            if camera.watch
            else Replay(partial(photo_shots, folder, photos), camera.repeat)
        )

    if camera.exposure_us is None:
        raise StationError("camera.exposure_us is missing; without it the camera's light would not be that of training")
    if (camera.width is None) != (camera.height is None):
        raise StationError("camera.width and camera.height go together")
    formats = aravis.FORMATS if kind == GENICAM else opencv.FORMATS
    if camera.format not in (None, *formats):
        raise StationError(f"camera.format must be one of {', '.join(formats)}, not {camera.format!r}")
    if kind == GENICAM:
        aravis.library()
        trigger = EXPOSED_BY.get(config.trigger or "")
        return LiveCamera(partial(aravis.GenicamCamera, camera, trigger), trigger, health, bool(camera.fps))
    opencv.import_opencv()
    return LiveCamera(partial(opencv.UsbCamera, camera), None, health, bool(camera.fps))
