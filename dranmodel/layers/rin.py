"""Region-wise Instance Normalisation, from the RFT paper."""

import torch
from torch import Tensor, nn

from dranmodel.layers.blocks import instance_norm
from dranmodel.layers.codes import membership, paint


class RIN(nn.Module):
    """Normalises each channel over the whole map, then scales and shifts each region by its own style code.

    One linear map, shared by the regions, gives γ and β. Pixels in no region are only normalised.
    """

    def __init__(self, channels: int, style_channels: int) -> None:
        super().__init__()
        self.channels, self.style_channels = channels, style_channels
        self.affine = nn.Linear(style_channels, 2 * channels)

    def forward(self, features: Tensor, labels: Tensor, styles: Tensor) -> Tensor:
        """Features are [B, C, H, W], and styles [B, R, S]. Labels are integers [B, H, W], resized if need be."""
        if features.ndim != 4 or features.shape[1] != self.channels:
            raise ValueError(f"features must be [B, {self.channels}, H, W]; got {list(features.shape)}")
        batch = features.shape[0]
        if styles.ndim != 3 or (styles.shape[0], styles.shape[2]) != (batch, self.style_channels):
            raise ValueError(f"styles must be [{batch}, R, {self.style_channels}]; got {list(styles.shape)}")
        if labels.ndim != 3 or labels.shape[0] != batch or labels.is_floating_point():
            raise ValueError(f"labels must be integers [{batch}, H, W]; got {labels.dtype} {list(labels.shape)}")
        output = self.modulate(features, membership(labels, styles.shape[1], features), styles)
        return output.contiguous() if features.is_contiguous() else output

    def modulate(self, features: Tensor, members: Tensor, styles: Tensor) -> Tensor:
        """Layers at one size can share `members`."""
        gamma, beta = (paint(half, members) for half in self.affine(styles).chunk(2, dim=2))
        normalised = instance_norm(features)
        return torch.addcmul(normalised + beta, gamma, normalised)
