"""A batch is a function of the seed and the step, so resuming is exact and the worker count does not matter."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch.utils.data import Dataset

from dranmodel.errors import DranError
from dranmodel.photos.tensors import stack_samples
from dranmodel.settings import RunSettings
from dranmodel.training.objective import DRAWS, Batch


class Samples(Protocol):
    """Each is a photo [H, W, 3] and a mask [H, W], uint8."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> tuple[np.ndarray, np.ndarray]: ...


class Pool(NamedTuple):
    """What a part of each batch is drawn from."""

    samples: Samples
    domains: Sequence[int] = ()  # Each sample's, if a task needs them


@lru_cache(maxsize=32)
def _order(seed: int, pool: int, epoch: int, size: int) -> np.ndarray:
    return np.random.default_rng([seed, pool, epoch]).permutation(size)


class Batches(Dataset[Batch]):
    """Indexed by step. Each pool is gone through in a fresh order every epoch; a worker takes its slice."""

    def __init__(self, pools: Sequence[Pool], batch_size: int, seed: int, rank: int = 0, workers: int = 1) -> None:
        self.pools, self.batch_size, self.seed = pools, batch_size, seed
        self.slots = range(rank * batch_size // workers, (rank + 1) * batch_size // workers)

    def __getitem__(self, step: int) -> Batch:
        samples, chance, noise, domains = [], [], [], []
        for number, pool in enumerate(self.pools):
            for slot in self.slots:
                epoch, position = divmod(step * self.batch_size + slot, len(pool.samples))
                index = int(_order(self.seed, number, epoch, len(pool.samples))[position])
                rng = np.random.default_rng([self.seed, number, step, slot])
                samples.append(pool.samples[index])
                chance.append(rng.random(DRAWS, np.float32))
                noise.append(rng.standard_normal((1, *samples[-1][1].shape), np.float32))
                domains.append(pool.domains[index] if pool.domains else 0)
        return Batch(*stack_samples(samples), *(torch.from_numpy(np.array(own)) for own in (chance, noise, domains)))


class BatchParts(Dataset[list[Batch] | DranError]):
    """A worker's slice of each part of a step's batch. What a part holds does not depend on the worker count."""

    def __init__(self, pools: Sequence[Pool], run: RunSettings, rank: int, workers: int) -> None:
        slices = workers * run.accumulation
        self.parts = [Batches(pools, run.batch_size, run.seed, own, slices) for own in range(rank, slices, workers)]

    def __getitem__(self, step: int) -> list[Batch] | DranError:
        try:
            return [part[step] for part in self.parts]
        except DranError as error:  # Raised in a loader's process, it would come back with a traceback for a message.
            return error
