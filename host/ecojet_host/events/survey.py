"""What a set's clips look like: their sensor, their length, their hot pixels, and what is familiar."""

import logging
from collections import Counter
from dataclasses import replace

import numpy as np

from ecojet.events import MAX_WINDOW_EVENTS, Size
from ecojet.events.cells import HOT_FACTOR, Cells
from ecojet.events.recording import likely_sensor
from ecojet.model.event_format import EventFormat, lengths_of
from ecojet.parallel import thread_map
from ecojet_host.events.clips import ClipSet
from ecojet_host.progress import progress

log = logging.getLogger(__name__)

CLIPS_SURVEYED = 2000
STRAY_SHARE = 0.01
LEAST_HOT_EVENTS = 20
EVENTS_FACTOR, SHORTEST_SPAN = 3, 0.6
ON_SHARE_SLACK = 0.15
BRIGHT_COUNT = 0.995


def learn_format(clips: ClipSet, window_us: int | None, own_sizes: bool = False) -> EventFormat:
    """With `own_sizes`, each clip is scaled from its own extent, as N-Caltech101 needs."""
    spans = [each.span_us + 1 for each in clips.facts]
    window_us = window_us or int(np.median(spans))
    longest_us = max(lengths_of(window_us)[1], round(1.1 * max(spans)))
    plain = EventFormat(None if own_sizes else _sensor(clips), window_us, longest_us)
    sample = np.unique(np.linspace(0, len(clips) - 1, CLIPS_SURVEYED).astype(int)).tolist()

    peaks = list(thread_map(lambda index: _busiest_pair(plain.cells(clips[index])), sample))
    hot_events = max(HOT_FACTOR * int(np.quantile(peaks, 1 - STRAY_SHARE)), LEAST_HOT_EVENTS)
    filtering = replace(plain, hot_events=min(hot_events, MAX_WINDOW_EVENTS))

    def look(index: int) -> tuple[float, ...]:
        cells = filtering.cells(clips[index])
        busy = cells.counts[cells.counts > 0]
        return *cells.traits(), float(np.quantile(busy, BRIGHT_COUNT)) if len(busy) else 1

    seen = np.array(list(progress(thread_map(look, sample), "surveying clips", len(sample))))
    trimmed, ranked = int(STRAY_SHARE * len(seen)), np.sort(seen, axis=0)
    (fewest, shortest, least_on, least_together, _), (most, _, most_on, _, _) = ranked[[trimmed, -1 - trimmed]].tolist()
    usual = (
        (fewest / EVENTS_FACTOR, most * EVENTS_FACTOR),
        (shortest * SHORTEST_SPAN, longest_us),
        (least_on - ON_SHARE_SLACK, most_on + ON_SHARE_SLACK),
        (least_together - max(abs(least_together) / 2, 0.02), 2),
    )
    gain = int(np.clip(255 // np.median(seen[:, -1]), 1, 255))
    return replace(filtering, usual=tuple((round(low, 4), round(high, 4)) for low, high in usual), count_gain=gain)


def _sensor(clips: ClipSet) -> Size | None:
    stated = Counter(each.sensor for each in clips.facts if each.sensor)
    extent = Size(*map(max, zip(*(each.extent for each in clips.facts), strict=True)))
    if not stated:
        log.info("the recordings do not state their sensor; from their events it is %s", likely_sensor(extent))
        return likely_sensor(extent)
    (sensor, _), *others = stated.most_common()
    if others or extent.width > sensor.width or extent.height > sensor.height:
        log.info("the recordings differ in size, so each window will be scaled from its own")
        return None
    return sensor


def _busiest_pair(cells: Cells) -> int:
    """The most events that two neighbours both have. A hot pixel has no such neighbour."""
    counts = cells.counts
    beside, below = np.minimum(counts[:, 1:], counts[:, :-1]), np.minimum(counts[1:], counts[:-1])
    return int(max(beside.max(initial=0), below.max(initial=0)))
