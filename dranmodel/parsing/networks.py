"""The parser: ResNet-18 under a feature pyramid that climbs back to half size, for thin lips and lids."""

import torch.nn.functional as F
from torch import Tensor, nn

from dranmodel.backbones.resnet import WIDTHS, ResNetFeatures
from dranmodel.layers.blocks import doubled, rectified
from dranmodel.parsing.config import Network
from dranmodel.regions.schemes import Scheme


class Parser(nn.Module):
    def __init__(self, config: Network, scheme: Scheme) -> None:
        super().__init__()
        self.backbone = ResNetFeatures()
        self.laterals = nn.ModuleList(nn.Conv2d(channels, config.width, 1) for channels in WIDTHS)
        self.refiners = nn.ModuleList(rectified(nn.Conv2d(config.width, config.width, 3, padding=1)) for _ in WIDTHS)
        self.head = nn.Conv2d(config.width, scheme.id_count(), 1)
        nn.init.zeros_(self.head.weight)

    def forward(self, images: Tensor) -> Tensor:
        """A score per id [B, ids, H/2, W/2], from images in [-1, 1]."""
        features = None
        for maps, lateral, refiner in reversed(
            list(zip(self.backbone(images), self.laterals, self.refiners, strict=True))
        ):
            merged = lateral(maps)
            if features is not None:
                merged = merged + doubled(features)
            features = refiner(merged)
        return self.head(features)


def full_size(scores: Tensor) -> Tensor:
    return F.interpolate(scores.float(), scale_factor=2, mode="bilinear")
