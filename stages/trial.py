"""A few real steps of a run, to measure their time and memory."""

import resource
import sys
import tempfile
import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch

from dranmodel import workers
from dranmodel.training.loop import Progress, train
from stages.cluster.orders import Event, Tell, Work
from stages.jobs import Training

WARM_UP = 5  # Steps that are not timed


class Pace(NamedTuple):
    step_seconds: float
    waiting_share: float  # For data
    pause_seconds: float  # To validate and to write a checkpoint
    peak_bytes: int  # Of the worker that took most
    device: str


def _peak_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.max_memory_reserved(device)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


class Trial(Work):
    """Its one piece of news is the `Pace`. It leaves the run's checkpoints alone."""

    training: Training
    steps: int = 20

    def inputs(self) -> Iterable[Path]:
        return self.training.inputs()

    def out_of_memory(self) -> str:
        return self.training.out_of_memory()

    def perform(self, device: torch.device, folder: Path, tell: Tell) -> None:
        run, reports = self.training.run, list[tuple[float, Progress]]()
        short = {"steps": self.steps, "checkpoint_every": self.steps, "log_every": WARM_UP}
        short["compile"] = run.compiles(device.type == "cuda")  # As the whole run would
        run = run.model_copy(update=short | {"validation": run.validation.model_copy(update={"every": self.steps})})
        with tempfile.TemporaryDirectory() as scratch:
            job = replace(self.training.job(Path(scratch)), run=run)
            train(job, device, lambda progress: reports.append((time.perf_counter(), progress)))
        peak = max(workers.gathered(_peak_bytes(device)))
        if workers.rank() == 0:
            timed = [progress for _, progress in reports if progress.step > WARM_UP]
            seconds, (before, _), (after, last) = sum(own.seconds for own in timed), *reports[-2:]
            waiting, pause = sum(own.waiting for own in timed) / seconds, after - before - last.seconds
            tell(Event(Pace(seconds / (self.steps - WARM_UP), waiting, pause, peak, device.type)))


class Preflight(Trial):
    surveys = True
