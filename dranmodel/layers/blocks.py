"""Convolutional building blocks."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dranmodel.precision import without_autocast


def instance_norm(features: Tensor, weight: Tensor | None = None, bias: Tensor | None = None) -> Tensor:
    """Stays channels-last, which the stock function does not."""
    batch, channels, height, width = features.shape
    if torch.compiler.is_exporting():  # ONNX has an operator for it.
        features = F.instance_norm(features)
        if weight is None or bias is None:
            return features
        return features * weight[:, None, None] + bias[:, None, None]
    weight, bias = (None if own is None else own.repeat(batch) for own in (weight, bias))
    rows = features.permute(2, 3, 0, 1).reshape(height * width, batch * channels)
    rows = F.batch_norm(rows, None, None, weight, bias, training=True)
    return rows.view(height, width, batch, channels).permute(2, 0, 1, 3).contiguous().permute(0, 3, 1, 2)


class InstanceNorm(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(channels))
        self.bias = nn.Parameter(torch.zeros(channels))

    def forward(self, features: Tensor) -> Tensor:
        return instance_norm(features, self.weight, self.bias)


def doubled(features: Tensor) -> Tensor:
    with without_autocast(features):  # On a GPU, autocast would turn the rest of the network to fp32.
        return F.interpolate(features, scale_factor=2)


def normalised(convolution: nn.Conv2d | nn.ConvTranspose2d) -> nn.Sequential:
    """The norm gives a view, and rectifying that in place would cost its gradient several copies."""
    return nn.Sequential(convolution, InstanceNorm(convolution.out_channels), nn.ReLU())


def rectified(convolution: nn.Conv2d) -> nn.Sequential:
    """With no norm to restore the scale, the weights start at the size that keeps it."""
    nn.init.kaiming_normal_(convolution.weight)
    return nn.Sequential(convolution, nn.ReLU(inplace=True))


class ResidualBlock(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            *normalised(nn.Conv2d(channels, channels, 3, padding=1, bias=False)),
            nn.Conv2d(channels, channels, 3, padding=1, bias=False),
            InstanceNorm(channels),
        )

    def forward(self, features: Tensor) -> Tensor:
        return features + self.branch(features)


class ModulatedBlock(nn.Module):
    """A residual block of twice (norm, activation, k3), whose norms all take one `condition`."""

    def __init__(
        self, channels: int, out: int, norm: Callable[[int], nn.Module], slope: float, learned_shortcut: bool
    ) -> None:
        super().__init__()
        middle, self.slope = min(channels, out), slope
        self.norms = nn.ModuleList(map(norm, (channels, middle, channels)[: 2 + learned_shortcut]))
        self.first, self.second = nn.Conv2d(channels, middle, 3, padding=1), nn.Conv2d(middle, out, 3, padding=1)
        self.shortcut = nn.Conv2d(channels, out, 1, bias=False) if learned_shortcut else None

    def forward(self, features: Tensor, condition: object) -> Tensor:
        branch = self.first(F.leaky_relu(self.norms[0](features, condition), self.slope))
        branch = self.second(F.leaky_relu(self.norms[1](branch, condition), self.slope))
        if self.shortcut is None:
            return features + branch
        features = self.norms[2](features, condition)
        # SEAN's shortcut is linear; RFT's, whose activation is plain ReLU, is rectified.
        return self.shortcut(features if self.slope else features.relu()) + branch
