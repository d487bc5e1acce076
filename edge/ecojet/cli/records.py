"""`ecojet records`: a shift's sums, and exports."""

import argparse
import io
import json
import math
import re
import time
from datetime import datetime, timedelta
from pathlib import Path

from ecojet.cli.line import tally_lines
from ecojet.cli.output import print_table
from ecojet.errors import StationError
from ecojet.files import check_writable, writing_atomically
from ecojet.office.database import reading
from ecojet.office.reports import export_corrections, local_time, summary, write_csv
from ecojet.station.config import read_config

SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


def run(arguments: argparse.Namespace) -> None:
    named = Path(arguments.station).absolute()
    path = named if named.suffix == ".sqlite" else read_config(arguments.station).records_path
    since = 0.0 if arguments.since == "all" else moment(arguments.since)
    until = moment(arguments.until, after=since) if arguments.until else math.inf
    if until <= since:
        raise StationError(f"--until, {local_time(until)}, is not after --since, {local_time(since)}")
    if arguments.csv:
        check_writable(arguments.csv, sparing=[named, path])
    with reading(path) as database:
        facts = summary(database, since, until)
        if arguments.csv:
            with writing_atomically(arguments.csv) as file:
                text = io.TextIOWrapper(file, "utf-8", newline="")
                write_csv(database, since, until, text)
                text.detach()
        if arguments.corrections:
            facts["corrections"] = export_corrections(database, Path(arguments.corrections))
    period = {"since": local_time(since) if since else None, "until": local_time(until) if arguments.until else None}
    if arguments.json:
        print(json.dumps(facts | period))
        return
    notes = {
        "classes": ", ".join(f"{label} {count}" for label, count in facts["labels"].items()),
        "in shadow": facts["in_shadow"] and f"{facts['in_shadow']}, none of which was ejected",
        "frame to verdict": facts["latency_p99_us"] and f"99% within {facts['latency_p99_us'] / 1000:.2f} ms",
        "dropped by the cap": facts["dropped_by_cap"] and f"{facts['dropped_by_cap']} of the oldest parts",
        "wrote": arguments.csv,
        "corrections": arguments.corrections and f"{facts['corrections']} in {arguments.corrections}",
    }
    print_table(
        [
            *(each for each in period.items() if each[1]),
            *tally_lines(facts),
            *(each for each in notes.items() if each[1]),
        ]
    )


def moment(text: str, after: float | None = None) -> float:
    """A time of day is its latest occurrence, or else the first one after `after`."""
    try:
        if ago := re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([smhd])", text.strip().lower()):
            return max(time.time() - float(ago[1]) * SECONDS_IN[ago[2]], 0)
        if clock := re.fullmatch(r"(\d\d?):(\d\d)", text.strip()):
            anchor = datetime.fromtimestamp(after) if after else datetime.now()
            found = anchor.replace(hour=int(clock[1]), minute=int(clock[2]), second=0, microsecond=0)
            return (found + timedelta(days=(found <= anchor) - (not after))).timestamp()
        return datetime.fromisoformat(text.strip().replace("Z", "+00:00")).timestamp()
    except (ValueError, OverflowError) as error:
        raise StationError(
            f"{text!r} is no time that ecojet reads; write 8h, 06:00, 2027-01-04 or 2027-01-04T06:00"
        ) from error
