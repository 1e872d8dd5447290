"""The whole training loop, reading real shards, under Ray and bare. Each is timed in a fresh process."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

import torch

from benchmarks.timing import Result, summarised
from dranmodel.makeup.config import MakeupRun
from dranmodel.regions.schemes import SCHEMES
from stages import paths
from stages.cluster.dispatch import perform, perform_here
from stages.draw import draw_dataset
from stages.jobs import Training
from stages.params.schema import Cluster, Dataset, Demo
from stages.shards.build import build_shards
from stages.shards.labelling import Labelling
from stages.shards.read import ShardSet
from stages.trial import Pace, Trial

_ROUNDS = 3
# The shorter the step, the more Ray's own work shows.
_SMALL = {"network": {"width": 16, "residual_blocks": 1}, "discriminator_width": 16, "losses": {"perceptual": 0}}
_CASES = {"small": (96, 155, _SMALL), "paper": (256, 20, {})}  # The pictures' size, the steps and the settings


def _pace(trial: Trial, way: str) -> Pace:
    command = [sys.executable, "-m", __name__, way, trial.model_dump_json()]
    root = {"PYTHONPATH": str(Path(__file__).parent.parent)}
    done = subprocess.run(command, env=os.environ | root, stdout=subprocess.PIPE, check=True)
    return Pace(*json.loads(done.stdout.splitlines()[-1]))


def measure(device: torch.device) -> Iterator[Result]:
    pretrained = paths.PRETRAINED.resolve()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        paths.PRETRAINED.symlink_to(pretrained)
        Path("none.txt").touch()
        draw_dataset(Demo(layout="mt", photos=100), Path("raw"))
        for name, (size, steps, settings) in _CASES.items():
            dataset = Dataset(layout="mt", path=Path("raw"), labels="mt", test_list=Path("none.txt"), size=size)
            build_shards(dataset, Labelling(SCHEMES["mt"]), paths.SHARDS / name)
            run = MakeupRun.model_validate(
                {"task": "makeup", "recipe": "paper", "dataset": name, "eval_dataset": name, "steps": 1} | settings
            )
            training = Training.planned(name, run, ShardSet(paths.SHARDS / name), validated=False)
            trial = Trial(training=training, steps=steps)
            paces = [(_pace(trial, "ray"), _pace(trial, "bare")) for _ in range(_ROUNDS)]
            result = summarised(f"ray.{name}_step", [(ray.step_seconds, bare.step_seconds) for ray, bare in paces])
            yield result | {"waiting_share": max(ray.waiting_share for ray, _ in paces)}


if __name__ == "__main__":
    news: list[list] = []
    (perform if sys.argv[1] == "ray" else perform_here)(
        Trial.model_validate_json(sys.argv[2]), Cluster(), Path(), news.append
    )
    print(json.dumps(news[-1]))
