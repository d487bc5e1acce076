"""Parses the command line, and is the one place where an expected failure becomes a message."""

import argparse
import io
import logging
import os
import sys
from collections.abc import Sequence

from ecojet import __version__
from ecojet.cli import classify, convert, evaluate, info, line_options, overlay
from ecojet.cli.output import printable
from ecojet.errors import EcojetError
from ecojet.plugins import load_group

INTERRUPTED = 130


class _Notes(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(f"{'warning' if record.levelno >= logging.WARNING else 'note'}: {record.getMessage()}")


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a name in any script, on a terminal in any encoding
            stream.reconfigure(errors="backslashreplace")
    notes = logging.StreamHandler()
    notes.setFormatter(_Notes())
    logging.basicConfig(handlers=[notes])
    for package in ("ecojet", "ecojet_host", "ecojet_overlays"):
        logging.getLogger(package).setLevel(logging.INFO)

    try:
        arguments = _parse(sys.argv[1:] if argv is None else argv)
        status = arguments.run(arguments)
        sys.stdout.flush()
    except EcojetError as error:
        print("\n".join(map(printable, f"ecojet: {error}".split("\n"))), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("\necojet: interrupted", file=sys.stderr)
        return INTERRUPTED
    except OSError as error:
        # Standard output may be what failed, and Python would flush it again on the way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            print(printable(f"ecojet: {error}"), file=sys.stderr)
        return 1
    return status or 0


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="ecojet", description="From photos or events to verdicts in microseconds.")
    parser.add_argument("--version", action="version", version=f"ecojet {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in (classify, evaluate, info, convert, overlay):
        module.add_command(commands)
    line_options.add_commands(commands)
    # The device's own commands never pay for finding or importing the host's.
    if not argv or argv[0] not in commands.choices:
        for add_commands in load_group("ecojet.commands"):
            add_commands(commands)
    return parser.parse_args(argv or ["--help"])
