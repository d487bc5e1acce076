"""What several test files share."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

ROOT = Path(__file__).parents[1]
PHOTOS = Path(os.environ.get("ECOJET_PHOTOS", ""))
needs_photos = pytest.mark.skipif(not PHOTOS.name, reason="no real photos: run `make test PHOTOS=FOLDER`")


def ecojet(*arguments, before="", env=None, **options):
    """The command, in a process of its own. `before` is Python that runs first."""
    script = f"import sys\n{before}\nfrom ecojet.cli.main import main\nsys.exit(main())"
    command = [sys.executable, "-c", script, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env={**os.environ, **(env or {})}, **options)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def save_folder(folder, images, labels):
    for index, (image, label) in enumerate(zip(images, labels, strict=True)):
        (folder / label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / label / f"{index:04}.png")
    return folder


def accuracy(model, images, labels):
    return np.mean([verdict.label == label for verdict, label in zip(model.classify_many(images), labels, strict=True)])


def rubbish_frames(photo, rng):
    """What a camera gives when there is no part to see."""

    def noisy(level, sigma):
        return np.clip(level + rng.normal(0, sigma, photo.shape), 0, 255).round().astype(np.uint8)

    belt = np.median(np.concatenate([photo[0], photo[-1], photo[:, 0], photo[:, -1]]), axis=0)
    return {
        "black": noisy(0, 0),
        "white": noisy(255, 0),
        "covered lens": noisy(8, 2),
        "noise": rng.integers(0, 256, photo.shape, np.uint8),
        "empty belt": noisy(belt, 0),
        "empty belt with sensor noise": noisy(belt, 2),
    }
