"""What the tests of events share: moving shapes, a small backbone, and the real recordings."""

import os
from pathlib import Path

import numpy as np
import pytest

from ecojet.events import Events, Size
from ecojet.events.recording import save_events

EVENTS = Path(os.environ.get("ECOJET_EVENTS", ""))
needs_recordings = pytest.mark.skipif(not EVENTS.name, reason="no real recordings: run `make test EVENTS=FOLDER`")

SENSOR, CLIP_US = Size(40, 32), 20_000
SHAPES = {"good": (12, 12), "flat": (20, 4), "tall": (4, 20)}
TONIC = np.dtype([("x", int), ("y", int), ("t", int), ("p", int)])


def moving(shape, rng, start_us=0):
    """A box's outline, moving to the right over a noisy sensor. Its first and last events are at the clip's ends."""
    (width, height), count, noise = SHAPES[shape], int(rng.integers(1500, 2500)), 40
    t = np.sort(rng.integers(CLIP_US, size=count))
    t[[0, -1]] = 0, CLIP_US - 1
    across, down = rng.uniform(-0.5, 0.5, (2, count))
    on_side = rng.random(count) < height / (width + height)
    across, down = np.where(on_side, np.sign(across) / 2, across), np.where(on_side, down, np.sign(down) / 2)
    x = 18 + rng.uniform(-2, 2) + 4 * t / CLIP_US + across * width + rng.normal(0, 0.5, count)
    y = 16 + rng.uniform(-2, 2) + down * height + rng.normal(0, 0.5, count)
    noisy = rng.choice(count, noise)
    x[noisy], y[noisy] = rng.integers(SENSOR.width, size=noise), rng.integers(SENSOR.height, size=noise)
    return Events(t + start_us, x.astype(np.uint16), y.astype(np.uint16), across > 0, SENSOR)


def structured(events, dtype=TONIC):
    array = np.zeros(len(events), dtype)
    array["t"], array["x"], array["y"], array["p"] = events.t, events.x, events.y, events.on
    return array


def rows_of(events):
    return sorted(zip(*(each.tolist() for each in (events.t, events.x, events.y, events.on)), strict=True))


def save_clips(folder, per_class, seed):
    rng = np.random.default_rng(seed)
    for shape in SHAPES:
        (folder / shape).mkdir(parents=True)
        for index in range(per_class):
            save_events(moving(shape, rng), folder / shape / f"{index:03}.npz")
    return folder


def save_backbone(folder, width=64, depth=2):
    """Untrained, and named as timm names a ViT's weights."""
    from safetensors.numpy import save_file

    shapes = {"cls_token": (1, 1, width), "pos_embed": (1, 197, width)}
    layers = {"patch_embed.proj": (width, 3, 16, 16), "norm": (width,), "head": (1000, width)}
    for index in range(depth):
        block = {"norm1": (width,), "norm2": (width,), "attn.qkv": (3 * width, width), "attn.proj": (width, width)}
        block |= {"mlp.fc1": (2 * width, width), "mlp.fc2": (width, 2 * width)}
        layers |= {f"blocks.{index}.{name}": shape for name, shape in block.items()}
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    rng, spread = np.random.default_rng(0), {"pos_embed": 0.5}
    weights = {name: rng.normal(0, spread.get(name, 0.08), shape) for name, shape in shapes.items()}
    weights = {name: (each + ("norm" in name and "weight" in name)).astype("f4") for name, each in weights.items()}
    folder.mkdir(exist_ok=True)
    save_file(weights, folder / "model.safetensors")
    return folder
