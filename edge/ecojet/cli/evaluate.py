"""`ecojet evaluate`: a model against a folder of labelled photos or recordings."""

import argparse
import json
import logging
from pathlib import Path
from typing import Any

from ecojet.cli.output import add_backend_option, add_json_option, add_pruning_options, print_table
from ecojet.errors import DatasetError, FrameError
from ecojet.evaluation import Evaluation, describe, true_labels
from ecojet.event_classifier import EventModel
from ecojet.events.folders import RECORDINGS, find_recordings, labelled_clips
from ecojet.files import PathLike, check_writable
from ecojet.frames.folders import PHOTOS, LabelledFiles, find_labelled, raise_for_bad_files
from ecojet.loading import on_backend, steered
from ecojet.model.file import Definition, read_model
from ecojet.model.verdict import Verdict
from ecojet.plugins import host_service

log = logging.getLogger(__name__)


def add_command(commands: Any) -> None:
    parser = commands.add_parser("evaluate", help="measure a model on labelled photos or recordings")
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("folder", metavar="FOLDER", help="one subfolder a class; test/ is taken if it is there")
    parser.add_argument("--report", metavar="FILE.html", help="also write a report with the worst mistakes")
    add_json_option(parser)
    add_backend_option(parser)
    add_pruning_options(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    steering = {"threshold": arguments.threshold, "max_tokens": arguments.max_tokens}
    evaluate_folder(arguments.model, arguments.folder, arguments.backend, arguments.report, arguments.json, **steering)


def evaluate_folder(
    model_path: PathLike,
    folder: PathLike,
    backend: str = "auto",
    report: PathLike | None = None,
    as_json: bool = False,
    **steering: Any,
) -> None:
    definition = steered(read_model(model_path), **steering)
    files, kind = (
        (find_recordings(folder, "test"), RECORDINGS) if definition.events else (find_labelled(folder, "test"), PHOTOS)
    )
    if report:
        check_writable(report, sparing=[model_path, *files.paths])
        write_report = host_service("report", "the report")
    model = on_backend(definition, backend)
    if isinstance(model, EventModel):
        names, verdicts = _judge_recordings(model, files)
        truth = _truth(definition, files, names)
    else:
        truth = _truth(definition, files, files.labels)
        results = list(model.classify_files(files.paths))
        raise_for_bad_files([result for result in results if isinstance(result, FrameError)])
        verdicts = [each for each in results if isinstance(each, Verdict)]
    evaluation = Evaluation(definition.decision, truth, verdicts)
    if report:
        write_report(report, Path(model_path).name, model, files, evaluation)
        log.info("wrote %s", report)
    summary = evaluation.summary()
    if as_json:
        print(json.dumps({**summary, "folder": str(files.folder), "backend": model.backend}))
    else:
        figures = describe(summary, "clips" if definition.events else "photos")
        print_table([(kind.noun, files.folder), ("back end", model.backend), *figures])
        print()
        rows = [(true, *counts.values()) for true, counts in evaluation.confusion.items()]
        print_table([("truth \\ verdict", *model.labels), *rows], numbers_from=1)


def _truth(definition: Definition, files: LabelledFiles, names: list[str]) -> list[str]:
    truth, decision = true_labels(definition, names), definition.decision
    unknown = sorted(set(truth) - set(decision.labels))
    if unknown and len(unknown) == len(set(truth)) and not (decision.good and files.in_subfolders):
        raise DatasetError(
            f"{files.folder}: has none of the model's classes ({', '.join(decision.labels)}), only {', '.join(unknown)}"
        )
    if unknown:
        log.warning("the model has no class %s; those count as wrong, and as not good", " or ".join(unknown))
    return truth


def _judge_recordings(model: EventModel, files: LabelledFiles) -> tuple[list[str], list[Verdict]]:
    """Each clip's class and verdict."""
    names, verdicts, errors = [], [], []
    for path, label in zip(files.paths, files.labels, strict=True):
        try:
            for clip in labelled_clips(path, label, model.format.lengths_us):
                verdicts.append(model.classify_clip(clip.events, f"{clip.name}:"))
                names.append(clip.label)
        except FrameError as error:
            errors.append(error)
    raise_for_bad_files(errors, RECORDINGS)
    return names, verdicts
