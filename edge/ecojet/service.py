"""What a station tells systemd, and reading that back. The installer carries this file too."""

import os
import re
import socket
import subprocess
import time
from contextlib import suppress

UNIT = "ecojet.service"
MODEL_REFUSED = "A new model was refused"


def _notify(*assignments: str) -> None:
    """As sd_notify does, and never waiting. Outside a service it does nothing."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link:
            message = "\n".join(assignments).encode(errors="backslashreplace")
            link.sendto(message, socket.MSG_DONTWAIT, re.sub("^@", "\0", address))


class Supervisor:
    """systemd, as the station sees it. It restarts a station that stops saying that it is well."""

    def __init__(self) -> None:
        self._status, self._due = "", 0.0

    def report(self, status: str, well: bool) -> None:
        if status != self._status or time.monotonic() > self._due:
            self._status, self._due = status, time.monotonic() + 1
            _notify(f"STATUS={status}", "READY=1", *["WATCHDOG=1"] * well)

    def allow_closing(self) -> None:
        """The last records may take longer than the watchdog would wait."""
        _notify("WATCHDOG_USEC=60000000")


def status_line(state: str, checksum: str | None, backend: str | None, problems: list[str]) -> str:
    text = " ".join([f"{state}, with model {checksum!s:.12} on {backend}.", *problems])
    return " ".join(text.split())[:1000]


def model_in(status: str) -> str | None:
    """The start of its checksum."""
    found = re.search(r"with model ([0-9a-f]{12}) on", status)
    return found[1] if found else None


def station_status(ended_too: bool = False) -> str | None:
    """The status line of this machine's service, while that runs."""
    try:
        command = ["systemctl", "show", "--property=ActiveState,StatusText", UNIT]
        lines = subprocess.run(command, capture_output=True, errors="replace").stdout.splitlines()
    except FileNotFoundError:
        return None
    found = dict(line.split("=", 1) for line in lines if "=" in line)
    if found.get("ActiveState") == "active":
        return found["StatusText"]
    return found.get("StatusText") or "stopped." if ended_too else None
