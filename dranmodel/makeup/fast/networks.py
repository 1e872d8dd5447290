"""The aligned generator. It predicts a gain on the source's colors, in the atlas."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dranmodel.layers.blocks import rectified
from dranmodel.layers.dran import DRAN, Style
from dranmodel.layers.layout import RegionLayout, locate, resize_labels
from dranmodel.makeup.config import Network
from dranmodel.makeup.fast.atlas import Atlas, AtlasFaces
from dranmodel.makeup.looks.shapes import draw_ellipse
from dranmodel.makeup.pigments import convert_to_log
from dranmodel.makeup.regions import REGIONS
from dranmodel.precision import without_autocast

_MAX_LOG_GAIN = 3.5
_PIXEL_CHANNELS = 12  # The colors of the 2x2 atlas pixels under a feature


class LogGain(NamedTuple):
    """[B, 3, H, W] each. The lips have their own, so that the mask alone decides where lipstick ends."""

    skin: Tensor
    lips: Tensor


class _SymmetricBlock(nn.Module):
    """A residual block that also sees the face's other side: makeup is symmetric, and light and hair are not."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.mix = rectified(nn.Conv2d(2 * channels, channels, 1))
        self.context = nn.Conv2d(channels, channels, 1)
        self.convolution = nn.Conv2d(channels, channels, 3, padding=1)

    def forward(self, features: Tensor) -> Tensor:
        mixed = self.mix(torch.cat([features, features.flip(3)], dim=1))
        return features + self.convolution(mixed) + self.context(mixed.mean((2, 3), keepdim=True))


class _Encoder(nn.Module):
    """A U-Net whose output has half of the atlas's size."""

    def __init__(self, width: int, residual_blocks: int, shape: tuple[int, int]) -> None:
        super().__init__()
        self.stem = nn.Conv2d(7, width, 4, stride=2, padding=1)
        self.position = nn.Parameter(torch.zeros(1, width, shape[0] // 2, shape[1] // 2))
        self.tone = nn.Conv2d(3, width, 1)
        self.down = nn.ModuleList(
            nn.Sequential(
                rectified(nn.Conv2d(channels, 2 * channels, 3, stride=2, padding=1)),
                *(_SymmetricBlock(2 * channels) for _ in range(block_count)),
            )
            for channels, block_count in ((width, 1), (2 * width, residual_blocks))
        )
        self.narrow = nn.ModuleList(nn.Conv2d(2 * channels, channels, 1) for channels in (2 * width, width))
        self.up = nn.ModuleList(nn.Conv2d(channels, channels, 3, padding=1) for channels in (2 * width, width))

    def forward(self, inputs: Tensor, tone: Tensor) -> Tensor:
        skips = [self.stem(inputs) + self.position + self.tone(tone)]
        for stage in self.down:
            skips.append(stage(skips[-1]))
        features = skips.pop()
        for narrow, up, skip in zip(self.narrow, self.up, reversed(skips), strict=True):
            features = narrow(features)
            with without_autocast(features):
                features = skip + F.interpolate(features, skip.shape[2:], mode="bilinear")
            features = features + up(features.relu())
        return features


class AlignedGenerator(nn.Module):
    """One encoder reads both faces, and DRAN pools the difference of their features.

    The decoder has no additive bias, so a face given itself as the reference keeps its colors, and what a source
    already wears is replaced.
    """

    labels: Tensor  # [1, h / 2, w / 2]: DRAN's regions. Each side of the face has its own.

    def __init__(self, config: Network) -> None:
        super().__init__()
        width = config.width
        self.atlas = Atlas(config.atlas_width)
        # The mean bare face, as log colors less the skin tone. The objective fits it.
        self.bare_face = nn.Parameter(torch.zeros(1, 3, *self.atlas.shape))
        self.encoder = _Encoder(width, config.residual_blocks, self.atlas.shape)
        channels = width + _PIXEL_CHANNELS
        levels = [getattr(config.levels, name) for name in REGIONS]
        self.transfer = DRAN(channels, 2 * levels, config.gate, config.resizing)
        self.attention = nn.Sequential(rectified(nn.Conv2d(2 * channels, width, 1)), nn.Conv2d(width, 2 * width + 4, 1))
        self.refine = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1, bias=False) for _ in range(2))
        self.head = nn.Conv2d(width, _PIXEL_CHANNELS + 3, 3, padding=1, bias=False)
        nn.init.zeros_(self.head.weight)
        self.register_buffer("labels", self._create_labels(), persistent=False)

    def _create_labels(self) -> Tensor:
        x, y = self.atlas.template
        labels = self.atlas.region_weights[0].argmax(0)
        labels[draw_ellipse(x, y - 1.08, 0.45, 0.26) > 0] = REGIONS.index("lips")
        labels[draw_ellipse(x.abs() - 0.54, y + 0.37, 0.42, 0.1) > 0] = REGIONS.index("brows")
        return resize_labels((labels + len(REGIONS) * (x > 0))[None], *(side // 2 for side in self.atlas.shape))

    def encode(self, faces: AtlasFaces) -> Tensor:
        """Learned features, then the log colors themselves, which keep liner sharper than features can."""
        tone = self.atlas.measure_tone(faces)
        relative = (convert_to_log(faces.colors) - tone) * faces.parts[:, :3].sum(1, keepdim=True)
        inputs = torch.cat([2 * relative, faces.parts], dim=1).contiguous(memory_format=torch.channels_last)
        pixels = F.pixel_unshuffle(relative, 2).contiguous(memory_format=torch.channels_last)
        return torch.cat([self.encoder(inputs, tone + 0.5), pixels], dim=1)

    def _pool_difference(self, source: Tensor, reference: Tensor) -> tuple[RegionLayout, Style]:
        layout = locate(self.labels.expand(source.shape[0], -1, -1), len(self.transfer.levels))
        return layout, self.transfer.encode(reference - source, layout)

    def decode(self, source: Tensor, reference: Tensor) -> LogGain:
        """The gain that turns the source's makeup into the reference's, from the features of `encode`."""
        change = self.transfer.modulate(source, *self._pool_difference(source, reference))
        width = self.head.in_channels
        logits = self.attention(torch.cat([source, change], dim=1))
        first, second, pixel_logits = logits.split([width, width, 4], dim=1)
        change, pixel_change = change.split([width, _PIXEL_CHANNELS], dim=1)
        change = change * 2 * first.sigmoid()
        change = change * 2 * second.sigmoid() + self.refine[1](self.refine[0](change).relu())
        skin, lips = self.head(change).float().split([_PIXEL_CHANNELS, 3], dim=1)
        skin = skin + (pixel_logits - 1).sigmoid().repeat(1, 3, 1, 1) * pixel_change
        skin, lips = (gain.clamp(-_MAX_LOG_GAIN, _MAX_LOG_GAIN) for gain in (skin, lips))
        skin = F.pixel_shuffle(skin, 2) * self.atlas.border_fade
        return LogGain(skin, F.interpolate(lips, self.atlas.shape, mode="bilinear"))

    def compute_gate_map(self, source: Tensor, reference: Tensor) -> Tensor:
        """[B, h / 2, w / 2, levels]."""
        return self.transfer.gate_map(source, *self._pool_difference(source, reference))
