"""Running the compilers and other programs that some commands need."""

import shutil
import subprocess
from pathlib import Path

from ecojet.errors import EcojetError

ERROR_LINES = 8


class ToolError(EcojetError):
    """A program that is missing, or that failed."""


def require_programs(purpose: str, packages: dict[str, str]) -> None:
    """`packages` gives each program's Debian package."""
    if missing := {name: package for name, package in packages.items() if not shutil.which(name)}:
        install = " ".join(missing.values())
        raise ToolError(f"{purpose} needs {', '.join(missing)}; on Debian or Ubuntu: apt install {install}")


def run_tool(name: str, command: list[str], folder: Path) -> None:
    done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace")
    if done.returncode:
        raise ToolError("\n".join([f"{name} failed:", *done.stdout.splitlines()[-ERROR_LINES:]]))
