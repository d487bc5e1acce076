"""`ecojet evaluate`: a model against a folder of labelled photos."""

import argparse
import json
import logging
from pathlib import Path
from typing import Any

from ecojet.classifier import load
from ecojet.cli.output import add_backend_option, add_json_option, print_table
from ecojet.errors import DatasetError, FrameError
from ecojet.evaluation import Evaluation, describe, true_labels
from ecojet.files import PathLike, check_writable
from ecojet.frames.folders import find_labelled, raise_for_bad_photos
from ecojet.model.verdict import Verdict
from ecojet.plugins import host_service

log = logging.getLogger(__name__)


def add_command(commands: Any) -> None:
    parser = commands.add_parser("evaluate", help="measure a model on labelled photos")
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("folder", metavar="FOLDER", help="one subfolder a class; test/ is taken if it is there")
    parser.add_argument("--report", metavar="FILE.html", help="also write a report with the worst mistakes")
    add_json_option(parser)
    add_backend_option(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    evaluate_folder(arguments.model, arguments.folder, arguments.backend, arguments.report, arguments.json)


def evaluate_folder(
    model_path: PathLike, folder: PathLike, backend: str = "auto", report: PathLike | None = None, as_json: bool = False
) -> None:
    files = find_labelled(folder, "test")
    if report:
        check_writable(report, sparing=[model_path, *files.paths])
        write_report = host_service("report", "the report")
    model = load(model_path, backend)
    truth = true_labels(model.definition, files.labels)
    unknown = sorted(set(truth) - set(model.labels))
    if unknown and len(unknown) == len(set(truth)) and not (model.definition.decision.good and files.in_subfolders):
        raise DatasetError(
            f"{files.folder}: has none of the model's classes ({', '.join(model.labels)}), only {', '.join(unknown)}"
        )
    if unknown:
        log.warning("the model has no class %s; those photos count as wrong, and as not good", " or ".join(unknown))

    results = list(model.classify_files(files.paths))
    raise_for_bad_photos([result for result in results if isinstance(result, FrameError)])
    evaluation = Evaluation(model.definition.decision, truth, [each for each in results if isinstance(each, Verdict)])
    if report:
        write_report(report, Path(model_path).name, model.definition, files, evaluation)
        log.info("wrote %s", report)
    summary = evaluation.summary()
    if as_json:
        print(json.dumps({**summary, "folder": str(files.folder), "backend": model.backend}))
    else:
        print_table([("photos", files.folder), ("back end", model.backend), *describe(summary)])
        print()
        rows = [(true, *counts.values()) for true, counts in evaluation.confusion.items()]
        print_table([("truth \\ verdict", *model.labels), *rows], numbers_from=1)
