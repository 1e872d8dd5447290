"""Continue a run from a chosen checkpoint, although its code, data or settings have changed since."""

import argparse
import tempfile
from pathlib import Path

import torch

from dranmodel.errors import DranError, exit_on_error
from dranmodel.files import files_below, replacing
from dranmodel.training.checkpoints import checkpoints_among, read_checkpoint, save_checkpoint
from dranmodel.training.learner import Learner
from dranmodel.training.validation import unvalidated
from stages import paths
from stages.cluster.storage import Storage
from stages.command import dvc
from stages.jobs import Training
from stages.params.load import entry, load_params
from stages.train import ORIGIN, planned


def _stored(storage: Storage | None, folder: Path) -> list[Path]:
    """The checkpoints below it, here and in the storage, where they have the same names."""
    names = {*files_below(folder), *(storage.sizes(folder) if storage else ())}
    return sorted(folder / name for name in checkpoints_among(names))


def _adopt(training: Training, source: Path, chosen: Path, storage: Storage | None) -> None:
    # Its readings go: the earlier weights were scored, and may work, in another way.
    state, run = unvalidated(read_checkpoint(source)), training.run
    if (step := int(state["steps_done"])) >= run.steps:
        raise DranError(f"{chosen} is of step {step}, and runs.{training.key}.steps is {run.steps}; raise it")
    origin = training.folder / ORIGIN
    if _stored(storage, training.folder):
        if origin.exists() and origin.read_text(encoding="utf-8").strip() == chosen.as_posix():
            return  # This command was interrupted.
        where = " here and in the storage" if storage else ""
        raise DranError(
            f"today's code and settings already have checkpoints in {training.folder}, from which `dvc repro` "
            f"continues; to start from {chosen} instead, move that folder away{where}"
        )
    try:
        Learner(training.job(training.folder).objective(), torch.device("cpu"), torch.float32, 0).restore(state)
    except RuntimeError as error:
        difference = str(error).splitlines()[-1].strip()[:300]
        raise DranError(f"{chosen} does not fit the networks of runs.{training.key}: {difference}") from None
    with replacing(origin) as draft:
        draft.write_text(f"{chosen.as_posix()}\n", encoding="utf-8")
    save_checkpoint(training.folder, step, state)


def resume(key: str, chosen: Path | None) -> None:
    params = load_params()
    entry(params.runs, key)
    storage = None if params.cluster.is_local else Storage(params.cluster)
    known = _stored(storage, paths.CHECKPOINTS / key)
    if chosen is None or not (chosen.is_file() or chosen in known):
        lines = "".join(f"\n  {path}" for path in known) or f" runs.{key} has none"
        raise DranError(f"{f'there is no {chosen}; ' if chosen else ''}name the checkpoint to continue from:{lines}")
    dvc("repro", "pretrained", f"judge@{key}")  # The fingerprint covers what they make.
    with tempfile.TemporaryDirectory(dir=paths.BUILD) as folder:
        source = chosen if chosen.is_file() else Path(folder, chosen.name)
        if storage and source != chosen:
            storage.get(chosen, source)
        _adopt(planned(params, key)[0], source, chosen, storage)
    dvc("repro", "--force", "--single-item", f"train@{key}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m stages.resume", description=__doc__)
    parser.add_argument("run", help="an entry of params.yaml")
    parser.add_argument("checkpoint", nargs="?", type=Path, help="without one, the run's are listed")
    arguments = parser.parse_args()
    with exit_on_error():
        resume(arguments.run, arguments.checkpoint)
