"""The accelerator's figures at the paper's frame size: `python -m ecojet_host.bench.overlay SET...`"""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
from PIL import Image

from ecojet.frames import Frame
from ecojet.frames.decode import read_photo
from ecojet.frames.folders import find_labelled
from ecojet.frames.prepare import prepare
from ecojet.model.geometry import FrameFormat
from ecojet.overlay.design import Design
from ecojet_host.bench.cases import PAPER_SIZE
from ecojet_host.estimator import JetClassifier
from ecojet_host.training.settings import JET_METHODS
from ecojet_overlays.sim.stopwatch import simulate_timing
from ecojet_overlays.synthesis import synthesise


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", metavar="SET", nargs="+", type=Path, help="a folder with train/")
    designs = {"stock": Design()}
    for folder in parser.parse_args().sets:
        files = find_labelled(folder, "train")
        frames = [prepare(_stretched(read_photo(path)), FrameFormat(*PAPER_SIZE, 1)) for path in files.paths]
        for method in JET_METHODS:
            model = JetClassifier(method=method, binning=1, backend="numpy").fit(frames, files.labels).model_
            timed = {"stock": Design()}
            if method == "eco":
                timed |= {f"sized, {lanes} lanes": Design.sized_for(model, lanes) for lanes in (4, 8)}
            for name, design in timed.items():
                figures = asdict(simulate_timing(model, design))
                print(json.dumps({"set": folder.name, "method": method, "overlay": name, **figures}), flush=True)
            designs = timed | designs
    for name, design in designs.items():
        print(json.dumps({"overlay": name, "holds": str(design), **asdict(synthesise(design))}), flush=True)


def _stretched(pixels: Frame) -> Frame:
    return np.asarray(Image.fromarray(pixels).resize(PAPER_SIZE, Image.Resampling.BILINEAR))


if __name__ == "__main__":
    main()
