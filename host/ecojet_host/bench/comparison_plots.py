"""The comparison's two plots."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from ecojet_host.bench.comparison_tables import STORED, Results
from ecojet_host.report.figures import as_svg


def speed_svg(results: Results) -> bytes:
    figure = Figure((7, 3.2), layout="constrained")
    axes, speed = figure.subplots(), results["speed"]
    accuracies = {
        name: {"ecojet": results["trained"][name]["pooled"][STORED]["accuracy"]}
        | {cnn: each["all"] for cnn, each in results["cnns"][name].items()}
        for name in speed
    }
    for name, of_set in accuracies.items():
        points = sorted((speed[name][rival], 100 * accuracy) for rival, accuracy in of_set.items())
        axes.plot(*zip(*points, strict=True), "o:", label=name)
    for rival in next(iter(accuracies.values())):
        middle = float(np.median([each[rival] for each in speed.values()]))
        axes.text(middle, 1.03, rival, ha="center", transform=axes.get_xaxis_transform())
    axes.set(xscale="log", xlabel="frame to verdict on one core, µs", ylabel="test accuracy, %", xmargin=0.12)
    figure.legend(loc="outside right center")
    return _with_plain_text(figure)


def paper_svg(results: Results) -> bytes:
    """Each curve is the mean over the sets."""
    figure, sets = Figure((10, 3.2), layout="constrained"), list(results["paper"].values())
    families, bounds, nodes = figure.subplots(1, 3, sharey=True)

    def draw(axes: Any, label: str, curves: Iterable[list[float]], step: int = 1) -> None:
        mean = 100 * np.mean(list(curves), axis=0)
        axes.plot(step * np.arange(1, len(mean) + 1), mean, label=label)

    for label, key in (("original ECO", "original"), ("jets", "jets"), ("jets, through pools", "pooled_jets")):
        draw(families, label, (each[key] for each in sets))
    for label in sets[0]["bounds"]:
        draw(bounds, label, (each["bounds"][label] for each in sets))
    for number, forest in enumerate(sets[0]["forests"]):
        label, size = f"{forest['trees']} × depth {forest['depth']}", forest["trees"] * (2 ** (forest["depth"] + 1) - 1)
        draw(nodes, label, (each["forests"][number]["accuracy"] for each in sets), size)
    families.set(xlabel="features of 15 trees, depth 15", ylabel="mean test accuracy, %")
    bounds.set(xlabel="features of 5 trees, depth 5")
    nodes.set(xlabel="nodes, with 1 to 20 features", xscale="log")
    for axes in (families, bounds, nodes):
        axes.legend(fontsize=8)
        axes.grid(alpha=0.3)
    return _with_plain_text(figure)


def _with_plain_text(figure: Figure) -> bytes:
    with rc_context({"svg.fonttype": "none"}):  # a fifth of the size
        return as_svg(figure)
