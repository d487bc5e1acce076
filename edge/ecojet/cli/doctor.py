"""`ecojet doctor`."""

import argparse
import json
import logging
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from ecojet import __version__
from ecojet.cli.line_options import STATION_FILE
from ecojet.cli.output import printable
from ecojet.doctor import Finding, machine
from ecojet.doctor.line import Line
from ecojet.errors import EcojetError
from ecojet.station.config import RecordsConfig, StationConfig, read_config

LINE_CHECKS = ("model", "kernel", "event runtime", "camera", "controller", "station")
FPGA_CHECKS = ("pynq", "overlay", "clock", "memory for DMA")


def run(arguments: argparse.Namespace) -> int:
    quiet_below = logging.root.manager.disable
    logging.disable()  # each warning is a finding
    try:
        findings = dict(_findings(arguments.station))
    finally:
        logging.disable(quiet_below)
    if arguments.json:
        checks = [{"name": name, "ok": not each.fix, **each._asdict()} for name, each in findings.items()]
        print(json.dumps({"version": __version__, "ok": all(each["ok"] for each in checks), "checks": checks}))
    for name, (detail, fix) in () if arguments.json else findings.items():
        print(printable(f"{'FIX ' if fix else 'fine'}  {name:15} {detail}"))
        if fix:
            print(printable(f"{'':22}-> {fix}"))
    return int(any(each.fix for each in findings.values()))


def _findings(named: str | None) -> Iterator[tuple[str, Finding]]:
    yield "board", machine.board()
    yield "date", machine.date()
    yield from _checked(machine.Fpga(), FPGA_CHECKS)
    usual = (STATION_FILE, os.environ.get("ECOJET_STATION", STATION_FILE))
    path = named or next(filter(os.path.exists, usual), None)
    try:
        config = read_config(path) if path else None
    except EcojetError as error:
        config = None
        yield "station file", Finding(str(error), "mend it; docs/station.md lists its keys")
    if config:
        yield from ((name, _without_secrets(each, config)) for name, each in _checked(Line(config), LINE_CHECKS))
    else:
        yield from ((name, Finding("not checked, for want of a station file")) for name in LINE_CHECKS)
    records = config.records if config else RecordsConfig(Path.cwd() / "station.sqlite")
    yield "disk", machine.disk(records.path or Path(), records.max_mb * 10**6)


def _checked(subject: object, names: tuple[str, ...]) -> Iterator[tuple[str, Finding]]:
    for name in names:
        check: Callable[[], Finding] = getattr(subject, name.lower().replace(" ", "_"))
        yield name, check()


def _without_secrets(finding: Finding, config: StationConfig) -> Finding:
    """A camera's own code, for one, may put anything in its errors."""
    detail = finding.detail
    for secret in filter(None, (config.page.token, config.mqtt.password if config.mqtt else None)):
        detail = detail.replace(secret, "***")
    return finding._replace(detail=detail)
