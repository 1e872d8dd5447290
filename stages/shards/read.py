"""Read a dataset's shards: by offset for training, and as a WebDataset stream for evaluation."""

import tarfile
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from dranmodel.errors import DranError
from dranmodel.files import digest
from stages.shards.duplicates import duplicates_across_splits, leaks
from stages.shards.manifest import SPLITS, Row, read_manifest
from stages.shards.samples import MASK, PHOTO, Stored, damaged


@dataclass(frozen=True)
class Selection:
    """Some of a dataset's samples, each a photo and a mask. A stream needs rows in the manifest's order."""

    folder: Path
    rows: Sequence[Row]
    shape: tuple[int, int] | None = None  # To shrink them to

    @cached_property
    def units(self) -> list[int]:
        return [int(digest([row.subject or row.key])[:15], 16) for row in self.rows]

    def only(self, domain: str) -> "Selection":
        return replace(self, rows=[row for row in self.rows if row.domain == domain])

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        return Stored.read(self.folder, self.rows[index]).decode(self.shape)

    def __iter__(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        # Imported here because it loads torch. It gets open files: its URLs expand braces and can run commands.
        from webdataset.tariterators import group_by_keys, tar_file_expander

        unseen = {row.key: row for row in self.rows}
        for shard in dict.fromkeys(row.shard for row in self.rows):
            try:
                with (self.folder / shard).open("rb") as file:
                    for sample in group_by_keys(tar_file_expander([{"url": shard, "stream": file}])):
                        if row := unseen.pop(sample["__key__"], None):
                            yield Stored(sample[PHOTO], sample[MASK]).verified(self.folder, row).decode(self.shape)
            except (tarfile.TarError, KeyError) as error:
                raise damaged(self.folder / shard) from error
        if unseen:
            raise damaged(self.folder / unseen.popitem()[1].shard)


class ShardSet:
    def __init__(self, folder: Path, height: int | None = None) -> None:
        """With a `height`, its samples are read at that size."""
        self.folder = folder
        self.header, self.rows = read_manifest(folder)
        height = height or self.header.height
        self.shape = height, height * self.header.width // self.header.height

    @cached_property
    def leaks(self) -> set[str]:
        return leaks(self.rows)

    def hold_out_from(self, other: "ShardSet") -> None:
        """Also leave out the test photos of which a model that was trained on `other` has seen a copy."""
        rows = [*(row for row in other.rows if row.split != "test"), *(row for row in self.rows if row.split == "test")]
        self.leaks.update(row.key for row, _ in duplicates_across_splits(rows) if row.split == "test")

    def select(
        self, split: str, domain: str | None, limit: int | None = None, sources: Collection[str] | None = None
    ) -> Selection:
        """Without leaks. With a limit, the samples with the lowest keys: a fixed draw, as keys are hashes."""
        rows = [row for row in self.rows if row.split == split and domain in (None, row.domain)]
        rows = [row for row in rows if row.key not in self.leaks]
        rows = rows if sources is None else [row for row in rows if row.source in sources]
        kept = set(sorted(row.key for row in rows)[:limit])
        return Selection(self.folder, [row for row in rows if row.key in kept], self.shape)

    def domains(self) -> list[str]:
        return sorted({row.domain for row in self.rows})

    def counts(self, also: Iterable[str] = ()) -> str:
        counts, domains = Counter((row.split, row.domain) for row in self.rows), sorted({*self.domains(), *also})
        return "\n".join(f"  {split}: {', '.join(f'{counts[split, d]} {d}' for d in domains)}" for split in SPLITS)

    def require(self, splits: Sequence[str], domains: Sequence[str | None]) -> None:
        empty = [
            (split, domain) for split in splits for domain in dict.fromkeys(domains) if not self.select(split, domain)
        ]
        if empty:
            lacks = " and ".join(f"no {f'{domain} ' if domain else ''}photo in {split}" for split, domain in empty)
            raise DranError(
                f"dataset {self.folder.name} has {lacks}:\n{self.counts(filter(None, domains))}\n"
                f"Add photos, or choose the test photos with datasets.{self.folder.name}.test_list."
            )
