"""Colour histograms per region, and matching them, for a whole batch on the device.

Pictures are uint8 [B, 3, H, W]. Region maps are [B, H, W], from 0 to `count`, which is no region.
"""

import torch
from torch import Tensor

LEVELS = 256


def _bins(pictures: Tensor, regions: Tensor) -> Tensor:
    return (regions[:, None] * LEVELS + pictures).flatten(2)


def cumulative_histograms(pictures: Tensor, regions: Tensor, count: int) -> Tensor:
    """[B, 3, count + 1, 256]: how many of a region's pixels are at or below each level."""
    bins = _bins(pictures, regions)
    counts = bins.new_zeros(*bins.shape[:2], (count + 1) * LEVELS).scatter_add(2, bins, torch.ones_like(bins))
    return counts.unflatten(2, (count + 1, LEVELS)).cumsum(3)


def match_histograms(pictures: Tensor, regions: Tensor, own: Tensor, wanted: Tensor) -> Tensor:
    """Send each level to the lowest one whose cumulative share in `wanted` is at least its share in `own`.

    The result means nothing in a region that `wanted` lacks.
    """
    # Cross-multiplied counts compare the shares exactly, so ties fall the same way on every device.
    table = torch.searchsorted(wanted * own[..., -1:], own * wanted[..., -1:])
    return table.flatten(2).gather(2, _bins(pictures, regions)).view(pictures.shape).to(torch.uint8)
