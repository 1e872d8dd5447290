"""A style code per region: encode a picture, pool it by region, and paint codes back over a mask."""

import torch
from torch import Tensor, nn

from dranmodel.layers.blocks import InstanceNorm
from dranmodel.layers.layout import resize_labels
from dranmodel.precision import without_autocast
from dranmodel.settings import StyleEncoding


def membership(labels: Tensor, regions: int, like: Tensor) -> Tensor:
    """One-hot maps [B, R, H, W], channels-last, of the size and type of the features `like`."""
    labels = resize_labels(labels, like.shape[2], like.shape[3])
    return (labels[..., None] == torch.arange(regions, device=labels.device)).to(like.dtype).permute(0, 3, 1, 2)


def _rows(maps: Tensor) -> Tensor:
    return maps.permute(0, 2, 3, 1).flatten(1, 2)


def paint(codes: Tensor, members: Tensor) -> Tensor:
    """Codes [B, R, C] to maps [B, C, H, W]. As a matrix product, its gradient needs no slow scatter."""
    return (_rows(members) @ codes).unflatten(1, members.shape[2:]).permute(0, 3, 1, 2)


def region_means(features: Tensor, members: Tensor) -> Tensor:
    """[B, R, C], in at least fp32. Zero for a region with no pixel."""
    with without_autocast(features):
        dtype = torch.promote_types(features.dtype, torch.float32)
        weights = _rows(members).to(dtype).mT
        return weights @ _rows(features).to(dtype) / weights.sum(2, keepdim=True).clamp_min(1)


class StyleEncoder(nn.Sequential):
    """SEAN's bottleneck. It gives a half-size map in [-1, 1]."""

    def __init__(self, config: StyleEncoding) -> None:
        width, layers = config.width, list[nn.Module]()
        for convolution in (
            nn.Conv2d(3, width, 3, padding=1),
            nn.Conv2d(width, 2 * width, 3, stride=2, padding=1),
            nn.Conv2d(2 * width, 4 * width, 3, stride=2, padding=1),
            nn.ConvTranspose2d(4 * width, 8 * width, 3, stride=2, padding=1, output_padding=1),
        ):
            nn.init.kaiming_normal_(convolution.weight, a=0.2)
            norm = InstanceNorm(convolution.out_channels) if config.norm else nn.Identity()
            layers += [convolution, norm, nn.LeakyReLU(0.2)]
        super().__init__(*layers, nn.Conv2d(8 * width, config.channels, 3, padding=1), nn.Tanh())
