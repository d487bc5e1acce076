"""The options that `deploy` and the installer share. Their values go into a systemd unit."""

import argparse
import re
from pathlib import Path

DEFAULT_FOLDER = "/opt/ecojet"


def folder_option(text: str) -> Path:
    if not re.fullmatch(r"(/[\w.+-]+)+/?", text, re.ASCII):
        raise argparse.ArgumentTypeError(f"{text!r} is not an absolute path of letters, digits and ._+-")
    return Path(text)


def user_option(text: str) -> str:
    if not re.fullmatch(r"\w[\w.-]*", text, re.ASCII):
        raise argparse.ArgumentTypeError(f"{text!r} is not a user's name")
    return text
