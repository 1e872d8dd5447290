"""The pictures that a run is scored on."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from dranmodel.errors import DranError
from stages.shards.read import Selection, ShardSet
from stages.sources.text import listed_photos


@dataclass(frozen=True)
class HeldOut:
    """A dataset's test split. A domain that it lacks, as MC lacks bare faces, comes from the training dataset's."""

    shards: ShardSet
    trained_on: ShardSet
    members: Collection[str] | None = None  # The photos of a user's group

    @property
    def demo(self) -> bool:
        return self.shards.header.demo

    def domains(self) -> list[str]:
        return self.shards.domains()

    def holder(self, domain: str | None) -> ShardSet:
        return self.shards if domain in (None, *self.domains()) else self.trained_on

    def stream(self, domain: str | None, limit: int) -> Selection:
        return self.shards.select("test", domain, limit, self.members)

    def partners(self, domain: str | None, limit: int) -> Selection:
        return self.holder(domain).select("test", domain, limit)

    def training(self, domain: str | None, limit: int | None) -> Selection:
        return self.trained_on.select("train", domain, limit)

    def require(self, domains: Sequence[str | None]) -> None:
        if None not in domains and not set(domains) & set(self.domains()):
            self.shards.require(["test"], domains)  # Or the training dataset would be scored under its name.
        for domain in domains:
            self.holder(domain).require(["test"], [domain])

    def people(self) -> int:
        """In the test split or the group. Zero if the dataset does not name them."""
        return len({row.subject for row in self.shards.select("test", None, sources=self.members).rows} - {None})

    def group(self, path: Path, some_skipped: bool) -> "HeldOut":
        group = replace(
            self, members=listed_photos(path, [row.source for row in self.shards.rows], strict=not some_skipped)
        )
        if not group.stream(None, 1):
            raise DranError(f"{path} names no test photo of dataset {self.shards.folder.name}; add some, or unlist it")
        return group
