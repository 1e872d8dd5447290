"""The input scale of networks trained on ImageNet."""

import torch
from torch import Tensor, nn

from dranmodel.backbones.catalogue import IMAGENET_DEVIATION, IMAGENET_MEAN


class ImageNetInput(nn.Module):
    """From pictures in [-1, 1]."""

    mean: Tensor
    deviation: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(IMAGENET_MEAN)[:, None, None], persistent=False)
        self.register_buffer("deviation", torch.tensor(IMAGENET_DEVIATION)[:, None, None], persistent=False)

    def forward(self, pictures: Tensor) -> Tensor:
        return ((pictures + 1) / 2 - self.mean) / self.deviation
