"""Puts this release before the image's own packages. Run it for the command, or through runpy in a notebook."""

import os
import sys
from pathlib import Path

# Links are not resolved: a station that starts through `running` must follow it to the next model's kernel.
release = Path(__file__).absolute().parents[1]
libraries = [str(folder) for folder in sorted(release.glob("*/lib")) if folder.parent.name != "source"]
sys.path[:0] = libraries
os.environ |= {
    "PYTHONPATH": os.pathsep.join(libraries),  # for the station's own processes
    "ECOJET_STATION": str(release.parents[release.parent.name == "releases"] / "data/station.toml"),
    "ECOJET_CACHE": str(release / "cache"),
    **({"ECOJET_OVERLAY": str(release / "overlay")} if (release / "overlay").exists() else {}),
}

if __name__ == "__main__":
    from ecojet.cli.main import main

    sys.exit(main())
