"""Which split each photo belongs to. That depends on its own name or subject alone, so adding photos moves none."""

from collections.abc import Sequence

from dranmodel.files import digest
from stages.params.schema import Dataset
from stages.sources.listing import name_parts
from stages.sources.record import Record
from stages.sources.text import listed_photos


def _unit(record: Record) -> str:
    """What must not be divided between splits."""
    return f"subject {record.subject}" if record.subject else record.source


def assign_splits(records: Sequence[Record], dataset: Dataset) -> list[str]:
    """A test list comes first, then the dataset's own splits. Those that neither gives are drawn by hash."""
    named = listed_photos(dataset.test_list, [record.source for record in records])
    listed = {_unit(record) for record in records if record.source in named}  # With each photo go its subject's others.
    given = {record.split for record in records}
    # An image outside the split directories follows its subject's images inside them.
    unit_splits = {_unit(record): record.split for record in records if record.split}

    def split(record: Record) -> str:
        draw = int(digest([record.subject or name_parts(record.source)[-1]])[:16], 16) / 2**64
        if _unit(record) in listed:
            return "test"
        given_split = unit_splits.get(_unit(record))
        if given_split == "validation" or (given_split == "test" and (not listed or given == {"test"})):
            return given_split
        if not listed and "test" not in given and draw < dataset.test_share:
            return "test"
        return "validation" if "validation" not in given and draw >= 1 - dataset.validation_share else "train"

    return [split(record) for record in records]
