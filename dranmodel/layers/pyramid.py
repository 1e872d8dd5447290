"""Spatiality-aware pyramid pooling, for all regions and samples at once.

Each level cuts a region's bounding box into a grid of cells. All cells are rows of one table, so pooling
is a scatter-add over the reference, and resizing a grid onto the source's box is a gather.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn

from dranmodel.layers.layout import RegionLayout
from dranmodel.layers.resampling import taps
from dranmodel.settings import Resizing

Level = int | Literal["half"]
EPSILON = 1e-5
_HALF = 0  # How "half" is written in a tensor of levels.


class Moments(NamedTuple):
    mean: Tensor  # [cells, C]
    deviation: Tensor  # [cells, C]
    pixels: Tensor  # [cells]
    centred: Tensor  # [N, C] each row less its cell's mean


def _sums(rows: Tensor, cell: Tensor, cells: int) -> Tensor:
    zeros = rows.new_zeros(cells, rows.shape[1])
    if torch.compiler.is_exporting():  # `index_add` would become ScatterND, whose threads race in ONNX Runtime.
        return zeros.scatter_add(0, cell[:, None].expand_as(rows), rows)
    return zeros.index_add_(0, cell, rows)


def moments(rows: Tensor, cell: Tensor, cells: int) -> Moments:
    """Statistics of rows [N, C] by cell. Two passes: a sum of squares loses near-flat cells to cancellation."""
    count = cell.new_zeros(cells).scatter_add(0, cell, torch.ones_like(cell))
    share = count.clamp_min(1)[:, None].to(rows.dtype).reciprocal()  # A quotient's gradient costs twice a product's.
    mean = _sums(rows, cell, cells) * share
    centred = rows - mean.index_select(0, cell)
    variance = _sums(centred * centred, cell, cells) * share
    return Moments(mean, (variance + EPSILON).sqrt(), count, centred)


class Pooled(NamedTuple):
    """A pooled batch of references. Indexing the last three fields by sample pairs them with other sources."""

    table: Tensor  # [cells, 2, C] each cell's mean and deviation
    filled: Tensor  # [cells] whether any pixel fell in the cell
    whole: Tensor  # [B, R + 1] the row that covers the whole region
    start: Tensor  # [B, R + 1, K] the first row of each level's grid
    grid: Tensor  # [B, R + 1, K, 2]

    def flattened(self, statistics: Tensor, chosen: Tensor) -> "Pooled":
        """With one cell of `statistics` [B, R + 1, 2, C] for every level of the chosen regions (bool [B, R + 1])."""
        rows = self.table.shape[0] + torch.arange(chosen.numel(), device=chosen.device).view(chosen.shape)
        return Pooled(
            table=torch.cat([self.table, statistics.flatten(0, 1)]),
            filled=torch.cat([self.filled, chosen.flatten()]),
            whole=torch.where(chosen, rows, self.whole),
            start=torch.where(chosen[..., None], rows[..., None], self.start),
            grid=torch.where(chosen[..., None, None], 1, self.grid),
        )


def _cell(layout: RegionLayout, start: Tensor, grid: Tensor) -> Tensor:
    """Each pixel's table row at one level, from `start` [groups] and `grid` [groups, 2]."""
    grid = grid.index_select(0, layout.group)
    block = layout.offset * grid // layout.box.index_select(0, layout.group)
    return start.index_select(0, layout.group) + block[:, 0] * grid[:, 1] + block[:, 1]


def _most_cells(level: Level, height: int, width: int) -> int:
    if level == "half":
        return (height + 1) // 2 * ((width + 1) // 2)
    return min(level, height) * min(level, width)


class Pyramid(nn.Module):
    """Has no weights. Shorter pyramids are padded to K levels with level 1, which the gate then ignores."""

    sides: Tensor

    def __init__(self, levels: Sequence[Sequence[Level]], resizing: Resizing) -> None:
        super().__init__()
        self.resizing = resizing
        self.depth = max(map(len, levels))
        self.padded: list[list[Level]] = [[*own, *[1] * (self.depth - len(own))] for own in [*levels, []]]
        sides = [[_HALF if level == "half" else level for level in own] for own in self.padded]
        self.register_buffer("sides", torch.tensor(sides)[..., None], persistent=False)

    def pool(self, rows: Tensor, layout: RegionLayout) -> Pooled:
        batch, height, width = layout.labels.shape
        groups = layout.box.shape[0]
        box = layout.box.view(batch, -1, 1, 2)
        grid = torch.where(self.sides == _HALF, (box + 1) // 2, torch.minimum(self.sides, box))

        whole = torch.arange(groups, device=rows.device)
        tables, starts, used = [moments(rows, layout.group, groups)], [], groups
        for k in range(self.depth):
            if all(own[k] == 1 for own in self.padded):
                starts.append(whole)
                continue
            level_grid = grid[:, :, k].flatten(0, 1)
            sizes = level_grid[:, 0] * level_grid[:, 1]
            start = sizes.cumsum(0) - sizes
            worst_case = batch * sum(_most_cells(own[k], height, width) for own in self.padded)
            cells = worst_case if layout.pixels is None else int(sizes.sum())
            tables.append(moments(rows, _cell(layout, start, level_grid), cells))
            starts.append(start + used)
            used += cells
        return Pooled(
            table=torch.cat([torch.stack([table.mean, table.deviation], dim=1) for table in tables]),
            filled=torch.cat([table.pixels for table in tables]) > 0,
            whole=whole.view(batch, -1),
            start=torch.stack(starts, dim=1).view(batch, -1, self.depth),
            grid=grid,
        )

    def spread(self, pooled: Pooled, layout: RegionLayout) -> tuple[list[Tensor], Tensor]:
        """Each level's β and γ [N, 2, C] at the source's rows, and which rows [N] have a region in the reference."""
        whole = pooled.whole.flatten().index_select(0, layout.group)

        def statistics(cell: Tensor) -> Tensor:
            return pooled.table.index_select(0, torch.where(pooled.filled.index_select(0, cell), cell, whole))

        levels = []
        for k in range(self.depth):
            start, grid = pooled.start[:, :, k].flatten(), pooled.grid[:, :, k].flatten(0, 1)
            if all(own[k] == 1 for own in self.padded):
                levels.append(pooled.table.index_select(0, whole))
            elif self.resizing == "nearest":
                levels.append(statistics(_cell(layout, start, grid)))
            else:
                first, *others = (statistics(cell) * share for cell, share in taps(layout, start, grid, self.resizing))
                levels.append(sum(others, first))
        return levels, pooled.filled.index_select(0, whole) & (layout.region < len(self.padded) - 1)
