"""The installer on a board, through the user's own ssh, with its keys, its settings and its host-key checks."""

import json
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from ecojet.errors import EcojetError
from ecojet.tools import require_programs
from ecojet_host.deploy.bundle import TOP, installer_program

SSH_FAILED = 255
OPTIONS = ("ControlMaster=auto", "ControlPersist=60", "ConnectTimeout=15", "ServerAliveInterval=5")


class Board:
    def __init__(self, address: str, folder: Path, scratch: str) -> None:
        self.address, self._folder, self._incoming = address, folder, ""
        # One connection serves every step, so a password is asked for once.
        self._ssh = ["ssh", *(f"-o{each}" for each in (*OPTIONS, f"ControlPath={scratch}/ssh"))]

    def _run(self, command: str, doing: str, terminal: bool = False, **streams: Any) -> bytes:
        done = subprocess.run([*self._ssh, "-t" if terminal else "-T", "--", self.address, command], **streams)
        if done.returncode == SSH_FAILED:
            raise EcojetError(f"{self.address}: ssh failed while {doing}; anything that was running there runs on")
        if done.returncode:
            raise EcojetError(f"{self.address}: {doing} failed")
        return done.stdout

    def _installer(self, action: str, *options: str) -> str:
        return shlex.join(
            ["python3", f"{self._incoming}/{TOP}/install", action, "--folder", str(self._folder), *options]
        )

    def connect(self) -> None:
        receive = f'd=$(mktemp -d) && mkdir "$d/{TOP}" && cat > "$d/{TOP}/install" && echo && echo "$d"'
        answer = self._run(
            f"sh -c {shlex.quote(receive)}", "connecting", input=installer_program(), stdout=subprocess.PIPE
        )
        self._incoming = answer.decode(errors="replace").splitlines()[-1]

    def facts(self) -> dict[str, Any]:
        answer = self._run(self._installer("probe"), "looking at the board", input=b"", stdout=subprocess.PIPE)
        return json.loads(answer.splitlines()[-1])

    def send(self, bundle: IO[bytes]) -> None:
        self._run(shlex.join(["tar", "-xmzf", "-", "-C", self._incoming]), "copying", stdin=bundle)

    def install(self, action: str, is_root: bool, user: str | None) -> None:
        """With a terminal, sudo can ask for its password."""
        command = ("" if is_root else "sudo ") + self._installer(action, *(("--user", user) if user else ()))
        terminal = not is_root and sys.stdin.isatty()
        self._run(command, f"the {action}", terminal, stdin=None if terminal else subprocess.DEVNULL)

    def export(self, known: list[str], archive: IO[bytes]) -> None:
        self._run(self._installer("export"), "fetching the photos", input=json.dumps(known).encode(), stdout=archive)

    def close(self) -> None:
        quiet: dict[str, Any] = {"stdin": subprocess.DEVNULL, "capture_output": True}
        if self._incoming.rpartition("/")[2].startswith("tmp."):
            removing = shlex.join(["rm", "-rf", self._incoming])
            subprocess.run([*self._ssh, "-oBatchMode=yes", "--", self.address, removing], **quiet)
        subprocess.run([*self._ssh, "-O", "exit", "--", self.address], **quiet)


@contextmanager
def connected(address: str, folder: Path) -> Iterator[Board]:
    require_programs("reaching a board", {"ssh": "openssh-client"})
    with tempfile.TemporaryDirectory(prefix="ecojet-", dir="/tmp") as scratch:  # a socket's path must be short
        board = Board(address, folder, scratch)
        try:
            board.connect()
            yield board
        finally:
            board.close()
