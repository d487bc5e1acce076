"""What the commands share: their common options, and text for a terminal."""

import argparse
from collections.abc import Iterable, Sequence
from typing import Any

from ecojet.backends.choose import NAMES


def add_json_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON alone; notes go to standard error")


def add_backend_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--backend", choices=NAMES, default="auto", help="auto takes the fastest that works here")


def add_pruning_options(parser: Any, default: str = "the model's") -> None:
    meaning = "a ViT keeps the patches with more than this share of entries active"
    parser.add_argument("--threshold", metavar="RATIO", type=float, help=f"{meaning}; default: {default}")
    parser.add_argument("--max-tokens", metavar="N", type=int, help="and at most so many, which bounds its latency")


def printable(text: str) -> str:
    """A file's name can hold anything, and must not start a new line or steer the terminal."""
    if text.isprintable():
        return text
    return "".join(repr(char)[1:-1] if char < " " or "\x7f" <= char <= "\x9f" else char for char in text)


def print_table(rows: Iterable[Sequence[object]], numbers_from: int | None = None) -> None:
    """Columns from `numbers_from` on are aligned to the right."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    left = len(widths) if numbers_from is None else numbers_from
    for row in cells:
        aligned = [(str.ljust if index < left else str.rjust)(cell, widths[index]) for index, cell in enumerate(row)]
        print("  ".join(aligned).rstrip())
