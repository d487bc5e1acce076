"""The photos or clips that a model got most wrong, each with the cells that decided it or the patches that it kept."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ecojet import EventModel, Verdict, read_photo
from ecojet.evaluation import Evaluation
from ecojet.events.cells import Cells
from ecojet.frames.folders import LabelledFiles
from ecojet.frames.prepare import prepare
from ecojet.loading import AnyModel
from ecojet.model.explain import deciding_regions
from ecojet.model.jet_model import JetModel
from ecojet_host.report.clips import clips_at, kept_patches
from ecojet_host.report.figures import Shown, shown

MISTAKES_SHOWN = 24
REGIONS_SHOWN = 4
WORST_FIRST = ("escape", "wrong class", "false reject", "unfamiliar")


@dataclass(frozen=True)
class Mistake:
    kind: str
    name: str
    truth: str
    verdict: Verdict
    picture: Shown


def worst_mistakes(model: AnyModel, files: LabelledFiles, evaluation: Evaluation) -> tuple[list[Mistake], int]:
    """The worst few, and how many there are in all."""
    kinds = {index: kind for index in range(len(evaluation.truth)) if (kind := _kind(evaluation, index))}
    ranked = sorted(kinds, key=lambda index: (WORST_FIRST.index(kinds[index]), -evaluation.verdicts[index].confidence))
    worst, mistakes, definition = ranked[:MISTAKES_SHOWN], {}, model.definition
    for index, name, seen in _read_again(model, files, worst):
        truth, verdict = evaluation.truth[index], evaluation.verdicts[index]
        gain = definition.events.count_gain if definition.events else 1
        if isinstance(definition, JetModel):
            frame = prepare(seen.count_image(gain) if isinstance(seen, Cells) else seen, definition.geometry.frame)
            regions = deciding_regions(definition, frame, *_rivals(definition, truth, verdict), REGIONS_SHOWN)
        else:
            frame, regions = kept_patches(seen, gain, definition.pruning)
        mistakes[index] = Mistake(kinds[index], name, truth, verdict, shown(frame, regions))
    return [mistakes[index] for index in worst], len(kinds)


def _read_again(model: AnyModel, files: LabelledFiles, wanted: list[int]) -> Iterator[tuple[int, str, Any]]:
    """Each one's number, name, and pixels or cells."""
    if isinstance(model, EventModel):
        return ((index, clip.name, model.format.cells(clip.events)) for index, clip in clips_at(model, files, wanted))
    paths = files.paths
    return ((index, str(paths[index].relative_to(files.folder)), read_photo(paths[index])) for index in wanted)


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
