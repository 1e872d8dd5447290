"""Batched operations on masks [B, H, W], with static shapes."""

import torch
import torch.nn.functional as F
from torch import Tensor

from dranmodel.precision import without_autocast
from dranmodel.regions.schemes import FACE


def covers(mask: Tensor, *names: str) -> Tensor:
    """Where a face mask shows any of the named regions."""
    first, *others = FACE.ids(*names)
    inside = mask == first
    for number in others:
        inside = inside | (mask == number)
    return inside


def grown_box(inside: Tensor, margin: int) -> Tensor:
    """Each sample's bounding box of `inside`, filled and grown by `margin` pixels. Empty stays empty."""

    def span(occupied: Tensor) -> Tensor:
        grown = F.max_pool1d(occupied[:, None].float(), 2 * margin + 1, stride=1, padding=margin)[:, 0]
        so_far = grown.cumsum(1)
        return (so_far > 0) & (so_far - grown < so_far[:, -1:])

    return span(inside.any(2))[:, :, None] & span(inside.any(1))[:, None, :]


def box_blur(maps: Tensor, radius: int) -> Tensor:
    """Of float [B, C, H, W]. As two matrix products, its cost does not grow with the radius."""
    places = (torch.arange(side, device=maps.device) for side in maps.shape[2:])
    down, across = (((own[:, None] - own).abs() <= radius).to(maps.dtype) for own in places)
    with without_autocast(maps):
        return down @ maps @ across / (down.sum(1, keepdim=True) * across.sum(0))


def fade_inwards(inside: Tensor, radius: int) -> Tensor:
    """Weights [B, 1, H, W] that are 0 outside and reach 1 at `radius` pixels inside."""
    weight = inside[:, None].float()
    return weight * (2 * box_blur(weight, radius) - 1).clamp_min(0)


def region_areas(regions: Tensor, count: int) -> Tensor:
    """Pixels [B, count] in each region. Labels run from 0 to `count`, which is no region."""
    flat = regions.flatten(1)
    return flat.new_zeros(flat.shape[0], count + 1).scatter_add(1, flat, torch.ones_like(flat))[:, :count]


def per_pixel(values: Tensor, regions: Tensor) -> Tensor:
    """Paint each region's value [B, R] over its pixels [B, H, W]; no region gets zero."""
    return F.pad(values, (0, 1)).gather(1, regions.flatten(1)).view(regions.shape)


def look_up(table: Tensor, mask: Tensor) -> Tensor:
    """Each id's entry in a table [256]."""
    return table.index_select(0, mask.flatten().long()).view(mask.shape)


def centres(inside: Tensor) -> Tensor:
    """The x and y [..., 2], from -1 to 1, of the middle of bool areas [..., H, W]. An empty one gives zeros."""
    weight = inside.float()
    down, across = ((2 * torch.arange(side, device=inside.device) + 1) / side - 1 for side in inside.shape[-2:])
    sums = torch.stack([(weight.sum(-2) * across).sum(-1), (weight.sum(-1) * down).sum(-1)], dim=-1)
    return sums / weight.sum((-2, -1)).clamp_min(1)[..., None]
