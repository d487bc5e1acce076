"""The chart of escapes against false rejects as the pass margin moves."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from numpy.typing import NDArray

from ecojet.evaluation import Evaluation
from ecojet_host.report.figures import as_svg


def tradeoff(evaluation: Evaluation, margins: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """How many bad parts would pass, and how many good ones would not, at each margin."""
    familiar, is_good = np.array([verdict.familiar for verdict in evaluation.verdicts]), evaluation.is_good

    def passing(chosen: NDArray[np.bool_]) -> NDArray[np.int64]:
        leads = np.sort(evaluation.good_leads[chosen & familiar])
        return len(leads) - np.searchsorted(leads, margins)

    return passing(~is_good), is_good.sum() - passing(is_good)


def tradeoff_svg(evaluation: Evaluation) -> bytes:
    is_good, leads = evaluation.is_good, evaluation.good_leads
    margins = np.unique([*leads, leads.max() + 1, evaluation.decision.pass_margin])
    escaped, rejected = tradeoff(evaluation, margins)
    escapes, false_rejects = escaped / (~is_good).sum(), rejected / is_good.sum()
    now = np.searchsorted(margins, evaluation.decision.pass_margin)

    figure = Figure(figsize=(9, 3.4), layout="constrained")
    against, along = figure.subplots(1, 2)
    against.plot(false_rejects, escapes, color="#24435c")
    against.plot(false_rejects[now], escapes[now], "o", color="#b3261e", label="this model", clip_on=False)
    against.set(xlabel="false rejects", ylabel="escapes")
    against.xaxis.set_major_formatter(PercentFormatter(1))
    along.step(margins, escapes, color="#b3261e", label="escapes")
    along.step(margins, false_rejects, color="#24435c", label="false rejects")
    along.axvline(margins[now], color="grey", linestyle="--", label="this model")
    along.set(xlabel="pass margin")
    for axes in (against, along):
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(alpha=0.3)
        axes.legend()
    return as_svg(figure)
