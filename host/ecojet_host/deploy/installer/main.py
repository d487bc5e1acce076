"""The installer's commands. With none named, it installs the bundle that it lies in."""

import argparse
import getpass
import json
import os
import pwd
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable
from pathlib import Path

from ecojet.errors import EcojetError
from ecojet.files import write_atomically
from ecojet.machine import MACHINE
from ecojet_host.deploy.installer.manifest import PYTHON, STATION, Manifest, image_lacks
from ecojet_host.deploy.installer.options import DEFAULT_FOLDER, folder_option, user_option
from ecojet_host.deploy.installer.service import Service, prove
from ecojet_host.deploy.installer.store import Store

PYNQ_PYTHON = Path("/usr/local/share/pynq-venv/bin/python3")
ON_THE_PATH = Path("/usr/local/bin/ecojet")
SERVICE_USER = "ecojet"
SHORTCUT = '#!/bin/sh\n# From an ecojet bundle.\nexec {folder}/running/bin/ecojet "$@"\n'


def main() -> None:
    if PYNQ_PYTHON.exists() and Path(sys.prefix) != PYNQ_PYTHON.parents[1]:
        os.execv(PYNQ_PYTHON, [str(PYNQ_PYTHON), *sys.argv])
    parser = argparse.ArgumentParser(description="Install this ecojet bundle. It needs no network.")
    parser.add_argument("action", nargs="?", choices=ACTIONS, default="install", metavar="install|rollback")
    parser.add_argument("--folder", type=folder_option, default=DEFAULT_FOLDER, help="default %(default)s")
    parser.add_argument("--user", type=user_option, help="who runs the station; default: you, unless you are root")
    arguments = parser.parse_args()
    os.umask(0o022)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # a lost connection must not stop a switch halfway
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    user = arguments.user or os.environ.get("SUDO_USER") or getpass.getuser()
    try:
        ACTIONS[arguments.action](Store(arguments.folder), user if user != "root" or arguments.user else SERVICE_USER)
    except PermissionError as error:
        sys.exit(f"ecojet: {error}; run this with sudo, or name a --folder of your own")
    except (EcojetError, OSError) as error:
        sys.exit(f"ecojet: {error}")
    except KeyboardInterrupt:
        sys.exit("ecojet: interrupted")


def _probe(store: Store, _: str) -> None:
    facts = {"machine": MACHINE, "python": PYTHON, "lacks": image_lacks(), "parts": store.whole_parts()}
    current = store.release("current")
    manifest = Manifest.read(current).as_json().decode() if current else None
    print(json.dumps({**facts, "is_root": not os.geteuid(), "manifest": manifest}))


def _install(store: Store, user: str) -> None:
    installer = Path(sys.argv[0]).absolute()
    manifest = Manifest.read(installer.parent)
    if manifest.machine != MACHINE:
        raise EcojetError(f"this bundle is for {manifest.machine}, but this machine is {MACHINE}")
    os.nice(10)  # a line may be running
    with store.locked():
        try:
            release = store.staged(installer.parent, manifest)
            _put_to_work(store, release, user, installer)
        finally:
            store.prune()


def _rollback(store: Store, user: str) -> None:
    if not (earlier := store.release("previous")) or earlier == store.release("current"):
        raise EcojetError(f"{store.folder} has no earlier version")
    with store.locked():
        for name, part in Manifest.read(earlier).parts.items():
            if flaw := part.flaw(earlier / name):
                raise EcojetError(f"the earlier version's {name}/{flaw} is damaged; deploy that version again")
        _put_to_work(store, earlier, user, Path(sys.argv[0]))


def _put_to_work(store: Store, release: Path, user: str, installer: Path) -> None:
    manifest, current = Manifest.read(release), store.release("current")
    if current and Manifest.read(current).runs_a_line and not manifest.runs_a_line:
        raise EcojetError("this version has no model or no station file, and would stop the line that is installed")
    if manifest.runs_a_line and not shutil.which("systemctl"):
        raise EcojetError("this machine has no systemd to run the station; bundle the model alone")
    prove(release)
    write_atomically(store.folder / "install", installer.read_bytes())
    service = Service(store, user)
    if STATION in manifest.parts:
        _ensure_user(user)
        if not os.path.lexists(station := store.data / "station.toml"):
            station.symlink_to(f"../running/{STATION}/station.toml")
        service.hand_over(release)
    if manifest.runs_a_line:
        service.switch_to(release)
    else:
        store.point("running", release)
        store.commit()
    command = _command(store)
    if STATION in manifest.parts and not manifest.runs_a_line:
        print(f"there is no model yet; on the board: cd {store.data} && {command} capture --label good")
    print(f"installed in {store.folder}; `{command} doctor` checks the rest")


def _ensure_user(user: str) -> None:
    try:
        pwd.getpwnam(user)
    except KeyError:
        adding = ["useradd", "--system", "--no-create-home", "--shell", "/usr/sbin/nologin", user]
        if user != SERVICE_USER or subprocess.run(adding).returncode:
            raise EcojetError(f"there is no user {user}; name one with --user") from None


def _command(store: Store) -> str:
    shortcut = SHORTCUT.format(folder=store.folder).encode()
    if (
        str(store.folder) == DEFAULT_FOLDER
        and not os.path.lexists(ON_THE_PATH)
        and os.access(ON_THE_PATH.parent, os.W_OK)
    ):
        write_atomically(ON_THE_PATH, shortcut)
        ON_THE_PATH.chmod(0o755)
    on_the_path = ON_THE_PATH.is_file() and ON_THE_PATH.read_bytes() == shortcut
    return ON_THE_PATH.name if on_the_path else f"{store.folder}/running/bin/ecojet"


def _export(store: Store, _: str) -> None:
    """A tar of the captured photos and the corrections, less the names that come on standard input."""
    if not store.release("running"):
        raise EcojetError(f"ecojet is not installed in {store.folder}; run `ecojet deploy` first")
    known = set(json.load(sys.stdin))
    with tempfile.TemporaryDirectory() as corrections, tarfile.open(fileobj=sys.stdout.buffer, mode="w|") as archive:
        records: list[str | Path] = [
            store.folder / "running/bin/ecojet",
            "records",
            store.data / "station.toml",
            "--corrections",
            corrections,
        ]
        has_run = (current := store.release("current")) and Manifest.read(current).runs_a_line
        if has_run and subprocess.run(records, stdout=subprocess.DEVNULL).returncode:
            raise EcojetError("the corrections could not be read")
        for kind, folder in (("captured", store.data / "captured"), ("corrected", Path(corrections))):
            for path in sorted(folder.glob("*/[!.]*")):
                if path.is_file() and (name := str(path.relative_to(folder))) not in known:
                    archive.add(path.resolve(), f"{kind}/{name}")


ACTIONS: dict[str, Callable[[Store, str], None]] = {
    "install": _install,
    "rollback": _rollback,
    "probe": _probe,
    "export": _export,
    "before-start": lambda store, user: Service(store, user).before_start(),
    "after-start": lambda store, user: Service(store, user).after_start(),
}
