"""RFT's generator and FUNIT's discriminator. Images are [B, 3, H, W] in [-1, 1]."""

from itertools import pairwise
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dranmodel.layers.blocks import ModulatedBlock, ResidualBlock, doubled, normalised
from dranmodel.layers.codes import StyleEncoder, membership, paint, region_means
from dranmodel.layers.rin import RIN
from dranmodel.layers.spade import SeanNorm
from dranmodel.regions.geometry import box_blur
from dranmodel.regions.schemes import FACE
from dranmodel.translation.config import Critic, Network
from dranmodel.translation.regions import face_regions, region_names

_SLOPE, _WIDEST = 0.2, 1024
_PARTS, _PART_CHANNELS = len(FACE.regions), 5


class Faces(NamedTuple):
    """What the generator needs of a batch of masks."""

    masks: Tensor  # [B, H, W]
    regions: Tensor  # [B, H, W]

    def first_half(self) -> "Faces":
        return Faces(*(field.chunk(2)[0] for field in self))


class Styles(NamedTuple):
    codes: Tensor  # [B, R, S]
    present: Tensor  # [B, R]

    def over(self, own: Tensor, chosen: Tensor | bool = True) -> Tensor:
        """The codes `own`, with the chosen rows (bool [B, R]) replaced by those of these that are present."""
        return torch.where((self.present & chosen)[..., None], self.codes, own)

    def halves(self) -> tuple["Styles", "Styles"]:
        first, second = zip(self.codes.chunk(2), self.present.chunk(2), strict=True)
        return Styles(*first), Styles(*second)


class _Norm(nn.Module):
    def __init__(self, layer: RIN | SeanNorm) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, features: Tensor, condition: tuple[Tensor, Tensor]) -> Tensor:
        return self.layer.modulate(features, *condition)


class Generator(nn.Module):
    mean_codes: Tensor  # [domains, R, S] over training pictures
    has_mean: Tensor  # [domains, R]

    def __init__(self, config: Network, domains: int) -> None:
        super().__init__()
        self.config, self.names = config, region_names(config.regions)
        count, code = len(self.names), config.style.channels
        self.register_buffer("mean_codes", torch.zeros(domains, count, code))
        self.register_buffer("has_mean", torch.zeros(domains, count, dtype=torch.bool))
        widths = [config.width * 2**halvings for halvings in range(config.depth + 1)]
        inputs, kernel = (3 + _PART_CHANNELS, 3) if config.shapes else (3, 7)
        self.content_encoder = nn.Sequential(
            normalised(nn.Conv2d(inputs, config.width, kernel, padding=kernel // 2, bias=False)),
            *(normalised(nn.Conv2d(narrow, wide, 4, 2, 1, bias=False)) for narrow, wide in pairwise(widths)),
            *(ResidualBlock(widths[-1]) for _ in range(config.residual_blocks)),
        )
        self.style_encoder = StyleEncoder(config.style)

        def norm(channels: int) -> nn.Module:
            return _Norm(RIN(channels, code) if config.norm == "rin" else SeanNorm(channels, code, count))

        steps = pairwise([widths[-1]] * config.residual_blocks + widths[::-1])
        self.blocks = nn.ModuleList(ModulatedBlock(wide, narrow, norm, 0, True) for wide, narrow in steps)
        self.head = (
            nn.Sequential(nn.Conv2d(config.width, (3 + config.blend) * 4, 3, padding=1), nn.PixelShuffle(2))
            if config.late_upsampling
            else nn.Conv2d(config.width, 3 + config.blend, 7, padding=3)
        )
        self.domain_head = nn.Linear(code, domains)
        if config.shapes:
            self.part_colours = nn.Parameter(0.5 * torch.randn(_PARTS, _PART_CHANNELS))
            self.part_codes = nn.Parameter(torch.randn(_PARTS, code))
        if config.blend:  # It starts from the source, half blurred, instead of from noise.
            with torch.no_grad():
                for part in self.head.parameters():
                    part.mul_(0.05)

    def locate(self, masks: Tensor) -> Faces:
        return Faces(masks, face_regions(masks, self.config.regions, self.config.margin))

    def styles(self, images: Tensor, faces: Faces) -> Styles:
        style_map = self.style_encoder(images)
        members = membership(faces.regions, len(self.names), style_map)
        codes, present = region_means(style_map, members), members.amax((2, 3)) > 0
        if self.config.shapes:
            # The root keeps a small part, such as the inside of a mouth, from vanishing beside the skin.
            parts, regions = membership(faces.masks, _PARTS, images), membership(faces.regions, len(self.names), images)
            codes = (codes + region_means(parts, regions).sqrt() @ self.part_codes) * present[..., None]
        return Styles(codes, present)

    def content(self, sources: Tensor, faces: Faces) -> Tensor:
        if self.config.shapes:
            parts = paint(self.part_colours, membership(faces.masks, _PARTS, sources))
            sources = torch.cat([sources, parts.to(sources.dtype)], dim=1)
        return self.content_encoder(sources)

    def decode(self, sources: Tensor, content: Tensor, regions: Tensor, codes: Tensor) -> Tensor:
        features = content
        for position, block in enumerate(self.blocks):
            if position >= self.config.residual_blocks + self.config.late_upsampling:
                features = doubled(features)
            features = block(features, (membership(regions, len(self.names), features), codes))
        colours, share = self.head(features).float().tensor_split([3], dim=1)
        if not self.config.blend:
            return colours.tanh()
        return torch.lerp(sources, box_blur(sources, sources.shape[2] // 16) + colours, share.sigmoid())

    def forward(self, sources: Tensor, faces: Faces, codes: Tensor) -> Tensor:
        return self.decode(sources, self.content(sources, faces), faces.regions, codes)


class _PreActivationBlock(nn.Module):
    def __init__(self, channels: int, out: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            nn.LeakyReLU(_SLOPE),
            nn.Conv2d(channels, channels, 3, padding=1),
            nn.LeakyReLU(_SLOPE),
            nn.Conv2d(channels, out, 3, padding=1),
        )
        self.shortcut = nn.Identity() if channels == out else nn.Conv2d(channels, out, 1, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        return self.shortcut(features) + self.branch(features)


def _residual_features(config: Critic) -> tuple[nn.Sequential, int]:
    widths = [min(config.width * 2**halvings, _WIDEST) for halvings in range(config.depth + 1)]
    layers: list[nn.Module] = [nn.Conv2d(3, widths[0], 7, padding=3)]
    for narrow, wide in pairwise(widths):
        layers += [_PreActivationBlock(narrow, narrow), _PreActivationBlock(narrow, wide)]
        layers.append(nn.AvgPool2d(3, 2, 1, count_include_pad=False))
    return nn.Sequential(*layers[:-1]), widths[-1]


def _strided_features(config: Critic) -> tuple[nn.Sequential, int]:
    widths = [3, *(min(config.width * 2**halvings, _WIDEST) for halvings in range(config.depth - 1))]
    layers: list[nn.Module] = []
    for narrow, wide in pairwise(widths):
        layers += [nn.Conv2d(narrow, wide, 4, 2, 1), nn.LeakyReLU(_SLOPE)]
    return nn.Sequential(*layers, nn.Conv2d(widths[-1], widths[-1], 3, padding=1)), widths[-1]


class Discriminator(nn.Module):
    def __init__(self, config: Critic, domains: int) -> None:
        super().__init__()
        self.features, channels = (_residual_features if config.kind == "funit" else _strided_features)(config)
        self.head = nn.Conv2d(channels, domains, 1)
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """A score map for every domain [B, domains, h, w], and the spatial means of the last features [B, C]."""
        features = self.features(images)
        return self.head(F.leaky_relu(features, _SLOPE)).float(), features.float().mean((2, 3))
