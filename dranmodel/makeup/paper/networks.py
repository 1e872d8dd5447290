"""The makeup generator and its discriminator. Images are [B, 3, H, W] in [-1, 1]; masks use the standard ids."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn

from dranmodel.layers.blocks import ResidualBlock, normalised, rectified
from dranmodel.layers.dran import DRAN, Style
from dranmodel.layers.layout import RegionLayout, locate, resize_labels
from dranmodel.layers.spectral import spectral_norm
from dranmodel.makeup.config import Network
from dranmodel.makeup.regions import COUNT, LIPS, SKIN, blend_weight, makeup_regions
from dranmodel.regions.geometry import per_pixel, region_areas


class Faces(NamedTuple):
    """What the generator needs of a batch of masks. It serves them as sources and as references."""

    mask: Tensor  # [B, H, W]
    regions: Tensor  # [B, H, W]
    present: Tensor  # [B, COUNT]
    layouts: list[RegionLayout]  # One per DRAN layer


class Makeup(NamedTuple):
    """A batch of encoded references."""

    styles: list[Style]
    present: Tensor  # [B, COUNT]

    def select(self, samples: Tensor) -> "Makeup":
        return Makeup([style.select(samples) for style in self.styles], self.present.index_select(0, samples))


def _residual_blocks(config: Network) -> nn.Sequential:
    return nn.Sequential(*(ResidualBlock(4 * config.width) for _ in range(config.residual_blocks)))


def _encoder(config: Network, block: Callable[[nn.Conv2d], nn.Sequential]) -> nn.ModuleList:
    """Three stages, each followed by a DRAN layer: at half size, at quarter size, and after the residual blocks."""
    width = config.width
    stem = block(nn.Conv2d(3, width, 7, padding=3, bias=False))
    half, quarter = (block(nn.Conv2d(c, 2 * c, 4, stride=2, padding=1, bias=False)) for c in (width, 2 * width))
    return nn.ModuleList([stem + half, quarter, _residual_blocks(config)])


class Generator(nn.Module):
    def __init__(self, config: Network) -> None:
        super().__init__()
        width, levels = config.width, config.levels
        self.eye_margin, self.skip, self.lip_head = config.eye_margin, config.skip, config.lip_head
        self.reference_path = _encoder(config, normalised if config.reference_norm else rectified)
        self.source_path = _encoder(config, normalised)
        # The regions are disjoint, so one layer does what the paper's "eyes, then lips" does.
        details = [levels.eyes, levels.eyes, levels.lips]
        shapes = ((2 * width, details), (4 * width, details), (4 * width, [levels.skin]))
        self.transfers = nn.ModuleList(DRAN(*shape, config.gate, config.resizing) for shape in shapes)
        self.to_half = nn.Sequential(
            _residual_blocks(config),
            normalised(nn.ConvTranspose2d(4 * width, 2 * width, 4, stride=2, padding=1, bias=False)),
        )
        self.to_full = nn.Sequential(
            normalised(nn.ConvTranspose2d(2 * width, width, 4, stride=2, padding=1, bias=False)),
            nn.Conv2d(width, 6 if config.lip_head else 3, 7, padding=3, bias=False),
        )

    def locate(self, mask: Tensor) -> Faces:
        regions = makeup_regions(mask, self.eye_margin)
        half, quarter = (resize_labels(regions, mask.shape[1] // scale, mask.shape[2] // scale) for scale in (2, 4))
        # Skin is the last region: the first two layers take those before it, and the third takes it alone.
        layouts = [locate(half, SKIN), locate(quarter, SKIN), locate(quarter - SKIN, 1)]
        return Faces(mask, regions, region_areas(regions, COUNT) > 0, layouts)

    def encode(self, references: Tensor, faces: Faces) -> Makeup:
        styles, features = [], references
        for stage, transfer, layout in zip(self.reference_path, self.transfers, faces.layouts, strict=True):
            features = stage(features)
            styles.append(transfer.encode(features, layout))  # type: ignore[operator]
        return Makeup(styles, faces.present)

    def paint(
        self, sources: Tensor, faces: Faces, makeup: Makeup, second: Makeup | None = None, mix: float = 0
    ) -> Tensor:
        """The decoder's whole picture. It is trained only where `transfer` blends it in.

        A `second` makeup has the share `mix` of each region, and all of any that the first lacks.
        """
        makeups = [makeup] if second is None else [makeup, second]
        share = makeups[-1].present * torch.where(makeup.present, mix, 1.0)
        features = [sources]
        for depth, own in enumerate((share[:, :SKIN], share[:, :SKIN], share[:, SKIN:])):
            content, styles = self.source_path[depth](features[-1]), [each.styles[depth] for each in makeups]
            features.append(self.transfers[depth].blend(content, faces.layouts[depth], styles, [1 - own, own]))  # type: ignore[operator]
        return self.decode(features[1], features[3], faces.regions).to(sources.dtype).tanh()

    def gate_maps(self, sources: Tensor, faces: Faces, makeup: Makeup) -> list[Tensor]:
        """Each DRAN layer's [B, h, w, levels]."""
        features, maps = sources, []
        for stage, transfer, *placed in zip(
            self.source_path, self.transfers, faces.layouts, makeup.styles, strict=True
        ):
            features = stage(features)
            maps.append(transfer.gate_map(features, *placed))  # type: ignore[operator]
            features = transfer.modulate(features, *placed)  # type: ignore[operator]
        return maps

    def decode(self, half: Tensor, deepest: Tensor, regions: Tensor) -> Tensor:
        features = self.to_half(deepest)
        colours = self.to_full(features + half if self.skip else features)
        if not self.lip_head:
            return colours
        lips, others = colours.chunk(2, dim=1)
        return torch.where(regions[:, None] == LIPS, lips, others)

    def transfer(self, sources: Tensor, faces: Faces, makeup: Makeup) -> Tensor:
        """The sources, repainted in the regions that their references have. Unblended, hair and background tint."""
        weight = blend_weight(per_pixel(makeup.present, faces.regions), faces.mask)
        return torch.lerp(sources, self.paint(sources, faces, makeup), weight.to(sources.dtype))

    def forward(self, source: Tensor, reference: Tensor, source_mask: Tensor, reference_mask: Tensor) -> Tensor:
        return self.transfer(source, self.locate(source_mask), self.encode(reference, self.locate(reference_mask)))


class Discriminator(nn.Sequential):
    """Scores overlapping patches: 30x30 of them at 256x256."""

    def __init__(self, width: int) -> None:
        layers: list[nn.Module] = []
        for (narrow, wide), stride in zip(
            pairwise([3, width, 2 * width, 4 * width, 8 * width]), (2, 2, 2, 1), strict=True
        ):
            layers += [spectral_norm(nn.Conv2d(narrow, wide, 4, stride, padding=1)), nn.LeakyReLU(0.01, inplace=True)]
        super().__init__(*layers, spectral_norm(nn.Conv2d(8 * width, 1, 4, padding=1, bias=False)))
