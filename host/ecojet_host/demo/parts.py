"""Synthetic bottle caps on a belt, for the demo, the benchmark and the tests."""

import cv2
import numpy as np

from ecojet.frames import Frame

CLASSES = ("chipped", "good", "scratched", "stained")
BELT = (52, 58, 56)
CAP = (205, 72, 60)
GOOD_SHARE = 0.85
RIDGES = 24
SUBPIXEL_BITS = 4


def render_part(
    label: str, rng: np.random.Generator, width: int = 160, height: int = 120, colour: bool = True
) -> Frame:
    """One cap, with its own position, angle, light and sensor noise."""
    image = np.empty((height, width, 3), np.uint8)
    image[:] = BELT
    radius = min(width, height) * rng.uniform(0.37, 0.40)
    centre = np.array([width, height]) * rng.uniform(0.46, 0.54, 2)
    cap = np.array(CAP) + rng.uniform(-8, 8, 3)

    def point(distance: float, angle: float) -> list[int]:
        at = centre + radius * distance * np.array([np.cos(angle), np.sin(angle)])
        return [round(each * 2**SUBPIXEL_BITS) for each in at]

    def disc(distance: float, angle: float, size: float, shade: np.ndarray) -> None:
        scaled = round(radius * size * 2**SUBPIXEL_BITS)
        cv2.circle(image, point(distance, angle), scaled, shade.tolist(), cv2.FILLED, cv2.LINE_AA, SUBPIXEL_BITS)

    def line(start: list[int], end: list[int], size: float, shade: np.ndarray) -> None:
        cv2.line(image, start, end, shade.tolist(), max(1, round(radius * size)), cv2.LINE_AA, SUBPIXEL_BITS)

    disc(0, 0, 1, cap * 0.85)
    for angle in rng.uniform(0, np.pi) + np.linspace(0, 2 * np.pi, RIDGES, endpoint=False):
        line(point(0.86, angle), point(0.97, angle), 0.03, cap * 0.7)
    disc(0, 0, 0.82, cap)
    angle = rng.uniform(0, 2 * np.pi)
    if label == "chipped":
        disc(1, angle, rng.uniform(0.18, 0.32), np.array(BELT))
    elif label == "scratched":
        ends = (point(rng.uniform(0.3, 0.75), angle + turn) for turn in (0, rng.uniform(1.5, 3)))
        line(next(ends), next(ends), 0.02, cap + (255 - cap) * rng.uniform(0.3, 0.7))
    elif label == "stained":
        disc(rng.uniform(0, 0.55), angle, rng.uniform(0.09, 0.2), cap * rng.uniform(0.45, 0.75))

    if not colour:
        image = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)  # type: ignore[assignment]
    noise = rng.integers(0, 9, image.shape, np.uint8)
    return cv2.addWeighted(image, rng.uniform(0.9, 1.1), noise, 1, -4)  # type: ignore[return-value]


def random_labels(count: int, rng: np.random.Generator) -> list[str]:
    """As they would come down a line."""
    defects = [label for label in CLASSES if label != "good"]
    return ["good" if rng.random() < GOOD_SHARE else str(rng.choice(defects)) for _ in range(count)]


def render_set(
    per_class: int, seed: int, width: int = 160, height: int = 120, colour: bool = True
) -> tuple[list[Frame], list[str]]:
    rng = np.random.default_rng(seed)
    labels = [label for label in CLASSES for _ in range(per_class)]
    return [render_part(label, rng, width, height, colour) for label in labels], labels
