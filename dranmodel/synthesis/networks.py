"""SEAN's generator with DRAN, and its discriminator. Images are [B, 3, H, W] in [-1, 1]; masks use the scheme's ids."""

from collections.abc import Sequence
from itertools import count, pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dranmodel.layers.blocks import InstanceNorm, ModulatedBlock, doubled
from dranmodel.layers.codes import StyleEncoder, membership, region_means
from dranmodel.layers.layout import locate, resize_labels
from dranmodel.layers.spectral import spectral_norm
from dranmodel.regions.geometry import look_up, per_pixel
from dranmodel.regions.schemes import Scheme
from dranmodel.synthesis.config import Network
from dranmodel.synthesis.norm import Condition, Look, MaskNorm, StyledNorm

_SLOPE = 0.2


class Generator(nn.Module):
    region_of_id: Tensor
    mean_codes: Tensor  # [R, 2, S] each class's mean code over training pictures
    has_mean: Tensor  # [R]

    def __init__(self, config: Network, scheme: Scheme) -> None:
        super().__init__()
        self.regions = regions = list(scheme.regions)
        table = torch.full((256,), len(regions))
        table[scheme.ids(*regions)] = torch.arange(len(regions))
        self.register_buffer("region_of_id", table, persistent=False)
        self.register_buffer("mean_codes", torch.zeros(len(regions), 2, config.style.channels))
        self.register_buffer("has_mean", torch.zeros(len(regions), dtype=torch.bool))
        self.style_encoder = StyleEncoder(config.style)
        self.stem = nn.Conv2d(len(regions), config.widths[0], 3, padding=1)
        self.stages, positions = nn.ModuleList(), count()
        for size, (before, width) in enumerate(pairwise([config.widths[0], *config.widths])):

            def norm(channels: int, styled: bool = size < len(config.widths) - 1) -> nn.Module:
                if styled:
                    return StyledNorm(channels, regions, config, next(positions))
                return MaskNorm(channels, len(regions), config, next(positions))

            inputs = [before, *[width] * (config.middle_blocks if size == 1 else 0)]
            self.stages.append(nn.ModuleList(ModulatedBlock(own, width, norm, _SLOPE, own != width) for own in inputs))
        for block in self.stages.modules() if config.spectral_norm else ():
            if isinstance(block, ModulatedBlock):
                for convolution in filter(None, (block.first, block.second, block.shortcut)):
                    spectral_norm(convolution)
        self.head = nn.Conv2d(config.widths[-1], 3, 3, padding=1)

    def classes(self, masks: Tensor) -> Tensor:
        """Positions in `regions`, with their number for a pixel in none."""
        return look_up(self.region_of_id, masks)

    def codes(self, style_map: Tensor, classes: Tensor) -> tuple[Tensor, Tensor]:
        """Each region's mean and variance [B, R, 2, S], and whether it has any pixel [B, R]."""
        members, values = membership(classes, len(self.regions), style_map), style_map.float()
        mean = region_means(values, members)
        variance = (region_means(values.square(), members) - mean.square()).clamp_min(0)
        return torch.stack([mean, variance], dim=2), members.amax((2, 3)) > 0

    def encode(self, references: Tensor, masks: Tensor, flattened: Tensor | None = None, fill_in: bool = False) -> Look:
        """With `fill_in`, a class that a reference lacks takes its stored mean style."""
        classes, style_map = self.classes(masks), self.style_encoder(references)
        codes, present = self.codes(style_map, classes)
        flattened = ~present if flattened is None else flattened | ~present
        if fill_in:
            codes, present = torch.where(present[..., None, None], codes, self.mean_codes), present | self.has_mean
        styles = []
        for stage, halvings in zip(self.stages[:-1], range(len(self.stages) - 2, -1, -1), strict=True):
            resized = F.avg_pool2d(style_map, 2**halvings) if halvings else style_map
            layout = locate(resize_labels(classes, resized.shape[2], resized.shape[3]), len(self.regions))
            norms = [norm for block in stage.children() for norm in block.norms.children()]  # type: ignore[union-attr]
            styles += [norm.encode(resized, layout, codes, flattened) for norm in norms]  # type: ignore[operator]
        return Look(styles, present)

    def forward(self, masks: Tensor, noise: Tensor, looks: Sequence[Look], shares: Sequence[Tensor] = ()) -> Tensor:
        """Each look has a share [B, R] of each region; by default they are equal. Where none has it, SPADE is alone."""
        classes, noise, last = self.classes(masks), noise.flatten(1), len(self.stages) - 1
        shares = [
            share * look.present for look, share in zip(looks, shares or [noise.new_ones(())] * len(looks), strict=True)
        ]
        total = torch.stack(shares).sum(0)
        shares = [share / total.clamp_min(1e-6) for share in shares]
        features = noise.new_empty(0, 0, masks.shape[1] >> last, masks.shape[2] >> last)
        features = self.stem(membership(classes, len(self.regions), features))
        for size, stage in enumerate(self.stages):
            features = doubled(features) if size else features
            condition = Condition(membership(classes, len(self.regions), features), noise)
            if size < last:
                layout = locate(resize_labels(classes, features.shape[2], features.shape[3]), len(self.regions))
                styled = per_pixel(total > 0, layout.labels)[:, None]
                condition = condition._replace(layout=layout, looks=looks, shares=shares, styled=styled)
            for block in stage.children():
                features = block(features, condition)
        return self.head(F.leaky_relu(features, _SLOPE)).float().tanh()


def _patch_judge(channels: int, width: int) -> nn.ModuleList:
    layers: list[nn.Module] = [nn.Sequential(nn.Conv2d(channels, width, 4, 2, 2), nn.LeakyReLU(_SLOPE))]
    for narrow in (width, 2 * width):
        convolution = spectral_norm(nn.Conv2d(narrow, 2 * narrow, 4, 2, 2, bias=False))
        layers.append(nn.Sequential(convolution, InstanceNorm(2 * narrow), nn.LeakyReLU(_SLOPE)))
    return nn.ModuleList([*layers, nn.Conv2d(4 * width, 1, 4, 1, 2)])


class Discriminator(nn.Module):
    def __init__(self, width: int, regions: int) -> None:
        super().__init__()
        self.regions = regions
        self.scales = nn.ModuleList(_patch_judge(3 + regions, width) for _ in range(2))

    def forward(self, images: Tensor, classes: Tensor) -> list[list[Tensor]]:
        """For each scale, three hidden maps and then the scores."""
        seen, results = torch.cat([images, membership(classes, self.regions, images)], dim=1), []
        for scale, judge in enumerate(self.scales):
            maps = [F.avg_pool2d(seen, 3, 2, 1, count_include_pad=False) if scale else seen]
            for layer in judge.children():
                maps.append(layer(maps[-1]))
            results.append(maps[1:])
        return results
