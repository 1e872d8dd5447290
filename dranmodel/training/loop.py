"""The training loop. With a torch process group it is one of several data-parallel workers."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, Subset

from dranmodel import workers
from dranmodel.errors import DranError, explaining_memory
from dranmodel.photos.write import write_picture
from dranmodel.precision import autocast, compute_dtype
from dranmodel.settings import RunSettings
from dranmodel.training.batches import Batches, BatchParts, Pool
from dranmodel.training.checkpoints import checkpoints_up_to, read_checkpoint, save_checkpoint
from dranmodel.training.history import History
from dranmodel.training.learner import Learner
from dranmodel.training.objective import Batch, Objective
from dranmodel.training.validation import Reading, Validator, Watch, read

LOSSES, VALIDATION, SAMPLES = "losses.csv", "validation.csv", "samples"
_PREVIEWS, _VALIDATION_BATCH, _CALIBRATION_BATCH = 6, 8, 8
_CALIBRATION_PICTURES = 256
_GPU_LOADERS = 4  # On a CPU, loader processes would only take cores from the step.


class Progress(NamedTuple):
    step: int
    totals: dict[str, float]  # Each network's mean loss since the last report; empty in the first, at the start
    validation: tuple[str, Reading] | None = None  # The error's name, and this step's reading
    saved: bool = False  # This step has a checkpoint.
    seconds: float = 0  # That the steps since the last report took
    waiting: float = 0  # The part of those seconds spent waiting for data


@dataclass(frozen=True)
class Job:
    run: RunSettings
    objective: Callable[[], Objective]
    pools: Sequence[Pool]
    validation_pools: Sequence[Pool]  # Empty if the dataset has none
    folder: Path  # For checkpoints, losses and samples. Training continues from what it holds.
    demo: bool = False
    validator: Callable[[torch.device], Validator] | None = None


def sample_path(folder: Path, step: int) -> Path:
    return folder / SAMPLES / f"step-{step:08}.jpg"


def out_of_memory(run: RunSettings) -> str:
    return (
        f"training ran out of memory with batch_size {run.batch_size} and accumulation {run.accumulation}; raise the "
        "run's accumulation, which splits each batch into that many parts, or use more workers or a smaller size"
    )


def train(job: Job, device: torch.device, report: Callable[[Progress], None] = lambda progress: None) -> nn.Module:
    """Train to `job.run.steps`, and return the averaged network. Only the first worker reads, writes and reports."""
    with explaining_memory(out_of_memory(job.run)):
        return _train(job, device, report)


def _train(job: Job, device: torch.device, report: Callable[[Progress], None]) -> nn.Module:
    run, first = job.run, workers.rank() == 0
    learner, history, watch = _start(job, device)
    build_validator = job.validator if job.validation_pools else None
    validator = build_validator(device) if build_validator and first else None
    if first:
        report(Progress(learner.steps_done, {}))

    on_gpu = device.type == "cuda"
    loader = DataLoader(
        BatchParts(job.pools, run, workers.rank(), workers.count()),
        batch_size=None,
        sampler=range(learner.steps_done, run.steps),
        num_workers=_GPU_LOADERS if on_gpu else 0,
        pin_memory=on_gpu,
    )
    unread, waits, since = [], list[float](), time.perf_counter()
    for parts in _timed(loader, waits):
        unread.append(learner.step(*parts))
        step = learner.steps_done
        saving = step % run.checkpoint_every == 0 or step == run.steps
        validating = build_validator is not None and (saving or step % run.validation.every == 0)
        if not (saving or validating or step % run.log_every == 0):
            continue
        progress = Progress(step, history.extend(unread, step), seconds=time.perf_counter() - since, waiting=sum(waits))
        collapse = None
        if first:
            if saving or validating:
                learner.settle_average(_calibration(job, step))
            with _writing(job.folder, step):
                if validator and validating and (reading := _validate(job, learner, validator, watch)):
                    progress, collapse = progress._replace(validation=(validator.name, reading)), watch.collapse()
                if saving or collapse:
                    _write_preview(job, learner)
                    history.write_csv(job.folder / LOSSES)
                    save_checkpoint(job.folder, step, learner.state() | history.state() | watch.state(step))
            report(progress._replace(saved=bool(saving or collapse)))
        if validating and step < run.steps and workers.from_first(collapse):
            if first:
                raise DranError(collapse)
            break  # Failing too would end the job before the first worker has stored its checkpoint.
        unread.clear()
        waits.clear()
        since = time.perf_counter()
    return learner.average


def _timed(loader: DataLoader, waits: list[float]) -> Iterator[list[Batch]]:
    asked = time.perf_counter()
    for parts in loader:
        if isinstance(parts, DranError):
            raise parts
        waits.append(time.perf_counter() - asked)
        yield parts
        asked = time.perf_counter()


@contextmanager
def _writing(folder: Path, step: int) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DranError(
            f"cannot save step {step} in {folder} ({error}). Earlier checkpoints are intact: "
            "make room there, then run this again to continue"
        ) from error


def _start(job: Job, device: torch.device) -> tuple[Learner, History, Watch]:
    torch.manual_seed(job.run.seed)
    torch.backends.cudnn.benchmark = True
    learner = Learner(job.objective(), device, compute_dtype(job.run.precision, device), job.run.average_decay)
    learner.accelerate(job.run.compiles(device.type == "cuda"), job.run.cuda_graph)
    history, tensors = History(), {}
    if workers.rank() == 0 and (saved := checkpoints_up_to(job.folder, job.run.steps)):
        tensors = read_checkpoint(saved[-1])
        learner.restore(tensors)
        history.restore(tensors)
    # Even at step 0: one seed gives other weights on another kind of processor.
    if workers.rank() > 0:
        learner.restore(workers.from_first({}))
    elif workers.count() > 1:
        workers.from_first({name: tensor.cpu() for name, tensor in learner.state().items()})
    return learner, history, Watch(job.run.validation, tensors)


def _validate(job: Job, learner: Learner, validator: Validator, watch: Watch) -> Reading | None:
    """Of the averaged weights, on the same pictures every time."""
    pictures = min(job.run.validation.pictures, 2 * max(len(pool.samples) for pool in job.validation_pools))
    # Before the first scheduled reading there is nothing to compare with, so a trial run can stay short.
    if learner.steps_done < job.run.validation.every:
        pictures = min(pictures, learner.steps_done * job.run.batch_size)
    source = Batches(job.validation_pools, _VALIDATION_BATCH, seed=0)
    batches = (source[number].to(learner.device) for number in range(-(-pictures // _VALIDATION_BATCH)))
    baseline = next((reading.baseline for reading in watch.scheduled()), None)
    with torch.no_grad(), autocast(learner.device, learner.dtype):
        reading = read(validator, learner.average, batches, learner.steps_done, baseline)
    if math.isnan(reading.error):  # No picture has one: say, all are of one domain.
        return None
    watch.record(validator.name, reading, learner.average.state_dict)
    watch.write_csv(job.folder / VALIDATION)
    return reading


def _calibration(job: Job, step: int) -> Iterator[Batch]:
    """One pass over a random part of the first pool, with an equal share for each domain, so that none is missed."""
    samples, domains = job.pools[0]
    numbers = np.array(domains or [0] * len(samples))
    order, kinds = np.random.default_rng(job.run.seed).permutation(len(samples)), np.unique(numbers)
    share = -(-min(_CALIBRATION_PICTURES, step * job.run.batch_size) // len(kinds))  # A trial run stays short.
    chosen = [int(index) for kind in kinds for index in order[numbers[order] == kind][:share]]
    pool = Pool(Subset(samples, chosen), numbers[chosen].tolist())  # type: ignore[arg-type]
    size = min(job.run.batch_size, _CALIBRATION_BATCH)  # One worker does this alone.
    batches = Batches([pool], size, job.run.seed)
    return (batches[number] for number in range(-(-len(chosen) // size)))


def _write_preview(job: Job, learner: Learner) -> None:
    batch = Batches(job.validation_pools or job.pools, _PREVIEWS, seed=0)[0].to(learner.device)
    with torch.no_grad(), autocast(learner.device, learner.dtype):
        picture = learner.objective.preview(learner.average, batch, job.demo)
    write_picture(sample_path(job.folder, learner.steps_done), picture)
