"""Where each region lies in a batch of label maps: all that region-wise layers need of a mask."""

from typing import NamedTuple

import torch
from torch import Tensor


def resize_labels(labels: Tensor, height: int, width: int) -> Tensor:
    """Nearest-neighbour resizing of [B, H, W], sampled at pixel centres."""
    for axis, side in ((1, height), (2, width)):
        if labels.shape[axis] != side:
            centres = (2 * torch.arange(side, device=labels.device) + 1) * labels.shape[axis] // (2 * side)
            labels = labels.index_select(axis, centres)
    return labels


def shapes_must_be_static(tensor: Tensor) -> bool:
    """A shape that depends on the data makes the host wait for the device, and breaks a compiled graph."""
    return tensor.device.type != "cpu" or torch.compiler.is_compiling()


class RegionLayout(NamedTuple):
    """A batch's pixels as N rows, each in one group: a region of a sample, or the sample's pixels in no region.

    N is B·H·W. Only an uncompiled CPU run, which has no device to wait for, leaves out the pixels in no region.
    """

    labels: Tensor  # [B, H, W], with R for no region
    pixels: Tensor | None  # [N] flat positions of the rows; None when every pixel is a row
    region: Tensor  # [N]
    group: Tensor  # [N] sample * (R + 1) + region
    offset: Tensor  # [N, 2] row and column within the group's bounding box
    box: Tensor  # [B * (R + 1), 2] height and width; 1 for an empty group

    def rows(self, maps: Tensor) -> Tensor:
        """[B, H, W, ...] to [N, ...]."""
        flat = maps.flatten(0, 2)
        return flat if self.pixels is None else flat.index_select(0, self.pixels)

    def paste(self, rows: Tensor, maps: Tensor) -> Tensor:
        """A copy of `maps` [B, H, W, ...] with `rows` in their places."""
        flat = rows if self.pixels is None else maps.flatten(0, 2).index_copy(0, self.pixels, rows)
        return flat.view(maps.shape)

    def feature_rows(self, features: Tensor) -> Tensor:
        """[B, C, H, W] to [N, C], in at least fp32: sums over thousands of pixels do not survive bf16."""
        return self.rows(features.permute(0, 2, 3, 1)).to(torch.promote_types(features.dtype, torch.float32))


def locate(labels: Tensor, regions: int) -> RegionLayout:
    """Lay out integer labels [B, H, W]. A label outside range(regions) belongs to no region."""
    batch, height, width = labels.shape
    labels = labels.long()
    labels = torch.where((labels >= 0) & (labels < regions), labels, regions)
    flat = labels.flatten()
    pixels = None if shapes_must_be_static(labels) else (flat < regions).nonzero().squeeze(1)
    index = torch.arange(flat.shape[0], device=labels.device) if pixels is None else pixels

    region = flat.index_select(0, index)
    group = index // (height * width) * (regions + 1) + region
    position = torch.stack([index // width % height, index % width], dim=1)
    per_axis = group[:, None].expand(-1, 2)
    corners = position.new_zeros(batch * (regions + 1), 2)
    first = (corners + max(height, width)).scatter_reduce(0, per_axis, position, "amin")
    last = corners.scatter_reduce(0, per_axis, position, "amax")
    offset = position - first.index_select(0, group)
    return RegionLayout(labels, pixels, region, group, offset, (last - first + 1).clamp_min(1))
