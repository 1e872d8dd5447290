"""The pipeline's own delays, with a one-step makeup run. The baseline has a tenth of the photos."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import torch
from ruamel.yaml import YAML

from benchmarks.timing import Result, seconds_of, summarised
from stages import paths

_PHOTOS = 200
_COPIED = (
    "dranmodel",
    "stages",
    "pipelines",
    "splits",
    "labels",
    "dvc.yaml",
    ".dvcignore",
    ".gitignore",
    ".dvc/config",
)
_SHARE = """git init; git config user.name Bench; git config user.email bench@localhost; git add -A; git commit -m start
git init --bare "$PWD.git"; git remote add origin "$PWD.git"; dvc remote add --default team "$PWD.store"
dvc repro; python -m pipelines register makeup; python -m pipelines push; python -m pipelines retrain"""
_WAITS = {
    "nothing_to_do": "dvc repro",
    "flow_with_nothing_to_do": "python -m pipelines retrain",
    "check": "python -m stages.check",
    "shard_unchanged": "python -m stages.shard mt",
    "train_without_ray": "rm -r checkpoints; python -m stages.train makeup",
    "train_with_ray": "rm -r checkpoints; DRAN_CLUSTER_ADDRESS=local python -m stages.train makeup",
    "evaluate": "python -m stages.evaluate makeup",
    "report": "python -m stages.report",
}


def _shell(root: Path, script: str) -> None:
    path = {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}
    subprocess.run(["sh", "-ec", script], cwd=root, env=os.environ | path, check=True, capture_output=True)


def _seconds(photos: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        (root := Path(folder, "project")).joinpath(".dvc").mkdir(parents=True)
        for name in (*_COPIED, ".dvc/.gitignore"):
            (shutil.copytree if Path(name).is_dir() else shutil.copy)(name, root / name)
        dataset = {
            "layout": "mt",
            "path": "data/demo/mt",
            "labels": "mt",
            "test_list": "splits/default.txt",
            "size": 64,
        }
        run = {"task": "makeup", "dataset": "mt", "eval_dataset": "mt", "steps": 1, "network": {"width": 4}}
        listed = {
            "demo": {"mt": {"layout": "mt", "photos": photos}},
            "datasets": {"mt": dataset},
            "runs": {"makeup": run},
        }
        YAML().dump(listed | {"parsers": {}, "cluster": {"address": "none"}}, root / paths.PARAMS)
        _shell(root, _SHARE)
        return {name: seconds_of(partial(_shell, root, script)) for name, script in _WAITS.items()}


def measure(device: torch.device) -> Iterator[Result]:
    large, small = _seconds(10 * _PHOTOS), _seconds(_PHOTOS)
    yield from (summarised(f"wait.{name}", [(large[name], small[name])]) for name in _WAITS)
