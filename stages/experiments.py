"""Variants of a run as DVC experiments, each in a temporary copy of the workspace."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import dvc.api
from dvc.exceptions import DvcException
from dvc.utils.hydra import apply_overrides
from ruamel.yaml import YAML

from dranmodel.errors import DranError
from stages import paths
from stages.params.load import load_params
from stages.params.schema import Run

_UNTRACKED = ("--others", "--exclude-standard", "--directory", "--no-empty-directory")
_NEEDED = ("dvc.lock", "dranmodel", "stages", "vendor", "labels", "splits")


def _output(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True).stdout


def require_commit() -> None:
    if not _output("git", "rev-parse", "--verify", "--quiet", "HEAD"):
        raise DranError("DVC experiments start from a commit, and there is none; run `git add -A && git commit`")


def varied(key: str, changes: Mapping[str, str], params: Path = paths.PARAMS) -> tuple[list[str], Run]:
    """The overrides for `dvc exp run --set-param`, and the run that they give.

    DVC changes the parsed file in place, so a mapping that an anchor shares would take a change wrongly.
    """
    overrides, outcomes = [f"++runs.{key}.{setting}={value}" for setting, value in changes.items()], []
    with tempfile.TemporaryDirectory() as folder:
        for content in (params.read_bytes(), json.dumps(YAML(typ="safe").load(params), default=str).encode()):
            (copy := Path(folder, params.name)).write_bytes(content)
            try:
                apply_overrides(copy, overrides)
            except DvcException as error:
                raise DranError(f"cannot set {', '.join(overrides)} ({error.__cause__ or error})") from error
            outcomes.append(load_params(copy).runs)
    if outcomes[0] != outcomes[1]:
        raise DranError(
            f"runs.{key} shares {' or '.join(changes)} with another entry through a YAML anchor, which DVC cannot "
            "override; give it a mapping of its own, like `network: {<<: *anchor}`"
        )
    return overrides, outcomes[0][key]


def finished() -> list[str]:
    """The names of this commit's experiments."""
    return _output(sys.executable, "-m", "dvc", "exp", "list", "--name-only").split()


def experiment_arguments(key: str, name: str, overrides: Sequence[str]) -> list[str]:
    """For `dvc`."""
    # The temporary copy has only what git tracks, and a fresh clone does not even track dvc.lock.
    untracked = _output("git", "ls-files", "-z", *_UNTRACKED, *_NEEDED).split("\0")[:-1]
    untracked += [str(paths.LIBRARY)] * paths.VENDOR.is_dir()  # There, git ignores it.
    options = [*(f"--copy-paths={path}" for path in untracked), *(f"--set-param={own}" for own in overrides)]
    # Only these: the raw files are not in the copy, and the shards are up to date.
    stages = [f"{stage}@{key}" for stage in ("judge", "train", "evaluate")]
    return ["exp", "run", "--temp", "--name", name, *options, "--single-item", *stages]


def metrics_at(name: str, path: Path) -> dict[str, Any]:
    try:
        return json.loads(dvc.api.read(path.as_posix(), rev=name))
    except DvcException as error:
        raise DranError(f"experiment {name} has no {path} ({error}); `dvc exp remove {name}`, then retry") from error
