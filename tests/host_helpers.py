"""What the tests share that needs the host's libraries."""

import os
import shutil

import numpy as np
from selenium.webdriver import Chrome, ChromeOptions, ChromeService

from ecojet.frames.prepare import checked_pixels
from ecojet_host.training.photos import Source
from ecojet_host.training.settings import Settings
from ecojet_host.training.trainer import make_job, train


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


def _arguments(images, labels, settings):
    classes, numbers = np.unique(labels, return_inverse=True)
    source = Source([f"photo {index}" for index in range(len(images))], lambda index: checked_pixels(images[index]))
    return source, classes.tolist(), numbers, Settings(**settings)


def job_for(images, labels, **settings):
    return make_job(*_arguments(images, labels, settings))


def train_on(images, labels, **settings):
    return train(*_arguments(images, labels, settings))
