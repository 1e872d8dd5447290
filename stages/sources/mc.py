"""Makeup-Complex, or any folder of made-up faces that serve as test references only."""

from collections.abc import Iterator

from dranmodel.makeup.config import MAKEUP
from stages.params.schema import Dataset
from stages.sources.listing import source_of
from stages.sources.masks import loose_photos
from stages.sources.record import Record


def read(dataset: Dataset) -> Iterator[Record]:
    for photo in loose_photos(dataset.path):
        yield Record(source_of(photo, dataset.path), photo, MAKEUP, split="test")
