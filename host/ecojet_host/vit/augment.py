"""Copies of a voxel grid in other poses."""

import cv2
import numpy as np

from ecojet.events.patches import Grid
from ecojet_host.vit.recipe import Poses


def posed(picture: Grid, poses: Poses, rng: np.random.Generator) -> Grid:
    """By nearest neighbours: interpolating would make more entries active than a real window has."""
    height, width, channels = picture.shape
    turn, right, down, zoom, mirrored = rng.uniform(-1, 1, 5).tolist()
    centre = (width - 1) / 2, (height - 1) / 2
    matrix = cv2.getRotationMatrix2D(centre, turn * poses.degrees, (1 + poses.zoom) ** zoom)
    matrix[:, 2] += (right * poses.shift * width, down * poses.shift * height)
    numbers = np.arange(1, height * width + 1, dtype=np.float32).reshape(height, width)
    numbers = numbers[:, ::-1] if poses.mirror and mirrored > 0 else numbers
    sources = cv2.warpAffine(numbers, matrix, (width, height), flags=cv2.INTER_NEAREST).astype(np.intp)
    return np.concatenate([np.zeros((1, channels), np.float32), picture.reshape(-1, channels)]).take(sources, 0)
