"""Networks that give uint8 pictures one vector each, in a tuple of one tensor [B, D]."""

import io
from pathlib import Path

import torch
from torch import Tensor, nn

from dranmodel.backbones.catalogue import INCEPTION, REMEDY, RESNET18
from dranmodel.backbones.resnet import ResNetFeatures
from dranmodel.weights import load_weights, read_tensors


class _Pooled(ResNetFeatures):
    def forward(self, pictures: Tensor) -> list[Tensor]:
        return [super().forward(pictures / 127.5 - 1)[-1].mean((2, 3))]


def resnet_embedding(pretrained: Path) -> nn.Module:
    load_weights(network := _Pooled(), RESNET18.path(pretrained), REMEDY)
    return network


def inception_embedding(pretrained: Path) -> nn.Module:
    """The network that torchmetrics uses for FID, with the TensorFlow original's resizing."""
    from torch_fidelity import FeatureExtractorInceptionV3

    # It takes its weights as a torch file only.
    torch.save(read_tensors(INCEPTION.path(pretrained), REMEDY), file := io.BytesIO())
    file.seek(0)
    return FeatureExtractorInceptionV3("inception-v3-compat", ["2048"], feature_extractor_weights_path=file)
