"""`ecojet pull`: a board's captured photos and corrected rejects, into a training folder."""

import argparse
import re
import tarfile
import tempfile
from collections import Counter
from pathlib import Path
from typing import IO

from ecojet.cli.output import print_table
from ecojet.errors import EcojetError
from ecojet.files import write_atomically
from ecojet.office.pictures import folder_name
from ecojet.office.reports import remove_earlier_labels
from ecojet_host.deploy.remote import connected

MAX_FILE_BYTES = 2**30


def pull(arguments: argparse.Namespace) -> None:
    folder = Path(arguments.output)
    folder.mkdir(parents=True, exist_ok=True)
    with connected(arguments.board, arguments.folder) as board, tempfile.TemporaryFile(dir=folder) as archive:
        board.export([str(path.relative_to(folder)) for path in folder.glob("*/*")], archive)
        archive.seek(0)
        counts = unpack(archive, folder)
    print_table([("class", "new, captured", "corrected"), *_rows(counts)], numbers_from=1)


def unpack(stream: IO[bytes], folder: Path) -> Counter[tuple[str, str]]:
    """A board writes nothing but new files in class folders, whatever it sends."""
    counts: Counter[tuple[str, str]] = Counter()
    try:
        with tarfile.open(fileobj=stream, mode="r:") as archive:
            for entry in archive:
                named = re.fullmatch(r"(captured|corrected)/([^/]+)/([^/.][^/]*)", entry.name)
                if not (named and entry.isfile() and entry.size <= MAX_FILE_BYTES):
                    raise EcojetError(f"the board sent {entry.name!r:.80}, which is no photo in a class's folder")
                path, content = folder / folder_name(named[2]) / named[3], archive.extractfile(entry)
                if content and not path.exists():
                    path.parent.mkdir(exist_ok=True)
                    write_atomically(path, content.read())
                    counts[named[2], named[1]] += 1
                    if named[1] == "corrected":
                        remove_earlier_labels(path)
    except tarfile.TarError as error:
        raise EcojetError("the board's answer was cut short, or its login script prints something") from error
    return counts


def _rows(counts: Counter[tuple[str, str]]) -> list[tuple[str, int, int]]:
    labels = sorted({label for label, _ in counts})
    return [(label, counts[label, "captured"], counts[label, "corrected"]) for label in labels]
