"""The photos that a model got most wrong, each with the cells that decided it."""

import io
from dataclasses import dataclass

from PIL import Image

from ecojet import Verdict, read_photo
from ecojet.evaluation import Evaluation
from ecojet.frames.folders import LabelledFiles
from ecojet.frames.prepare import prepare
from ecojet.model.explain import deciding_regions
from ecojet.model.geometry import Box
from ecojet.model.jet_model import JetModel

MISTAKES_SHOWN = 24
REGIONS_SHOWN = 4
PICTURE_SIDE = 480
WORST_FIRST = ("escape", "wrong class", "false reject", "unfamiliar")


@dataclass(frozen=True)
class Mistake:
    kind: str
    name: str
    truth: str
    verdict: Verdict
    jpeg: bytes
    regions: list[Box]


def worst_mistakes(model: JetModel, files: LabelledFiles, evaluation: Evaluation) -> tuple[list[Mistake], int]:
    """The worst few, and how many there are in all."""
    kinds = {index: kind for index in range(len(files.paths)) if (kind := _kind(evaluation, index))}
    ranked = sorted(kinds, key=lambda index: (WORST_FIRST.index(kinds[index]), -evaluation.verdicts[index].confidence))
    mistakes = []
    for index in ranked[:MISTAKES_SHOWN]:
        path, truth, verdict = files.paths[index], evaluation.truth[index], evaluation.verdicts[index]
        frame = prepare(read_photo(path), model.geometry.frame)
        picture, jpeg = Image.fromarray(frame), io.BytesIO()
        picture.thumbnail((PICTURE_SIDE, PICTURE_SIDE))
        picture.save(jpeg, "JPEG", quality=88)
        regions = deciding_regions(model, frame, *_rivals(model, truth, verdict), REGIONS_SHOWN)
        name = str(path.relative_to(files.folder))
        mistakes.append(Mistake(kinds[index], name, truth, verdict, jpeg.getvalue(), regions))
    return mistakes, len(kinds)


def _kind(evaluation: Evaluation, index: int) -> str | None:
    verdict, is_good = evaluation.verdicts[index], evaluation.is_good[index]
    if evaluation.decision.good and verdict.passes and not is_good:
        return "escape"
    if not verdict.familiar:
        return "unfamiliar"
    if is_good and not verdict.passes:
        return "false reject"
    return "wrong class" if verdict.label != evaluation.truth[index] else None


def _rivals(model: JetModel, truth: str, verdict: Verdict) -> tuple[int, int]:
    """The class that did harm, and the one that should have beaten it."""
    labels = model.decision.labels
    first, second = sorted(range(len(labels)), key=lambda index: -verdict.scores[index])[:2]
    if verdict.label == truth:  # right, but not by enough
        return second, first
    return first, labels.index(truth) if truth in labels else second
