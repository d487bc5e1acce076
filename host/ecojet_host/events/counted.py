"""A jet model of recordings: the photo trainer, on images of their ON and OFF counts."""

from dataclasses import replace

from ecojet.model.event_format import EventFormat
from ecojet.model.jet_model import JetModel
from ecojet_host.events.clips import ClipSet
from ecojet_host.training.photos import Source
from ecojet_host.training.settings import Settings
from ecojet_host.training.trainer import train


def train_on_counts(clips: ClipSet, format: EventFormat, settings: Settings) -> JetModel:
    source = Source(
        [each.name for each in clips.facts],
        lambda index: format.cells(clips[index]).count_image(format.count_gain),
        clips.groups(),
        lambda index: format.is_familiar(format.cells(clips[index])),
    )
    return replace(train(source, *clips.classes_and_labels(), settings), events=format)
