"""The DVS-ViT paper's table: `python -m ecojet_host.bench.dvs_vit N-CALTECH101`

For each seed it trains the baseline, and from that a model for each threshold. Run it again to go on after a stop.
"""

import argparse
import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from ecojet.cli.output import print_table
from ecojet.events.folders import find_recordings
from ecojet.frames.folders import LabelledFiles
from ecojet_host.events.clips import loaded_clips
from ecojet_host.progress import showing_progress
from ecojet_host.training.settings import Settings
from ecojet_host.vit.recipe import VitSettings
from ecojet_host.vit.trainer import fine_tune, is_right

NO_OBJECT = "BACKGROUND_Google"  # the paper has 100 classes and 8,246 recordings: N-Caltech101 without this folder
PUBLISHED = {
    0.0: ("DVS-ViT", "83.00 ± 0.36", "15.37"),
    0.1: ("DVS-ViT-0.1", "82.72 ± 0.21", "10.36"),
    0.35: ("DVS-ViT-0.35", "81.27 ± 0.53", "7.47"),
    None: ("DVS-ViT-mixed", "82.66 ± 0.34", "7.47"),
}
FIGURE_3 = [round(0.05 * step, 2) for step in range(1, 15)]


def objects_only(files: LabelledFiles) -> LabelledFiles:
    paths = [path for path, label in zip(files.paths, files.labels, strict=True) if label != NO_OBJECT]
    return replace(files, paths=paths, labels=[label for label in files.labels if label != NO_OBJECT])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="one subfolder a class")
    parser.add_argument("-o", "--output", type=Path, default=Path("build/dvs-vit"), help="where the checkpoints go")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--figure-3", action="store_true", help="every threshold from 0.05 to 0.7")
    parser.add_argument("--backbone", help="this and the next two depart from the paper, for a shorter run")
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--batch", type=int)
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.WARNING)
    arguments.output.mkdir(parents=True, exist_ok=True)
    rows: list[tuple[str, ...]] = [
        ("model", "test accuracy, %", "parameters, M", "MACs, G", "the paper's accuracy", "its MACs")
    ]
    with showing_progress(), loaded_clips(objects_only(find_recordings(arguments.folder, "train")), None) as clips:
        for threshold in (0.0, *FIGURE_3, None) if arguments.figure_3 else PUBLISHED:
            vit = VitSettings("paper", arguments.backbone, arguments.epochs, arguments.batch, threshold)
            accuracies = []
            for seed in range(arguments.seeds):
                run = fine_tune(clips, Settings("vit", seed=seed), vit, None, arguments.output / f"seed{seed}")
                accuracies.append(100 * is_right(run.network, run.examples, run.split.test, run.pruning).mean())
            tokens = np.mean([run.pruning.count(each) for each in run.examples.ratios(run.split.test)])
            name, *published = PUBLISHED.get(threshold, (f"DVS-ViT-{threshold}", "", ""))
            accuracy = f"{np.mean(accuracies):.2f} ± {np.std(accuracies):.2f}"
            size = f"{sum(each.numel() for each in run.network.parameters()) / 1e6:.2f}"
            rows.append(
                (name, accuracy, size, f"{run.network.encoder.paper_macs(float(tokens)) / 1e9:.2f}", *published)
            )
    print_table(rows, numbers_from=1)


if __name__ == "__main__":
    main()
