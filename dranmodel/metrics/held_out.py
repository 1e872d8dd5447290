"""What a task's evaluation takes and gives."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple, Protocol

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from dranmodel.metrics.scores import Score
from dranmodel.photos.tensors import stack_samples
from dranmodel.workers import own_share

Progress = Callable[[int, int], None]  # Done by this worker, and in all


class Stream(Protocol):
    """Photos [H, W, 3] with their masks [H, W]. It can be gone through more than once."""

    @property
    def units(self) -> Sequence[int]:
        """A hash of each sample's person, or of the sample where that is not known."""

    def only(self, domain: str) -> "Stream": ...

    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> tuple[np.ndarray, np.ndarray]: ...

    def __iter__(self) -> Iterator[tuple[np.ndarray, np.ndarray]]: ...


class TestSet(Protocol):
    demo: bool

    def domains(self) -> list[str]: ...

    def stream(self, domain: str | None, limit: int) -> Stream:
        """The test pictures to score, which may be a user's group."""

    def partners(self, domain: str | None, limit: int) -> Stream:
        """Test pictures to pair them with, of any group."""

    def training(self, domain: str | None, limit: int | None) -> Stream: ...


class Samples(NamedTuple):
    pictures: Tensor  # uint8 [B, 3, H, W]
    masks: Tensor  # uint8 [B, H, W]
    units: Tensor  # [B], on the CPU


def _stacked(samples: Iterable[tuple[tuple[np.ndarray, np.ndarray], int]], device: torch.device) -> Samples:
    pairs, units = zip(*samples, strict=True)
    pictures, masks = stack_samples(pairs)
    return Samples(pictures.to(device), masks.to(device), torch.tensor(units))


def batched(stream: Stream, size: int, device: torch.device, order: Iterable[int] | None = None) -> Iterator[Samples]:
    """In the stream's own order, or at the given positions."""
    units = stream.units
    if order is None or order == range(len(stream)):
        samples: Iterator[tuple[tuple[np.ndarray, np.ndarray], int]] = zip(stream, units, strict=True)
    else:
        samples = ((stream[at], units[at]) for at in order)
    while batch := list(islice(samples, size)):
        yield _stacked(batch, device)


def own_batches(stream: Stream, size: int, device: torch.device, order: Sequence[int] = ()) -> Iterator[Samples]:
    """This worker's share of `batched`."""
    order = order or range(len(stream))
    own = own_share(len(order))
    return batched(stream, size, device, order[own.start : own.stop])


def drawn_from(stream: Stream, count: int, seed: int) -> list[int]:
    """`count` positions at random, none again before all have had a turn."""
    return np.resize(np.random.default_rng(seed).permutation(len(stream)), count).tolist()


class Outcome(NamedTuple):
    counts: dict[str, int]
    scores: list[Score]
    pictures: dict[str, Image.Image]
