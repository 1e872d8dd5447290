"""Check a cluster before a long run."""

import math
import tempfile
from datetime import timedelta
from pathlib import Path

from dranmodel.backbones.catalogue import CATALOGUE
from dranmodel.errors import DranError
from dranmodel.settings import RunSettings
from stages import paths
from stages.cluster.dispatch import perform
from stages.cluster.versions import versions
from stages.command import run_stage
from stages.jobs import judge_files
from stages.params.schema import Params
from stages.train import planned
from stages.trial import Pace, Preflight


def expected_seconds(run: RunSettings, pace: Pace) -> float:
    one, other = run.checkpoint_every, run.validation.every
    before_last = run.steps - 1
    pauses = 1 + before_last // one + before_last // other - before_last // math.lcm(one, other)
    return run.steps * pace.step_seconds + pauses * pace.pause_seconds


def preflight(params: Params, key: str) -> None:
    """Check every node, then give a run's peak memory and expected duration from twenty real steps."""
    training, _ = planned(params, key)
    if not all(weights.path(paths.PRETRAINED).exists() for weights in CATALOGUE):
        raise DranError("the pretrained weights are not here yet; run `dvc repro pretrained`")
    run, news = training.run, list[list]()
    if judge_files(key, run) is None:
        print(f"The duration leaves out validation, which needs `dvc repro judge@{key}`.")
        training = training.model_copy(update={"validated": False})
    print(f"This machine: {versions()}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        perform(Preflight(training=training), params.cluster, Path(folder), news.append)
    pace = Pace(*news[-1])
    print(
        f"Peak memory of a worker: {pace.peak_bytes / 2**30:.1f} GiB on {pace.device}",
        f"A step of {run.batch_size}: {pace.step_seconds:.3g} s, of which {pace.waiting_share:.1%} waits for data",
        f"Validation and a checkpoint: {pace.pause_seconds:.3g} s",
        f"Expected for {run.steps:,} steps: {timedelta(seconds=math.ceil(expected_seconds(run, pace)))}",
        sep="\n",
    )


if __name__ == "__main__":
    run_stage(preflight)
