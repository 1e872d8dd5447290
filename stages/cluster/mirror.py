"""A work's folder and its copy in the storage. Of the checkpoints, only the latest travels."""

from collections.abc import Sequence
from pathlib import Path

from dranmodel.files import files_below
from dranmodel.training.checkpoints import checkpoints_among, checkpoints_up_to, outdated, step_of
from stages.cluster.storage import Storage


class Mirror:
    def __init__(self, storage: Storage, name: Path, folder: Path, steps: int) -> None:
        self.storage, self.name, self.folder, self.steps = storage, name, folder, steps
        self._seen: dict[Path, int] = {}

    def stored(self) -> list[Path]:
        return list(self.storage.sizes(self.name))

    def stored_step(self) -> int:
        return max(map(step_of, checkpoints_among(self.stored(), self.steps)), default=0)

    def changed(self) -> list[Path]:
        """The files written since the last call."""
        now = {name: (self.folder / name).stat().st_mtime_ns for name in files_below(self.folder)}
        before, self._seen = self._seen, now
        return [name for name, time in now.items() if before.get(name) != time]

    def push(self, names: Sequence[Path]) -> None:
        """The checkpoint goes last, and older ones are deleted only once it is there."""
        for name in _lesser(names):
            self.storage.put(self.folder / name, self.name / name)
        for latest in checkpoints_among(names, self.steps)[-1:]:
            self.storage.remove_drafts(self.name)
            self.storage.put(self.folder / latest, self.name / latest)
            for name in outdated(self.stored(), step_of(latest)):
                self.storage.delete(self.name / name)

    def push_if_ahead(self) -> None:
        """So a run that began on this machine continues on the cluster."""
        if max(map(step_of, checkpoints_up_to(self.folder, self.steps)), default=0) > self.stored_step():
            self.push(self.changed())

    def pull_checkpoint(self) -> None:
        for latest in checkpoints_among(self.stored(), self.steps)[-1:]:
            if not (self.folder / latest).exists():
                self.storage.get(self.name / latest, self.folder / latest)
            for path in outdated(self.folder.iterdir(), step_of(latest)):
                path.unlink()

    def pull_rest(self) -> None:
        for name in _lesser(self.stored()):
            if name.suffix == ".csv" or not (self.folder / name).exists():  # Only curves are ever rewritten.
                self.storage.get(self.name / name, self.folder / name)

    def clear(self) -> None:
        for name in self.stored():
            self.storage.delete(self.name / name)


def _lesser(names: Sequence[Path]) -> list[Path]:
    return [name for name in names if name.suffix != ".safetensors"]
