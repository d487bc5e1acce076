"""Deploying to a board on loopback, and the station's memory there: `python tests/bench_deploy.py MODEL FOLDER`

It needs root, as the tests of deploy do. The first deploy starts with an empty cache, so it fetches the wheels too.
"""

import os
import re
import shutil
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from urllib.request import urlopen

from ecojet.cli.output import print_table
from ecojet.model.file import read_model, save_model
from helpers import ecojet
from line_helpers import free_port
from loopback_board import USER, LoopbackBoard

RUNNING_S = 20


def timed_deploy(board, station):
    started, options = time.monotonic(), ("--folder", board.folder, "--user", USER)
    done = ecojet("deploy", station, board.address, *options, env=board.host_environment)
    assert done.returncode == 0, done.stderr
    return f"{time.monotonic() - started:.1f} s, {re.search(r'sending (.*? MB)', done.stdout)[1]}"


def measure(board, folder, model, photos):
    os.environ["ECOJET_CACHE"], station, page = str(folder / "cache"), folder / "station.toml", free_port()
    shutil.copy(model, folder / "model.ecojet")
    station.write_text(
        f'model = "model.ecojet"\n[camera]\nsource = "{shutil.copytree(photos, folder / "photos").name}"\n'
        f"repeat = true\nfps = 100\n[page]\nport = {page}\n[plc]\nport = {free_port()}\n"
        f'[mqtt]\nhost = "127.0.0.1"\nport = {free_port()}\n'
    )
    yield "first deploy", timed_deploy(board, station)
    definition = read_model(model)
    definition.training["again"] = True
    save_model(definition, folder / "model.ecojet")
    yield "a new model", timed_deploy(board, station)
    for _ in range(RUNNING_S):
        time.sleep(1)
        for path in ("status", "live", "rejects"):
            urlopen(f"http://127.0.0.1:{page}/{path}").read()
    pids = [pid for pid, command in board.processes().items() if "python" in command]
    sizes = "".join(Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in pids)
    for name, key in (("resident, summed", "Rss"), ("with shared pages counted once", "Pss")):
        yield name, f"{sum(map(int, re.findall(rf'(?m)^{key}: +([0-9]+)', sizes))) * 1024 / 1e6:.0f} MB in {len(pids)}"


if __name__ == "__main__":
    with closing(LoopbackBoard()) as board, tempfile.TemporaryDirectory() as scratch:
        print_table(measure(board, Path(scratch), *sys.argv[1:]))
