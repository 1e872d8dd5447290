"""Perceptual color distance. Colors are sRGB [B, 3, H, W] on 0-1."""

import torch
from torch import Tensor

# Linear sRGB to XYZ, with each row divided by the D65 white point
_TO_XYZ = ((0.433953, 0.376219, 0.189828), (0.212671, 0.715160, 0.072169), (0.017758, 0.109477, 0.872766))
_LAB_KNEE = (6 / 29) ** 3


def convert_to_lab(colors: Tensor) -> Tensor:
    """CIELAB under D65, with L* on 0-100."""
    curved = (2.4 * ((colors.clamp_min(0.04045) + 0.055) / 1.055).log()).exp()
    red, green, blue = torch.where(colors > 0.04045, curved, colors / 12.92).unbind(1)
    xyz = torch.stack([row[0] * red + row[1] * green + row[2] * blue for row in _TO_XYZ], dim=1)
    x, y, z = torch.where(xyz > _LAB_KNEE, (xyz.clamp_min(_LAB_KNEE).log() / 3).exp(), 7.787 * xyz + 4 / 29).unbind(1)
    return torch.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)], dim=1)


def compute_cie76(colors: Tensor, targets: Tensor) -> Tensor:
    """[B, H, W]: the CIE76 distance, in which about 2.3 is just noticeable."""
    return torch.linalg.vector_norm(convert_to_lab(colors) - convert_to_lab(targets), dim=1)
