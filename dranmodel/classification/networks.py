"""ResNet-18, as the RFT paper's judge is."""

from torch import Tensor, nn

from dranmodel.backbones.resnet import WIDTHS, ResNetFeatures


class Classifier(nn.Module):
    def __init__(self, domains: int) -> None:
        super().__init__()
        self.backbone, self.head = ResNetFeatures(), nn.Linear(WIDTHS[-1], domains)

    def forward(self, images: Tensor) -> Tensor:
        """A score per domain [B, domains], from images in [-1, 1]."""
        return self.head(self.backbone(images)[-1].mean((2, 3))).float()
