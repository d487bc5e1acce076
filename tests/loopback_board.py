"""A board on loopback: a real sshd, and a real systemd that is confined to a control group of its own."""

import os
import shlex
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from line_helpers import eventually, free_port

# With no controllers, these only keep track of processes. A systemd takes over every process in the group it starts in.
HIERARCHIES = [
    folder
    for folder in map(Path, ("/sys/fs/cgroup", "/sys/fs/cgroup/unified", "/sys/fs/cgroup/systemd"))
    if (folder / "cgroup.procs").exists()
]
CAN_RUN = bool(HIERARCHIES) and all(os.access(each, os.W_OK) for each in HIERARCHIES) and os.geteuid() == 0
USER = "daemon"
"""Every Debian has it, so the test adds no user."""
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"


class LoopbackBoard:
    address = "root@board"

    def __init__(self):
        self.home = home = Path(tempfile.mkdtemp(prefix="ecojet-board-"))
        home.chmod(0o755)
        self.folder, self._groups = home / "ecojet", [each / home.name for each in HIERARCHIES]
        self._environment = {"XDG_RUNTIME_DIR": f"{home}/run", "XDG_CONFIG_HOME": f"{home}/config", "HOME": str(home)}
        for name in ("bin", "client", "tmp", "config/systemd/user"):
            (home / name).mkdir(parents=True)
        (home / "config/systemd/user/multi-user.target").write_text("[Unit]\nRequires=basic.target\n")
        settings = " ".join(f"{name}={value}" for name, value in self._environment.items())
        self._script("bin/systemctl", f'{settings} exec /usr/bin/systemctl --user "$@"')
        self._script("bin/journalctl", "")
        self._script("client/ssh", f'exec {shutil.which("ssh")} -F {home}/ssh_config "$@"')
        for key in ("host_key", "user_key"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", home / key], check=True)
        self._port = free_port()
        (home / "known_hosts").write_text(f"[127.0.0.1]:{self._port} {(home / 'host_key.pub').read_text()}")
        (home / "ssh_config").write_text(
            f"Host *\nHostName 127.0.0.1\nPort {self._port}\nIdentityFile {home}/user_key\nBatchMode yes\n"
            f"UserKnownHostsFile {home}/known_hosts\nStrictHostKeyChecking yes\n"
        )
        (home / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{self._port}\nHostKey {home}/host_key\nAuthorizedKeysFile {home}/user_key.pub\n"
            f"StrictModes no\nUsePAM no\nPasswordAuthentication no\nPidFile {home}/run/sshd.pid\n"
            f"ForceCommand {home}/bin/session\n"
        )
        self._script(
            "bin/session", f'PATH={home}/bin:{SYSTEM_PATH} TMPDIR={home}/tmp exec sh -c "$SSH_ORIGINAL_COMMAND"'
        )
        self.host_environment = {"PATH": f"{home}/client:{os.environ['PATH']}"}
        self.boot()

    def _script(self, name, line):
        (self.home / name).write_text(f"#!/bin/sh\n{line}\n")
        (self.home / name).chmod(0o755)

    def boot(self):
        shutil.rmtree(self.home / "run", ignore_errors=True)
        (self.home / "run").mkdir()
        for group in self._groups:
            group.mkdir()
        joining = "; ".join(f"echo $$ > {group}/cgroup.procs" for group in self._groups)
        # /run is private, so that the machine's own does not look as if it had booted with systemd.
        inside = (
            "mount -t tmpfs tmpfs /run && mkdir -p /run/systemd/system /run/sshd && "
            f"/usr/sbin/sshd -f {self.home}/sshd_config && umask 0 && "
            "exec /lib/systemd/systemd --user --unit=multi-user.target"
        )
        # The umask lets other users reach its socket, as they can the system's.
        command = f"set -e; {joining}; exec unshare --mount sh -c {shlex.quote(inside)}"
        self._systemd = subprocess.Popen(["sh", "-c", command], env={**self._environment, "PATH": SYSTEM_PATH})
        eventually(lambda: (self.home / "run/sshd.pid").exists() and self.service("LoadState"))

    def processes(self):
        found = {}
        for folder, _, _ in os.walk(self._groups[-1]):  # unlike rglob, it passes over a group that has just gone
            with suppress(OSError):
                for pid in Path(folder, "cgroup.procs").read_text().split():
                    with suppress(OSError):
                        found[int(pid)] = Path(f"/proc/{pid}/cmdline").read_text().replace("\0", " ")
        return found

    def kill(self, words="", number=signal.SIGKILL):
        for pid, command in self.processes().items():
            if words in command:
                with suppress(ProcessLookupError):
                    os.kill(pid, number)

    def cut_power(self):
        """Every process ends at once. What they had written stays, which a real cut need not grant."""
        self.kill(number=signal.SIGSTOP)
        eventually(lambda: self.kill() or (self._systemd.poll() is not None and not self.processes()))

        def removed():
            with suppress(OSError):
                for group in self._groups:
                    for folder, _, _ in os.walk(group, topdown=False):
                        os.rmdir(folder)
                return True

        eventually(removed)

    def systemctl(self, *arguments):
        return subprocess.run([self.home / "bin/systemctl", *arguments], capture_output=True, text=True).stdout.strip()

    def service(self, name):
        return self.systemctl("show", "--value", f"--property={name}", "ecojet.service")

    def close(self):
        self.cut_power()
        shutil.rmtree(self.home)
