"""Describe dataset settings that are valid, but probably do not do what the user intends."""

from collections.abc import Collection, Iterator

from stages.params.schema import Dataset
from stages.sources.masks import loose_photos
from stages.sources.people import photos_of
from stages.sources.readers import read_records


def describe_selection(key: str, dataset: Dataset, parsed: bool) -> Iterator[str]:
    """A message for each `exclude` entry that matches nothing, and one for the images that `bins` leaves out."""
    if not dataset.exclude and not dataset.bins:
        return
    records = read_records(dataset, parsed)
    for name in dataset.exclude:
        if not photos_of([name], records):
            yield (
                f"datasets.{key}.exclude: {name!r} matches no subject or image in {dataset.path}; "
                "check its spelling, unless those images were deleted"
            )
    if dataset.bins and (omitted_count := len(loose_photos(dataset.path)) - len(records)):
        yield f"datasets.{key}.bins: {omitted_count} image(s) have a number below {dataset.bins[0]}, and are left out"


def describe_empty_splits(key: str, dataset: Dataset, filled_splits: Collection[str]) -> Iterator[str]:
    if dataset.layout == "mc":  # It is a test set by definition.
        return
    if "train" not in filled_splits:
        yield f"dataset {key} has no training images, so it can only be an eval_dataset; add images to train on it"
        return
    if "validation" not in filled_splits and dataset.validation_share:
        yield f"dataset {key} has an empty validation split; add images, or raise datasets.{key}.validation_share"
    if "test" not in filled_splits and dataset.test_share:
        yield (
            f"dataset {key} has an empty test split; add images, raise datasets.{key}.test_share, "
            f"or name the test images in datasets.{key}.test_list"
        )
