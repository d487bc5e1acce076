"""Filling in the report's template."""

import base64
from typing import Any

import jinja2

from ecojet import Model, read_photo
from ecojet.cli.info import outline
from ecojet.evaluation import Evaluation, describe
from ecojet.event_classifier import VitClassifier
from ecojet.files import PathLike, write_atomically
from ecojet.frames.folders import LabelledFiles
from ecojet.loading import AnyModel
from ecojet.model.file import model_checksum
from ecojet_host.drifts import HARSH, TURNED, UNCHANGED, USUAL, figures_under
from ecojet_host.report.mistakes import worst_mistakes
from ecojet_host.report.pruning import sweep
from ecojet_host.report.tradeoff import tradeoff_svg


def write_report(
    path: PathLike, model_name: str, model: AnyModel, files: LabelledFiles, evaluation: Evaluation
) -> None:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.filters["base64"] = lambda content: base64.b64encode(content).decode()
    summary, definition = evaluation.summary(), model.definition
    noun = "clip" if definition.events else "photo"
    mistakes, mistake_count = worst_mistakes(model, files, evaluation)
    page = templates.get_template("report.html").render(
        model_name=model_name,
        model=definition,
        noun=noun,
        pruning=sweep(model, files, evaluation) if isinstance(model, VitClassifier) else None,
        drifts=_drifts(model, files, evaluation) if isinstance(model, Model) else None,
        folder=files.folder.resolve().name,
        figures=describe(summary, f"{noun}s"),
        confusion=evaluation.confusion,
        chart=tradeoff_svg(evaluation) if summary.get("auroc") is not None else None,
        mistakes=mistakes,
        mistake_count=mistake_count,
        outline=[*outline(definition), ("checksum", model_checksum(definition))],
    )
    write_atomically(path, page.encode(errors="backslashreplace"))


def _drifts(model: Model, files: LabelledFiles, evaluation: Evaluation) -> dict[str, dict[str, Any]]:
    # Every back end gives the same scores, and the simulator would take minutes.
    quick = Model(model.definition) if model.backend == "sim" else model
    changes = UNCHANGED | USUAL | HARSH | TURNED
    return figures_under(changes, quick, lambda number: read_photo(files.paths[number]), evaluation.truth)
