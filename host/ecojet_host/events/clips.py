"""A training set of event clips. Each is decoded once and kept on disk, as a large set would not fit in memory."""

import hashlib
import logging
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ecojet.errors import DatasetError, FrameError
from ecojet.events import Events, Size
from ecojet.events.folders import RECORDINGS, Clip, labelled_clips
from ecojet.frames.folders import MAX_PHOTOS, LabelledFiles, raise_for_bad_files
from ecojet.model.event_format import MAX_WINDOW_US, lengths_of
from ecojet.parallel import thread_map
from ecojet_host.progress import progress
from ecojet_host.training.photos import Indices

log = logging.getLogger(__name__)

STRETCHES = 5
STORED_COLUMNS = (np.uint32, np.uint16, np.uint16, np.bool_)


class ClipFacts(NamedTuple):
    name: str
    label: str
    recording: int
    events: int
    sensor: Size | None
    extent: Size
    span_us: int
    digest: str


@dataclass(frozen=True)
class ClipSet:
    facts: list[ClipFacts]
    folder: Path

    def __len__(self) -> int:
        return len(self.facts)

    def __getitem__(self, index: int) -> Events:
        """Its time starts at 0."""
        facts = self.facts[index]
        with open(self.folder / facts.digest, "rb") as file:
            t, x, y, on = (np.fromfile(file, dtype, facts.events) for dtype in STORED_COLUMNS)
        return Events(t.astype(np.int64), x, y, on, facts.sensor)  # type: ignore[arg-type]

    def classes_and_labels(self) -> tuple[list[str], Indices]:
        classes, labels = np.unique([each.label for each in self.facts], return_inverse=True)
        return classes.tolist(), labels

    def groups(self) -> Indices:
        """Clips that are held out together: those of one recording, and copies of one clip."""
        recordings_of, clips_of = defaultdict(set), defaultdict(list)
        for index, each in enumerate(self.facts):
            recordings_of[each.label].add(each.recording)
            clips_of[each.recording].append(index)
        keys: list[object] = [None] * len(self)
        cut = set()
        for clips in clips_of.values():
            lonely = {label for index in clips if len(recordings_of[label := self.facts[index].label]) == 1}
            by_label = defaultdict(list)
            for index in clips:
                keys[index] = self.facts[clips[0]].digest
                by_label[self.facts[index].label].append(index)
            if lonely and len(clips) > 1:
                cut |= lonely
                for label, members in by_label.items():
                    for place, index in enumerate(members):
                        keys[index] = (keys[index], label, place * STRETCHES // len(members))
        if cut:
            log.warning(
                "only one recording has %s, so stretches of it are held out and the figures will be too kind; "
                "record each class more than once",
                " or ".join(sorted(cut)),
            )
        first_seen: dict[object, int] = {}
        return np.array([first_seen.setdefault(key, index) for index, key in enumerate(keys)])


@contextmanager
def loaded_clips(files: LabelledFiles, window_us: int | None) -> Iterator[ClipSet]:
    lengths_us = lengths_of(window_us) if window_us else None
    with tempfile.TemporaryDirectory(prefix="ecojet-clips-") as folder:

        def store(recording: int) -> list[ClipFacts] | FrameError:
            try:
                clips = labelled_clips(files.paths[recording], files.labels[recording], lengths_us)
                return [_stored(clip, recording, Path(folder)) for clip in clips]
            except FrameError as error:
                return error

        facts, errors = list[ClipFacts](), []
        for found in progress(thread_map(store, range(len(files.paths))), "reading recordings", len(files.paths)):
            if isinstance(found, FrameError):
                errors.append(found)
            else:
                facts += found
            if len(facts) > MAX_PHOTOS:
                raise DatasetError(f"{files.folder}: holds more than the limit of {MAX_PHOTOS:,} clips")
        raise_for_bad_files(errors, RECORDINGS)
        yield ClipSet(facts, Path(folder))


def _stored(clip: Clip, recording: int, folder: Path) -> ClipFacts:
    events, span_us = clip.events, clip.events.span_us
    if not len(events):
        raise FrameError(f"{clip.name}: has no events, so there is nothing to learn from it")
    if span_us > MAX_WINDOW_US:
        raise FrameError(
            f"{clip.name}: lasts {span_us / 1e6:.0f} s, past the limit of {MAX_WINDOW_US // 10**6} s for one clip; "
            "cut it with --window, or with a table of start,end,label"
        )
    columns = events.t - events.t.min(), events.x, events.y, events.on
    content = b"".join(each.astype(dtype).tobytes() for each, dtype in zip(columns, STORED_COLUMNS, strict=True))
    digest = hashlib.sha1(content, usedforsecurity=False).hexdigest()
    (folder / digest).write_bytes(content)
    return ClipFacts(clip.name, clip.label, recording, len(events), events.sensor, events.extent, span_us, digest)
