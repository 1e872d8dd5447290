"""ResNet-18 as a source of feature maps."""

from typing import Self

from torch import Tensor
from torchvision.models.resnet import BasicBlock, ResNet

from dranmodel.backbones.inputs import ImageNetInput

WIDTHS = (64, 64, 128, 256, 512)


class ResNetFeatures(ResNet):
    """Takes pictures in [-1, 1], and gives maps at 1/2, 1/4, 1/8, 1/16 and 1/32 of their size."""

    def __init__(self) -> None:
        super().__init__(BasicBlock, [2, 2, 2, 2])
        del self.fc
        self.normalise = ImageNetInput()
        self.train()

    def train(self, mode: bool = True) -> Self:
        """Batch norm keeps ImageNet's statistics, so that how a batch is split over workers cannot matter."""
        super().train(False)
        return self

    def forward(self, pictures: Tensor) -> list[Tensor]:
        maps = [self.relu(self.bn1(self.conv1(self.normalise(pictures))))]
        maps.append(self.layer1(self.maxpool(maps[0])))
        for stage in (self.layer2, self.layer3, self.layer4):
            maps.append(stage(maps[-1]))
        return maps
