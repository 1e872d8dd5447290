"""The generator's norm: batch norm, then SPADE from the mask, mixed with DRAN from the reference."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from dranmodel.layers.dran import DRAN, Style
from dranmodel.layers.layout import RegionLayout
from dranmodel.layers.pyramid import EPSILON
from dranmodel.layers.spade import BatchNorm, MaskPath, modulated
from dranmodel.precision import without_autocast
from dranmodel.synthesis.config import Network

_LARGE_MAP = 2**20
_NOISE_SHIFT = 7919  # A prime: each norm reads the one noise map from another place.


def _lean[T](function: Callable[..., T], features: Tensor, *others: object) -> T:
    """On large maps, work DRAN out again for the gradient: its fp32 tables would be most of a step's memory."""
    if features.requires_grad and features.numel() > _LARGE_MAP:
        return checkpoint(function, features, *others, use_reentrant=False, preserve_rng_state=False)
    return function(features, *others)


class Look(NamedTuple):
    """A batch of encoded references."""

    styles: list[Style]  # One per styled norm
    present: Tensor  # [B, R] the regions that have a style


class Condition(NamedTuple):
    """What the norms at one size take."""

    members: Tensor  # [B, R, H, W] the one-hot mask
    noise: Tensor  # [B, at least H·W]
    layout: RegionLayout | None = None
    looks: Sequence[Look] = ()
    shares: Sequence[Tensor] = ()  # Each look's share of each region [B, R]
    styled: Tensor | None = None  # [B, 1, H, W] where some look has the region


class MaskNorm(nn.Module):
    def __init__(self, channels: int, regions: int, config: Network, position: int) -> None:
        super().__init__()
        self.position = position
        self.noise_scale = nn.Parameter(torch.zeros(channels))
        self.norm, self.mask_path = BatchNorm(channels), MaskPath(channels, regions, config.mask_width)

    def normalise(self, features: Tensor, condition: Condition) -> Tensor:
        batch, _, height, width = features.shape
        noise = condition.noise.roll(self.position * _NOISE_SHIFT, 1)[:, : height * width].to(features.dtype)
        grain = noise.view(batch, height, width, 1) * self.noise_scale.to(features.dtype)
        return self.norm(features + grain.permute(0, 3, 1, 2))

    def forward(self, features: Tensor, condition: Condition) -> Tensor:
        return modulated(self.normalise(features, condition), self.mask_path(condition.members))


class StyledNorm(MaskNorm):
    def __init__(self, channels: int, regions: Sequence[str], config: Network, position: int) -> None:
        super().__init__(channels, len(regions), config, position)
        self.projection = nn.Linear(config.style.channels, channels)
        self.transfer = DRAN(channels, [config.pyramid(name) for name in regions], config.gate, config.resizing)
        self.style_share = nn.Parameter(torch.zeros(()))

    def encode(self, style_map: Tensor, layout: RegionLayout, codes: Tensor, flattened: Tensor) -> Style:
        """A region that is `flattened` (bool [B, R]), or too small for this size, takes one level from its code."""
        style = _lean(self.transfer.encode, self.projection(style_map.permute(0, 2, 3, 1)).permute(0, 3, 1, 2), layout)
        with without_autocast(codes):
            # The deviation takes the code's channels as independent, which saves projecting the full-size map.
            mean, variance = codes.unbind(2)
            deviation = (F.linear(variance, self.projection.weight.square()) + EPSILON).sqrt()
            statistics = F.pad(torch.stack([self.projection(mean), deviation], dim=2), (0, 0, 0, 0, 0, 1))
        pooled = style.pooled
        vanished = ~pooled.filled.index_select(0, pooled.whole.flatten()).view(pooled.whole.shape)
        return style._replace(pooled=pooled.flattened(statistics, vanished | F.pad(flattened, (0, 1))))

    def gate_map(self, features: Tensor, condition: Condition) -> Tensor:
        """Of the first look."""
        assert condition.layout is not None
        style = condition.looks[0].styles[self.position]
        return self.transfer.gate_map(self.normalise(features, condition), condition.layout, style)

    def forward(self, features: Tensor, condition: Condition) -> Tensor:
        assert condition.layout is not None
        assert condition.styled is not None
        normalised = self.normalise(features, condition)
        styles = [look.styles[self.position] for look in condition.looks]
        return torch.lerp(
            modulated(normalised, self.mask_path(condition.members)),
            _lean(self.transfer.blend, normalised, condition.layout, styles, condition.shares),
            (condition.styled * self.style_share.sigmoid()).to(normalised.dtype),
        )
