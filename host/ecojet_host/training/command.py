"""`ecojet train`: a folder of photos or recordings in, a model file out."""

import argparse
import logging
import time
from dataclasses import fields, replace
from pathlib import Path

import numpy as np

from ecojet import read_photo
from ecojet.cli.info import outline
from ecojet.cli.output import print_table, printable
from ecojet.errors import DatasetError
from ecojet.evaluation import describe
from ecojet.events.folders import RECORDINGS, find_recordings, holds_recordings
from ecojet.files import PathLike, check_writable
from ecojet.frames.folders import find_files, find_labelled
from ecojet.loading import on_backend
from ecojet.model.file import Definition, save_model
from ecojet.model.jet_model import JetModel
from ecojet.plugins import needing_extra
from ecojet_host.events.clips import loaded_clips
from ecojet_host.events.counted import train_on_counts
from ecojet_host.events.survey import learn_format
from ecojet_host.progress import showing_progress
from ecojet_host.training.photos import Source
from ecojet_host.training.settings import Settings
from ecojet_host.training.trainer import train
from ecojet_host.vit.recipe import VitSettings

log = logging.getLogger(__name__)


def run(arguments: argparse.Namespace) -> None:
    folder, asks_for_events = Path(arguments.folder), arguments.method == "vit" or arguments.window
    events = bool(find_files(folder, RECORDINGS)) if asks_for_events else holds_recordings(folder)
    method = arguments.method or ("vit" if events else "pooled")
    options = {field.name: getattr(arguments, field.name) for field in fields(Settings)}
    settings = Settings(**{**options, "method": method, "good": tuple(arguments.good)})
    vit = VitSettings(**{field.name: getattr(arguments, field.name) for field in fields(VitSettings)})
    if asks_for_events and not events:
        find_labelled(arguments.folder, "train")
        raise DatasetError(
            f"{arguments.folder}: holds photos, not event recordings; `ecojet simulate` makes some of them"
        )
    if method != "vit" and vit != VitSettings():
        raise DatasetError(f"the options for a ViT do not apply to the {method} method")
    shared = {name: getattr(settings, name) for name in ("good", "max_escapes", "rotate", "seed")}
    if method == "vit" and replace(Settings("vit"), **shared) != settings:
        raise DatasetError("--crop, --cluster and the options for jets do not apply to a ViT; add --method pooled")
    if events:
        train_recordings(arguments.folder, arguments.output, settings, vit, arguments.window)
    else:
        train_folder(arguments.folder, arguments.output, settings)


def train_folder(folder: PathLike, output: PathLike, settings: Settings) -> None:
    started = time.monotonic()
    files = find_labelled(folder, "train")
    check_writable(output, sparing=files.paths)
    classes, labels = np.unique(files.labels, return_inverse=True)
    log.info("training on %d photos in %s", len(files.paths), files.folder)
    source = Source([str(path) for path in files.paths], lambda index: read_photo(files.paths[index]))
    with showing_progress():
        model = train(source, classes.tolist(), labels, settings)
    _deliver(model, output, started)


def train_recordings(
    folder: PathLike, output: PathLike, settings: Settings, vit: VitSettings, window_us: int | None = None
) -> None:
    started = time.monotonic()
    files = find_recordings(folder, "train")
    check_writable(output, sparing=files.paths)
    with showing_progress(), loaded_clips(files, window_us) as clips:
        log.info("training on %d clips in %s", len(clips), files.folder)
        if settings.method != "vit":
            _deliver(train_on_counts(clips, learn_format(clips, window_us), settings), output, started)
            return
        with needing_extra("training a ViT", "events"):
            from ecojet_host.vit.trainer import fine_tune, finished
        trained = fine_tune(clips, settings, vit, window_us, Path(output))
        _deliver(finished(trained, settings, vit), output, started)
    for checkpoint in trained.checkpoints:
        checkpoint.unlink()


def _deliver(model: Definition, output: PathLike, started: float) -> None:
    save_model(model, output)
    device = on_backend(model)  # compiles a jet model's kernel now, so that the first verdict need not wait

    record, noun = model.training, "clips" if model.events else "photos"
    figures = [(f"held-out {name}", text) for name, text in describe(record["held_out"], noun)]
    if not isinstance(model, JetModel):
        others = f"{record['held_out_tflite']['accuracy']:.1%} in TFLite, {record['float_accuracy']:.1%} in float"
        figures.insert(1, ("", others))
    elif model.anomaly:  # with no bad photos, accuracy would only repeat the false rejects
        figures = figures[1:]
    print_table([*outline(model), ("back end", device.backend), *figures])
    if model.decision.good:
        log.info("the pass margin was set on those same %s; confirm it on others with `ecojet evaluate`", noun)
    print(printable(f"wrote {output} in {time.monotonic() - started:.0f} s"))
