"""Stretch a grid of cells smoothly over a region's box, as `F.interpolate` would."""

from collections.abc import Iterator
from itertools import product

import torch
from torch import Tensor

from dranmodel.layers.layout import RegionLayout
from dranmodel.settings import Resizing

_SHARPNESS = -0.75  # Of the cubic kernel, as in torch and OpenCV


def _cubic(distance: Tensor) -> Tensor:
    near = ((_SHARPNESS + 2) * distance - _SHARPNESS - 3) * distance**2 + 1
    return torch.where(distance <= 1, near, _SHARPNESS * (((distance - 5) * distance + 8) * distance - 4))


def taps(layout: RegionLayout, start: Tensor, grid: Tensor, resizing: Resizing) -> Iterator[tuple[Tensor, Tensor]]:
    """For each neighbouring cell of the layout's rows, its table row [N] and its share [N, 1, 1]."""
    start, grid = start.index_select(0, layout.group), grid.index_select(0, layout.group)
    position = (layout.offset + 0.5) * grid / layout.box.index_select(0, layout.group) - 0.5
    neighbours = []
    for step in range(-1, 3) if resizing == "bicubic" else range(2):
        block = position.floor() + step
        distance = (position - block).abs()
        share = _cubic(distance) if resizing == "bicubic" else 1 - distance
        neighbours.append((torch.minimum(block.long().clamp_min(0), grid - 1), share))
    for (down, down_share), (across, across_share) in product(neighbours, repeat=2):
        yield start + down[:, 0] * grid[:, 1] + across[:, 1], (down_share[:, 0] * across_share[:, 1])[:, None, None]
