"""`ecojet simulate`: a tree of photos into the same tree of recordings."""

import argparse
import zlib
from pathlib import Path

import numpy as np

from ecojet import read_photo
from ecojet.cli.output import printable
from ecojet.errors import DatasetError, FrameError
from ecojet.events.recording import save_events
from ecojet.files import require_new_folder
from ecojet.frames.folders import find_files, raise_for_bad_files
from ecojet.parallel import thread_map
from ecojet_host.events.saccades import record
from ecojet_host.opencv import opencv_on_one_thread
from ecojet_host.progress import progress, showing_progress


def run(arguments: argparse.Namespace) -> None:
    with showing_progress():
        count = simulate_folder(Path(arguments.folder), Path(arguments.output), arguments.seed)
    print(printable(f"wrote {count} simulated recordings in {arguments.output}"))


def simulate_folder(photos: Path, output: Path, seed: int = 0) -> int:
    paths = find_files(photos)
    if not paths:
        raise DatasetError(f"{photos}: holds no photos")
    require_new_folder(output)

    def simulate(path: Path) -> FrameError | None:
        name = path.relative_to(photos)
        try:
            events = record(read_photo(path), np.random.default_rng([abs(seed), zlib.crc32(bytes(name))]))
        except FrameError as error:
            return error
        (output / name).parent.mkdir(parents=True, exist_ok=True)
        save_events(events, output / f"{name}.npz")  # a.png and a.jpg must not meet
        return None

    with opencv_on_one_thread():
        raise_for_bad_files(list(filter(None, progress(thread_map(simulate, paths), "simulating", len(paths)))))
    return len(paths)
