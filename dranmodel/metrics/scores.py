"""Scores with bootstrap intervals, in memory that does not grow with the test set.

This is the Bayesian bootstrap (Rubin, 1981): each replicate gives every unit, a person or else a picture, a random
weight. The weights follow from the unit alone, so neither the order nor the size of batches matters, a person's photos
count as one draw, and a model and its baselines share their replicates.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.special import ndtri, stdtrit
from torch import Tensor

from dranmodel import workers

REPLICATES = 200
_INTERVAL = (0.025, 0.975)


def replicate_weights(*units: Tensor) -> Tensor:
    """[B, 1 + REPLICATES]. The first column, all ones, gives the score itself. A pair has two tensors of units."""
    draws = [[np.random.default_rng(unit).exponential(size=REPLICATES) for unit in own.tolist()] for own in units]
    weights = math.prod(torch.from_numpy(np.array(own)) for own in draws)
    return torch.nn.functional.pad(torch.as_tensor(weights), (1, 0), value=1)


class Score(NamedTuple):
    name: str  # Dotted, such as "pfdm.lips"
    of: str  # The model, or a baseline
    value: float | None  # None when no sample has it
    low: float | None  # The 95% interval; None for a single sample
    high: float | None
    samples: int
    backbone: str | None  # The network that measured it
    replicates: tuple[float, ...] = ()  # The value, then each replicate's: for comparing two models

    @classmethod
    def estimated(cls, name: str, of: str, replicates: Tensor, samples: int, backbone: str | None = None) -> "Score":
        """From the value and its replicates [1 + REPLICATES]."""
        if samples < 2:  # Resampling one shows no spread.
            replicates = torch.cat([replicates[:1], replicates[1:] * math.nan])
        low, high = replicates[1:].nanquantile(replicates.new_tensor(_INTERVAL)).tolist()
        numbers = float(replicates[0]), low, high
        value, *interval = (round(number, 5) if math.isfinite(number) else None for number in numbers)
        return cls(name, of, value, interval[0], interval[1], samples, backbone, tuple(replicates.tolist()))

    def widened(self, units: int) -> "Score":
        """To Student's interval: over 7 people, the bootstrap's own holds the true mean only 84 times in 100."""
        ratio = stdtrit(units - 1, _INTERVAL[1]) / ndtri(_INTERVAL[1])
        factor = ratio * math.sqrt((units + 1) / (units - 1)) if units > 1 else math.nan
        value, others = torch.tensor(self.replicates, dtype=torch.float64).tensor_split([1])
        replicates = torch.cat([value, value + float(factor) * (others - value)])
        return self.estimated(self.name, self.of, replicates, self.samples, self.backbone)


class Means:
    """Running means. NaN marks a sample that has no such score."""

    def __init__(self) -> None:
        self._sums: dict[tuple[str, str, str | None], Tensor] = defaultdict(
            lambda: torch.zeros(2, 1 + REPLICATES, dtype=torch.float64)
        )

    def add(self, name: str, of: str, values: Tensor, weights: Tensor, backbone: str | None = None) -> None:
        values = values.double().cpu().reshape(-1)
        self._sums[name, of, backbone] += torch.stack([values.nan_to_num(), (~values.isnan()).double()]) @ weights

    def join_workers(self) -> None:
        """Add the other workers' samples. Each must call it, once."""
        shares = workers.gathered(dict(self._sums))
        self._sums.clear()
        for share in shares:
            for key, sums in share.items():
                self._sums[key] += sums

    def scores(self) -> list[Score]:
        return [
            Score.estimated(name, of, total / count, int(count[0]), backbone)
            for (name, of, backbone), (total, count) in self._sums.items()
        ]


def nested(scores: Iterable[Score]) -> dict[str, Any]:
    """The values alone, under the parts of their names."""
    tree: dict[str, Any] = {}
    for score in scores:
        branch = tree
        for part in score.name.split("."):
            branch = branch.setdefault(part, {})
        branch[score.of] = score.value
    return tree
