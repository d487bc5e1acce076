"""`ecojet train`: a folder of photos in, a model file out."""

import argparse
import logging
import time
from dataclasses import fields

import numpy as np

from ecojet import Model, read_photo
from ecojet.cli.info import outline
from ecojet.cli.output import print_table, printable
from ecojet.evaluation import describe
from ecojet.files import PathLike, check_writable
from ecojet.frames.folders import find_labelled
from ecojet.model.file import save_model
from ecojet_host.progress import showing_progress
from ecojet_host.training.photos import Source
from ecojet_host.training.settings import Settings
from ecojet_host.training.trainer import train

log = logging.getLogger(__name__)


def run(arguments: argparse.Namespace) -> None:
    options = {field.name: getattr(arguments, field.name) for field in fields(Settings)}
    train_folder(arguments.folder, arguments.output, Settings(**{**options, "good": tuple(arguments.good)}))


def train_folder(folder: PathLike, output: PathLike, settings: Settings) -> None:
    started = time.monotonic()
    files = find_labelled(folder, "train")
    check_writable(output, sparing=files.paths)
    classes, labels = np.unique(files.labels, return_inverse=True)
    log.info("training on %d photos in %s", len(files.paths), files.folder)
    source = Source([str(path) for path in files.paths], lambda index: read_photo(files.paths[index]))
    with showing_progress():
        model = train(source, classes.tolist(), labels, settings)
    save_model(model, output)
    device = Model(model)  # compiles the kernel now, so that the first verdict need not wait

    held_out = model.training["held_out"]
    figures = [(f"held-out {name}", text) for name, text in describe(held_out)]
    if model.anomaly:  # with no bad photos, accuracy would only repeat the false rejects
        figures = figures[1:]
    print_table([*outline(model), ("back end", device.backend), *figures])
    if model.decision.good:
        log.info("the pass margin was set on those same photos; confirm it on others with `ecojet evaluate`")
    print(printable(f"wrote {output} in {time.monotonic() - started:.0f} s"))
