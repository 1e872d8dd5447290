"""The Radboud Faces Database."""

import re
from collections.abc import Iterator

from stages.params.schema import Dataset
from stages.sources.listing import source_of
from stages.sources.masks import loose_photos
from stages.sources.record import Record

EXPRESSIONS = ("angry", "contemptuous", "disgusted", "fearful", "happy", "neutral", "sad", "surprised")
_NAME = re.compile(rf"rafd(?P<camera>\d{{3}})_(?P<model>\d+)_\w+_(?P<expression>{'|'.join(EXPRESSIONS)})_[a-z]+")
_MISNAMED = (
    "is not named Rafd<camera>_<model>_<group>_<gender>_<expression>_<gaze>; for renamed photos, use `layout: folder`"
)


def read(dataset: Dataset) -> Iterator[Record]:
    for photo in loose_photos(dataset.path):
        source, name = source_of(photo, dataset.path), _NAME.fullmatch(photo.stem.lower())
        if name is None:
            yield Record(source, photo, "", fault=_MISNAMED)
        elif int(name["camera"]) in dataset.cameras:
            yield Record(source, photo, name["expression"], subject=name["model"].zfill(2))
