"""How a pigment looks on a face. Colors are sRGB [B, 3, H, W] on 0-1, and weights [B, 1, H, W].

A change of light or of pigment multiplies a color, so most arithmetic is on its logarithm.
"""

import torch
from torch import Tensor

BLACK_LEVEL = 0.04  # Added before the logarithm, so that noise in dark pixels has bounded gains
# One image cannot tell dark skin from dim light. This fraction of a skin tone's logarithm is attributed to the light:
# at 0 lipstick would glow on a dark face, and at 1 it would vanish there.
ILLUMINATION_FRACTION = 0.6


def convert_to_log(colors: Tensor) -> Tensor:
    return (colors + BLACK_LEVEL).log()


def apply_log_gain(colors: Tensor, log_gain: Tensor) -> Tensor:
    return colors + (colors + BLACK_LEVEL) * (log_gain.exp() - 1)


def compute_weighted_mean(values: Tensor, weight: Tensor) -> Tensor:
    """[B, C, 1, 1]; zero where `weight` is zero throughout."""
    return (values * weight).sum((2, 3), keepdim=True) / weight.sum((2, 3), keepdim=True).clamp_min(1e-3)


def smoothstep(values: Tensor, start: float | Tensor, end: float | Tensor) -> Tensor:
    """0 at `start` and 1 at `end`, which may be the lower."""
    ramp = ((values - start) / (end - start)).clamp(0, 1)
    return ramp * ramp * (3 - 2 * ramp)


def stack_channels(red: float, green: float, blue: float, like: Tensor) -> Tensor:
    """A constant color [1, 3, 1, 1] on the device of `like`."""
    return torch.cat([like.new_full((1, 1, 1, 1), value) for value in (red, green, blue)], dim=1)


def compute_shading(log_colors: Tensor, area: Tensor) -> Tensor:
    """[B, 1, H, W]: each pixel's log luminance, less its mean over `area`."""
    luminance = log_colors.mean(1, keepdim=True)
    return luminance - compute_weighted_mean(luminance, area)


def compute_lipstick_opacity(lip_shading: Tensor) -> Tensor:
    """Highlights are reflections of the light, so lipstick does not cover them."""
    return 1 - 0.6 * smoothstep(lip_shading, 0.25, 0.7)
