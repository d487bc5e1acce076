"""What several test files share."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image
from selenium.webdriver import Chrome, ChromeOptions, ChromeService

from ecojet.frames.prepare import checked_pixels
from ecojet_host.training.photos import Source
from ecojet_host.training.settings import Settings
from ecojet_host.training.trainer import make_job, train

ROOT = Path(__file__).parents[1]


def ecojet(*arguments, before="", env=None, **options):
    """The command, in a process of its own. `before` is Python that runs first."""
    script = f"import sys\n{before}\nfrom ecojet.cli.main import main\nsys.exit(main())"
    command = [sys.executable, "-c", script, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env={**os.environ, **(env or {})}, **options)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def chromium(profile):
    """Debian's own browser and driver, so that Selenium looks for nothing to download."""
    options = ChromeOptions()
    options.binary_location, driver = shutil.which("chromium") or "", shutil.which("chromedriver")
    assert driver, "this test needs Chromium and its driver on PATH; `make test` installs them where it can"
    flags = [
        "--headless",
        "--disable-gpu",
        "--no-first-run",
        "--disable-background-networking",
        "--window-size=1200,900",
    ]
    flags += ["--disable-component-update", "--disable-sync", "--disable-quic", f"--user-data-dir={profile}"]
    for flag in flags + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    return Chrome(options, ChromeService(driver))


def save_folder(folder, images, labels):
    for index, (image, label) in enumerate(zip(images, labels, strict=True)):
        (folder / label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / label / f"{index:04}.png")
    return folder


def _arguments(images, labels, settings):
    classes, numbers = np.unique(labels, return_inverse=True)
    source = Source([f"photo {index}" for index in range(len(images))], lambda index: checked_pixels(images[index]))
    return source, classes.tolist(), numbers, Settings(**settings)


def job_for(images, labels, **settings):
    return make_job(*_arguments(images, labels, settings))


def train_on(images, labels, **settings):
    return train(*_arguments(images, labels, settings))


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
