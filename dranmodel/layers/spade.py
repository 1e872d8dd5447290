"""SPADE's and SEAN's normalisation: γ and β from a mask, and from style codes painted over it."""

import torch
from torch import Tensor, nn

from dranmodel import workers
from dranmodel.layers.codes import paint


class BatchNorm(nn.BatchNorm2d):
    """Takes its statistics over all workers' samples. Torch's own `SyncBatchNorm` needs GPUs."""

    running_mean: Tensor
    running_var: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__(channels, affine=False)

    def forward(self, features: Tensor) -> Tensor:
        # Without gradients, one worker is calibrating alone.
        if not (self.training and torch.is_grad_enabled() and workers.count() > 1):
            return super().forward(features)

        def mean(values: Tensor) -> Tensor:
            return workers.summed(values.mean((0, 2, 3), keepdim=True)) / workers.count()

        centred = features.float() - mean(features.float())
        return (centred * (mean(centred.square()) + self.eps).rsqrt()).to(features.dtype)


class MaskPath(nn.Sequential):
    """γ and β [B, 2C, H, W] from one-hot masks."""

    def __init__(self, channels: int, regions: int, hidden: int) -> None:
        super().__init__(
            nn.Conv2d(regions, hidden, 3, padding=1), nn.ReLU(), nn.Conv2d(hidden, 2 * channels, 3, padding=1)
        )


def modulated(normalised: Tensor, gamma_and_beta: Tensor) -> Tensor:
    gamma, beta = gamma_and_beta.chunk(2, dim=1)
    return torch.addcmul(normalised + beta, gamma, normalised)


class SeanNorm(nn.Module):
    """Called as `RIN.modulate` is, so that it can stand in for that layer."""

    def __init__(self, channels: int, style_channels: int, regions: int) -> None:
        super().__init__()
        self.norm, self.mask_path = BatchNorm(channels), MaskPath(channels, regions, -(-style_channels // 4))
        self.per_region = nn.ModuleList(nn.Linear(style_channels, style_channels) for _ in range(regions))
        self.style_path = nn.Conv2d(style_channels, 2 * channels, 3, padding=1)
        self.style_shares = nn.Parameter(torch.zeros(2))

    def modulate(self, features: Tensor, members: Tensor, styles: Tensor) -> Tensor:
        codes = torch.stack([layer(row) for layer, row in zip(self.per_region, styles.unbind(1), strict=True)], dim=1)
        from_mask, from_style = self.mask_path(members), self.style_path(paint(codes.relu(), members))
        shares = self.style_shares.sigmoid().repeat_interleave(features.shape[1])[:, None, None]
        mixed = torch.lerp(from_mask, from_style, shares.to(from_mask.dtype))
        return modulated(self.norm(features), mixed)
