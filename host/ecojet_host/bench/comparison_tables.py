"""The comparison's figures, as the Markdown tables of docs/results.md."""

from collections.abc import Callable, Iterable, Mapping
from statistics import mean
from typing import Any

from ecojet_host.drifts import HARSH, TURNED, UNCHANGED, USUAL

Results = dict[str, dict[str, Any]]
"""By part, and then by set."""

Rows = Mapping[str, Callable[[str], Any]]
"""Each row's name, and its figure for a set."""

(STORED,), (ANY_ANGLE,) = UNCHANGED, TURNED


def tables(results: Results) -> str:
    return "\n\n".join(
        table(results) for table in (_accuracy, _drift, _good_or_bad, _speed, _interfaces, _paper, _overlay)
    )


def _accuracy(results: Results) -> str:
    trained, cnns = results["trained"], results["cnns"]
    peers = list(next(iter(cnns.values())))
    rows: Rows = {
        "**ecojet**": lambda name: trained[name]["pooled"][STORED]["accuracy"],
        **{cnn: _at(cnns, cnn, "all") for cnn in peers},
        "**ecojet**, 20 photos a class": _at(results["harder"], "few", STORED, "accuracy"),
        **{f"{cnn}, 20 photos a class": _at(cnns, cnn, "few") for cnn in peers},
    }
    cost = {"ecojet's training, s": _at(trained, "pooled", "train_s"), "and MB": _at(trained, "pooled", "train_mb")}
    return _markdown(["test accuracy, %", *trained, "mean"], [*_percentages(rows, trained), *_plain(cost, trained)])


def _drift(results: Results) -> str:
    trained, changes = results["trained"], [*USUAL, *HARSH, ANY_ANGLE]
    rows = {change: _at(trained, "pooled", change) for change in changes}
    rows["the same, with `--rotate`"] = _at(results["harder"], "rotate", ANY_ANGLE)

    def cell(figures: dict[str, float]) -> str:
        return f"{100 * figures['accuracy']:.1f}" + f" ({100 * figures['unfamiliar']:.1f})" * (
            figures["unfamiliar"] > 0
        )

    lines = [[row, *(cell(figures(name)) for name in trained)] for row, figures in rows.items()]
    return _markdown(["accuracy (unfamiliar), %", *trained], lines)


def _good_or_bad(results: Results) -> str:
    def line(name: str, figures: dict[str, Any]) -> list[str]:
        stored, drifted = figures[STORED], [figures[change] for change in USUAL]
        counts = (
            f"{stored['bad_passed']} of {stored['bad_parts']}",
            f"{stored['good_rejected']} of {stored['good_parts']}",
        )
        worst = (str(max(each[key] for each in drifted)) for key in ("bad_passed", "good_rejected"))
        return [
            name,
            *counts,
            f"{stored['auroc']:.3f}",
            ", ".join(worst),
            f"{min(each['auroc'] for each in drifted):.3f}",
        ]

    lines = [
        line(name + ", good photos only" * (run != "pooled"), figures)
        for name, runs in results["trained"].items()
        for run, figures in runs.items()
        if "auroc" in figures[STORED]
    ]
    return _markdown(
        ["model", "bad parts passed", "good parts rejected", "AUROC", "those counts at the worst drift", "AUROC there"],
        lines,
    )


def _speed(results: Results) -> str:
    speed = results["speed"]
    ours, *peers = next(iter(speed.values()))
    lines = [[f"**{ours}**", *(f"{each[ours]:.1f}" for each in speed.values())]]
    lines += [
        [
            peer,
            *(
                f"{each[peer]:,.0f} ({each[peer] / each[ours]:,.{int(each[peer] < 10 * each[ours])}f}×)"
                for each in speed.values()
            ),
        ]
        for peer in peers
    ]
    return _markdown(["µs a frame (ratio)", *speed], lines)


def _interfaces(results: Results) -> str:
    interfaces = results["interfaces"]
    rows = {row: _at(interfaces, row) for row in next(iter(interfaces.values()))}
    return _markdown(["µs a photo", *interfaces], _plain(rows, interfaces))


def _paper(results: Results) -> str:
    paper = results["paper"]
    families = {"original ECO": "original", "jets": "jets", "jets, read through pools": "pooled_jets"}
    accuracies = {f"{row}, %": _at(paper, key, -1) for row, key in families.items()}
    times = {
        "original's transforms": "original_us",
        "jets in OpenCV": "opencv_jets_us",
        "ecojet, with forests": "classify_us",
    }
    speeds = _plain({f"{row}, µs": _at(paper, key) for row, key in times.items()}, paper)
    return _markdown(["30 features", *paper, "mean"], [*_percentages(accuracies, paper), *speeds])


def _overlay(results: Results) -> str:
    def line(name: str, each: dict[str, Any]) -> list[str]:
        counts = (f"{each[key]:,g}" for key in ("frames_a_second", "clocks_per_frame", "luts", "brams", "dsps"))
        return [name, f"{each['accuracy']:.2%}", *counts, f"{each['logic_delay_ns']:.2f} ns"]

    lines = [line(*each) for each in results["overlay"].items()]
    return _markdown(["set", "accuracy", "frames/s", "clocks", "LUTs", "block RAMs", "DSPs", "logic delay"], lines)


def _at(by_set: Mapping[str, Any], *path: str | int) -> Callable[[str], Any]:
    def figure(name: str) -> Any:
        found = by_set[name]
        for key in path:
            found = found[key]
        return found

    return figure


def _percentages(rows: Rows, names: Iterable[str]) -> list[list[str]]:
    shares = {row: list(map(figure, names)) for row, figure in rows.items()}
    return [[row, *(f"{100 * each:.1f}" for each in (*values, mean(values)))] for row, values in shares.items()]


def _plain(rows: Rows, names: Iterable[str]) -> list[list[str]]:
    return [[row, *(f"{figure(name):,.0f}" for name in names)] for row, figure in rows.items()]


def _markdown(head: list[str], lines: list[list[str]]) -> str:
    head_line, *others = ("| " + " | ".join(line + [""] * (len(head) - len(line))) + " |" for line in (head, *lines))
    return "\n".join([head_line, "|---" * len(head) + "|", *others])
