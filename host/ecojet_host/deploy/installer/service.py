"""The systemd service, and moving it from one release to another.

A new release is started once, on trial, and becomes `current` only when its station says that it is ready. systemd
runs both ends of that, so whenever the installer or the power is cut, the next start is of a release that has worked.
"""

import grp
import os
import pwd
import subprocess
import sys
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from ecojet.errors import EcojetError
from ecojet.files import write_atomically
from ecojet.service import MODEL_REFUSED, UNIT, model_in, station_status
from ecojet_host.deploy.installer.manifest import OVERLAY, STATION, Manifest
from ecojet_host.deploy.installer.store import BusyError, Store

DEVICE_GROUPS = ("dialout", "video", "plugdev")
LOADED_BY_HAND = Path("/var/lib/ecojet/overlay/current.bit")
SWAP_S, POLL_S = 120, 0.2
TEMPLATE = """\
[Unit]
Description=ecojet inspection station
# PYNQ's boot script loads an overlay of its own, which would replace ours.
After=network.target bootpy.service
StartLimitIntervalSec=0

[Service]
Type=notify
User={user}
SupplementaryGroups={groups}
WorkingDirectory={folder}/data
ExecStartPre=+{python} {folder}/install before-start --folder {folder} --user {owner}
ExecStart={folder}/running/bin/ecojet run {folder}/data/station.toml
ExecStartPost=+{python} {folder}/install after-start --folder {folder} --user {owner}
UMask=0022
Restart=on-failure
RestartSec=2
WatchdogSec=20
TimeoutStartSec=300
# The station stops its own processes, once they have written the last records.
KillMode=mixed
# For Modbus on port 502.
AmbientCapabilities=CAP_NET_BIND_SERVICE
NoNewPrivileges=yes
ProtectSystem=full

[Install]
WantedBy=multi-user.target
"""


def prove(release: Path, *options: str) -> None:
    """Replays the reference frames with the release's own code."""
    if subprocess.run(
        [release / "bin/ecojet", "verify", release, *options], cwd=release.parents[1] / "data"
    ).returncode:
        raise EcojetError("the new version failed its checks on the board")


def uses_fpga(manifest: Manifest) -> bool:
    return manifest.wants_fpga and bool(find_spec("pynq")) and (OVERLAY in manifest.parts or LOADED_BY_HAND.exists())


class Service:
    def __init__(self, store: Store, owner: str) -> None:
        """`owner` has the data, and runs the station unless the FPGA needs root."""
        self._store, self._owner, self._unit = store, owner, store.folder / UNIT

    def switch_to(self, release: Path) -> None:
        store, manifest = self._store, Manifest.read(release)
        running, unit = store.release("running"), self._unit_text(manifest)
        unchanged = self._unit.exists() and self._unit.read_text() == unit
        if running and unchanged and manifest.differs_only_in_models(Manifest.read(running)) and station_status():
            self._swap_models(running, release, manifest)
        else:
            self._restart(release, unit)
        print(f"the station is {station_status(ended_too=True)}")

    def _unit_text(self, manifest: Manifest) -> str:
        groups = " ".join(each.gr_name for each in grp.getgrall() if each.gr_name in DEVICE_GROUPS)
        user, folder = "root" if uses_fpga(manifest) else self._owner, self._store.folder
        return TEMPLATE.format(user=user, owner=self._owner, groups=groups, folder=folder, python=sys.executable)

    def _swap_models(self, earlier: Path, release: Path, manifest: Manifest) -> None:
        """The station sees its model file change, and takes the new one between two parts."""
        deadline, status = time.monotonic() + SWAP_S, ""
        try:
            self._store.point("running", release)
            while not any(each.startswith(model_in(status) or "none") for each in manifest.checksums):
                if MODEL_REFUSED in status or time.monotonic() > deadline:
                    raise EcojetError(f"the station did not take the new model, and is {status or 'stopped'}")
                time.sleep(POLL_S)
                status = station_status() or ""
        except BaseException:
            self._store.point("running", earlier)
            raise
        self._store.commit()
        print("the line did not stop")

    def _restart(self, release: Path, unit: str) -> None:
        store, earlier_unit = self._store, self._unit.read_text() if self._unit.exists() else unit
        self._load(unit)
        store.point("trial", release)
        if _systemctl("restart", UNIT) and store.release("current") == release:
            return
        store.point("trial", None)
        with suppress(OSError):
            subprocess.run(["journalctl", "--unit", UNIT, "--lines", "15", "--output", "cat", "--no-pager"])
        earlier = store.release("current")
        if earlier and Manifest.read(earlier).runs_a_line:
            self._load(earlier_unit)
            outcome = "the earlier one runs again" if _systemctl("restart", UNIT) else "neither did the earlier one"
        else:
            _systemctl("disable", "--now", UNIT)
            store.point("running", earlier)
            outcome = "the service is off"
        raise EcojetError(f"the new version did not start, and {outcome}")

    def _load(self, unit: str) -> None:
        write_atomically(self._unit, unit.encode())
        if not (_systemctl("enable", "--quiet", str(self._unit)) and _systemctl("daemon-reload")):
            raise EcojetError("systemd did not take the service")

    def before_start(self) -> None:
        store, trial = self._store, self._store.release("trial")
        store.point("trial", None)
        with suppress(BusyError), store.locked():
            trial = None  # its installer was cut off
        if not (release := trial or store.release("current")):
            raise EcojetError("no version is installed")
        store.point("running", release)
        self.hand_over(release)
        if trial and uses_fpga(Manifest.read(trial)):  # only now has the earlier station let go of it
            prove(trial, "--fpga")

    def after_start(self) -> None:
        self._store.commit()
        self.hand_over(self._store.folder / "running")

    def hand_over(self, release: Path) -> None:
        """A station that ran as root leaves files that the owner must be able to use."""
        if os.geteuid():
            return
        owner, data = pwd.getpwnam(self._owner), self._store.data
        secrets = [(release / STATION).resolve()] if (release / STATION).exists() else []
        for path in (data, *data.iterdir(), *secrets):
            with suppress(FileNotFoundError):
                os.chown(path, owner.pw_uid, owner.pw_gid, follow_symlinks=False)


def _systemctl(*arguments: str) -> bool:
    return not subprocess.run(["systemctl", *arguments]).returncode
