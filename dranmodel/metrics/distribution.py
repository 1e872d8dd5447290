"""The distances behind FID and KID, between the features of real and of generated pictures."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torchmetrics.image.fid import FrechetInceptionDistance
from torchmetrics.image.kid import poly_kernel

from dranmodel import workers
from dranmodel.metrics.scores import Score, replicate_weights

_KERNEL_PICTURES = 1000  # On each side: the usual size of KID's subsets
_SPREAD_PICTURES = 300  # On each side, for the Fréchet distance's interval: a replicate's cost is cubic in it.


class _Kept(NamedTuple):
    features: Tensor  # [N, D]
    units: Tensor  # [N]
    lots: Tensor  # [N] a random number each

    def lowest(self, count: int) -> "_Kept":
        chosen = self.lots.argsort()[:count]
        return _Kept(*(field[chosen] for field in self))


class _Extracted(nn.Identity):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.num_features = width  # The name that torchmetrics looks for


def kernel_distance(one: _Kept, other: _Kept) -> Tensor:
    """KID's unbiased squared MMD, for each replicate.

    Unlike torchmetrics' class it draws no subsets, and it leaves out pairs from one unit: a picture and its own
    reconstruction are not independent, and would make the distance negative.
    """

    def mean_kernel(rows: _Kept, columns: _Kept) -> Tensor:
        apart = (rows.units[:, None] != columns.units).double()
        down, across = replicate_weights(rows.units), replicate_weights(columns.units)
        kernel = poly_kernel(rows.features, columns.features) * apart
        return (down * (kernel @ across)).sum(0) / (down * (apart @ across)).sum(0)

    return mean_kernel(one, one) + mean_kernel(other, other) - 2 * mean_kernel(one, other)


def frechet_replicates(one: _Kept, other: _Kept) -> Tensor:
    """From products between samples, which are far fewer than those between features."""
    products, distances = one.features @ other.features.T, []
    lengths = [own.features.square().sum(1) for own in (one, other)]
    for down, across in zip(*(replicate_weights(own.units).T for own in (one, other)), strict=True):
        down, across = down / down.sum(), across / across.sum()
        between_means = down @ products @ across
        centred = products - (products @ across)[:, None] - down @ products + between_means
        root_trace = torch.linalg.svdvals(down.sqrt()[:, None] * centred * across.sqrt()).sum()
        distances.append(down @ lengths[0] + across @ lengths[1] - 2 * (between_means + root_trace))
    return torch.stack(distances)


class Distances:
    """One set of generated pictures against one of real ones. It keeps sums, and a bounded sample of each."""

    def __init__(self, width: int) -> None:
        self._frechet = FrechetInceptionDistance(_Extracted(width), sync_on_compute=False)
        empty = _Kept(torch.zeros(0, width).double(), torch.zeros(0).long(), torch.zeros(0).double())
        self._frechet.update(empty.features, True)  # It cannot compute without one, and a worker may have no picture.
        self._kept = {True: empty, False: empty}
        self._lots = {real: np.random.PCG64(0) for real in self._kept}

    def skip(self, count: int, real: bool) -> None:
        """Pass over the pictures that earlier workers take."""
        self._lots[real].advance(count)

    def add(self, features: Tensor, units: Tensor, real: bool) -> None:
        """Which are kept depends on the pictures' order, and not on how they are batched or shared."""
        lots = torch.from_numpy(np.random.Generator(self._lots[real]).random(len(units)))
        new = _Kept(features.double().cpu(), units, lots)
        self._frechet.update(new.features, real)
        self._keep([self._kept[real], new], real)

    def join_workers(self, real: bool) -> None:
        for name in ("sum", "cov_sum", "num_samples"):
            workers.add_up(getattr(self._frechet, f"{'real' if real else 'fake'}_features_{name}"))
        self._keep(workers.gathered(self._kept[real]), real)

    def _keep(self, candidates: Sequence[_Kept], real: bool) -> None:
        self._kept[real] = _Kept(*map(torch.cat, zip(*candidates, strict=True))).lowest(_KERNEL_PICTURES)

    def measure(self) -> "Measured":
        reals, fakes = self._kept[True], self._kept[False]
        kernel = kernel_distance(reals, fakes) if len(reals.units) and len(fakes.units) else None
        if kernel is None or kernel[0].isnan():  # Either side has fewer than two units.
            return Measured(replicate_weights(torch.tensor([0])).expand(2, -1) * torch.nan, (0, 0))
        # Resampling inflates the Fréchet distance, so its replicates give the spread and not the level.
        spread = frechet_replicates(reals.lowest(_SPREAD_PICTURES), fakes.lowest(_SPREAD_PICTURES))[1:]
        frechet = self._frechet.compute() + nn.functional.pad(spread - spread.mean(), (1, 0))
        samples = int(self._frechet.fake_features_num_samples), len(fakes.units)
        return Measured(torch.stack([frechet.clamp_min(0), kernel]), samples)


class Measured(NamedTuple):
    replicates: Tensor  # [2, 1 + REPLICATES] the Fréchet and the kernel distance
    samples: tuple[int, int]  # Generated pictures behind each


def mean_distances(names: Sequence[str], of: str, parts: Sequence[Measured], backbone: str) -> list[Score]:
    """The Fréchet and the kernel distance, each averaged over the parts that have enough pictures."""
    means = torch.stack([part.replicates for part in parts]).nanmean(0)
    return [
        Score.estimated(name, of, means[kind], sum(part.samples[kind] for part in parts), backbone)
        for kind, name in enumerate(names)
    ]
