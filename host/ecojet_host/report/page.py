"""Filling in the report's template."""

import base64

import jinja2

from ecojet.cli.info import outline
from ecojet.evaluation import Evaluation, describe
from ecojet.files import PathLike, write_atomically
from ecojet.frames.folders import LabelledFiles
from ecojet.model.file import model_checksum
from ecojet.model.jet_model import JetModel
from ecojet_host.report.mistakes import worst_mistakes
from ecojet_host.report.tradeoff import tradeoff_svg


def write_report(
    path: PathLike, model_name: str, model: JetModel, files: LabelledFiles, evaluation: Evaluation
) -> None:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.filters["base64"] = lambda content: base64.b64encode(content).decode()
    summary = evaluation.summary()
    mistakes, mistake_count = worst_mistakes(model, files, evaluation)
    page = templates.get_template("report.html").render(
        model_name=model_name,
        model=model,
        folder=files.folder.resolve().name,
        figures=describe(summary),
        confusion=evaluation.confusion,
        chart=tradeoff_svg(evaluation) if summary.get("auroc") is not None else None,
        mistakes=mistakes,
        mistake_count=mistake_count,
        outline=[*outline(model), ("checksum", model_checksum(model))],
    )
    write_atomically(path, page.encode(errors="backslashreplace"))
