"""Pack samples into tars whose bytes depend on the samples alone."""

import io
import json
import tarfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from dranmodel.files import digest
from stages.shards.manifest import Row
from stages.shards.samples import FACTS, MASK, PHOTO, Stored
from stages.sources.record import Record

# A shard ends at a key that divides by this, so a new photo changes its own shard and no other.
# At this mean length, 1% more photos leave three shards in four as they were.
_MEAN_SHARD_LENGTH = 32
_FACTS = ("source", "domain", "subject", "labelled_by")


class Place(NamedTuple):
    record: Record
    key: str
    split: str
    shard: str


class Converted(NamedTuple):
    place: Place
    stored: Stored
    inputs: str
    labelled_by: str
    areas: list[int]
    appearance: str
    padding: float
    tight_crop: bool


def plan_shards(records: Sequence[Record], splits: Sequence[str]) -> list[Place]:
    """In the order of writing. Keys are generated, because WebDataset ends a key at its first dot."""
    places: list[Place] = []
    for record, split in sorted(zip(records, splits, strict=True), key=lambda pair: (pair[1], pair[0].source))[::-1]:
        key = digest([record.source])[:20]
        if not places or places[-1].split != split:
            shard = f"{split}-last.tar"
        if int(key, 16) % _MEAN_SHARD_LENGTH == 0:
            shard = f"{split}-{key}.tar"
        places.append(Place(record, key, split, shard))
    return places[::-1]


def _add(tar: tarfile.TarFile, name: str, content: bytes) -> int:
    """Returns where the content starts. A bare TarInfo has a fixed time, owner and mode."""
    member = tarfile.TarInfo(name)
    member.size = len(content)
    offset = tar.offset + tarfile.BLOCKSIZE
    tar.addfile(member, io.BytesIO(content))
    return offset


def write_shard(path: Path, samples: Iterable[Converted]) -> Iterator[Row]:
    with tarfile.open(path, "w", format=tarfile.USTAR_FORMAT) as tar:
        for (record, key, split, shard), stored, inputs, labelled_by, areas, appearance, padding, tight_crop in samples:
            facts = record.source, record.domain, record.subject, labelled_by
            photo = _add(tar, f"{key}.{PHOTO}", stored.photo), len(stored.photo)
            mask = _add(tar, f"{key}.{MASK}", stored.mask), len(stored.mask)
            digests = stored.digest(), inputs
            row = Row(key, split, shard, *facts, areas, appearance, *photo, *mask, *digests, padding, tight_crop)
            _add(tar, f"{key}.{FACTS}", json.dumps({name: getattr(row, name) for name in _FACTS}).encode())
            yield row
