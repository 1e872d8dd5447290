"""MORPH II. File names say all that is needed, so its table of birth dates, arrests and race is never opened."""

import re
from collections.abc import Iterator

from stages.params.schema import Dataset
from stages.sources.bins import get_bin_name
from stages.sources.listing import source_of
from stages.sources.masks import loose_photos
from stages.sources.record import Record

_NAME = re.compile(r"(?P<subject>\d{1,6})_\d{1,2}[MF](?P<age>\d{2})", re.IGNORECASE)
_AGE_BINS = (11, 21, 31, 41, 51)


def read(dataset: Dataset) -> Iterator[Record]:
    for photo in loose_photos(dataset.path):
        source, name = source_of(photo, dataset.path), _NAME.fullmatch(photo.stem)
        group = get_bin_name(int(name["age"]), _AGE_BINS) if name else None
        if name is None or group is None:
            yield Record(source, photo, "", fault="is not named <subject>_<picture><M or F><age from 11>, as in MORPH")
        else:
            yield Record(source, photo, group, subject=name["subject"].zfill(6))
