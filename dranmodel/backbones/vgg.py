"""ImageNet VGG-16 without its classifier, for the perceptual loss."""

from itertools import pairwise
from pathlib import Path

from torch import Tensor, nn

from dranmodel.backbones.catalogue import REMEDY, VGG16
from dranmodel.backbones.inputs import ImageNetInput
from dranmodel.weights import load_weights

_STAGES = ((3, 64, 64), (64, 128, 128), (128, 256, 256, 256), (256, 512, 512, 512), (512, 512, 512, 512))


class VggFeatures(nn.Module):
    """Frozen. Takes pictures in [-1, 1], and gives relu1_1, relu2_1 and so on, up to `depth` of them."""

    def __init__(self, pretrained: Path, depth: int) -> None:
        super().__init__()
        # Spelt out because importing torchvision for it would add a second to every worker's start.
        layers: list[nn.Module] = []
        self.taps: list[int] = []
        for widths in _STAGES:
            self.taps.append(len(layers) + 1)
            for narrow, wide in pairwise(widths):
                layers += [nn.Conv2d(narrow, wide, 3, padding=1), nn.ReLU(inplace=True)]
            layers.append(nn.MaxPool2d(2))
        self.features = nn.Sequential(*layers[:-1])
        self.normalise = ImageNetInput()
        load_weights(self, VGG16.path(pretrained), REMEDY)
        self.features = self.features[: self.taps[depth - 1] + 1]
        self.requires_grad_(False)

    def forward(self, pictures: Tensor) -> list[Tensor]:
        features, maps = self.normalise(pictures), []
        for position, layer in enumerate(self.features):
            features = layer(features)
            if position in self.taps:
                maps.append(features)
        return maps
