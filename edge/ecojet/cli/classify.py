"""`ecojet classify`: a verdict for each file."""

import argparse
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ecojet.classifier import Model, load
from ecojet.cli.output import add_backend_option, add_json_option, printable
from ecojet.errors import FrameError
from ecojet.frames.folders import find_photos
from ecojet.model.verdict import Verdict


def add_command(commands: Any) -> None:
    parser = commands.add_parser("classify", help="give a verdict for each photo")
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("files", metavar="FILE", nargs="+", help="a photo, or a folder of them")
    add_json_option(parser)
    add_backend_option(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    model = load(arguments.model, arguments.backend)
    files, failed = list(_expanded(arguments.files)), False
    for file, result in zip(files, model.classify_files(files), strict=True):
        if isinstance(result, FrameError):
            failed = True
            if arguments.json:
                print(json.dumps({"file": file, "error": str(result)}))
            else:
                print(printable(f"ecojet: {result}"), file=sys.stderr)
        elif arguments.json:
            print(json.dumps({"file": file, **result._asdict(), "backend": model.backend}))
        else:
            print(printable(f"{file}: {in_words(model, result)}"))
    return int(failed)


def in_words(model: Model, verdict: Verdict) -> str:
    if not verdict.familiar:
        return f"unfamiliar (nearest to {verdict.label}), REJECT"
    text = f"{verdict.label} ({verdict.confidence:.1%})"
    good = model.definition.decision.good
    if not good:
        return text
    if verdict.passes:
        return f"{text}, pass"
    return f"{text}, REJECT" + (" (short of the pass margin)" if verdict.label in good else "")


def _expanded(names: list[str]) -> Iterator[str]:
    for name in names:
        photos = find_photos(Path(name)) if os.path.isdir(name) else []
        # A folder with no photos stays in the list, to get its own line of error.
        yield from map(str, photos) if photos else [name]
