"""`ecojet classify`: a verdict for each file."""

import argparse
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ecojet.cli.output import add_backend_option, add_json_option, add_pruning_options, printable
from ecojet.errors import FrameError
from ecojet.event_classifier import EventModel
from ecojet.events.folders import RECORDINGS
from ecojet.events.windows import window_name
from ecojet.frames.folders import PHOTOS, Kind, find_files
from ecojet.loading import AnyModel, load
from ecojet.model.verdict import Verdict


def add_command(commands: Any) -> None:
    parser = commands.add_parser("classify", help="give a verdict for each photo, or each window of a recording")
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("files", metavar="FILE", nargs="+", help="a photo or recording, or a folder of them")
    add_json_option(parser)
    add_backend_option(parser)
    add_pruning_options(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    model = load(arguments.model, arguments.backend, threshold=arguments.threshold, max_tokens=arguments.max_tokens)
    failed = False
    for file, span, result in _results(model, arguments.files):
        if isinstance(result, FrameError):
            failed = True
            if arguments.json:
                print(json.dumps({"file": file, "error": str(result)}))
            else:
                print(printable(f"ecojet: {result}"), file=sys.stderr)
        elif arguments.json:
            times = {"start_us": span[0], "end_us": span[1]} if span else {}
            print(json.dumps({"file": file, **times, **result._asdict(), "backend": model.backend}))
        else:
            print(printable(f"{window_name(file, span[0]) if span else file}: {in_words(model, result)}"))
    return int(failed)


def _results(model: AnyModel, names: list[str]) -> Iterator[tuple[str, tuple[int, int] | None, Verdict | FrameError]]:
    if not isinstance(model, EventModel):
        files = list(_expanded(names, PHOTOS))
        yield from ((file, None, result) for file, result in zip(files, model.classify_files(files), strict=True))
        return
    for file in list(_expanded(names, RECORDINGS)):
        try:
            yield from ((file, *each) for each in model.classify_recording(file))
        except FrameError as error:
            yield file, None, error


def in_words(model: AnyModel, verdict: Verdict) -> str:
    if not verdict.familiar:
        return f"unfamiliar (nearest to {verdict.label}), REJECT"
    text = f"{verdict.label} ({verdict.confidence:.1%})"
    good = model.definition.decision.good
    if not good:
        return text
    if verdict.passes:
        return f"{text}, pass"
    return f"{text}, REJECT" + (" (short of the pass margin)" if verdict.label in good else "")


def _expanded(names: list[str], kind: Kind) -> Iterator[str]:
    for name in names:
        files = find_files(Path(name), kind) if os.path.isdir(name) else []
        # A folder with none stays in the list, to get its own line of error.
        yield from map(str, files) if files else [name]
