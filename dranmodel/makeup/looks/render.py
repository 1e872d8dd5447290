"""Composite a look's layers over a face."""

from collections.abc import Sequence

import torch
from torch import Tensor

from dranmodel.makeup.looks.shapes import Layer
from dranmodel.makeup.pigments import (
    ILLUMINATION_FRACTION,
    compute_lipstick_opacity,
    compute_shading,
    compute_weighted_mean,
    convert_to_log,
    stack_channels,
)

LIGHT_SKIN = (0.85, 0.68, 0.6)  # The tone on which a layer shows its nominal color


def render_look(colors: Tensor, skin: Tensor, lips: Tensor, layers: Sequence[Layer]) -> Tensor:
    """`colors` [B, 3, H, W] on 0-1 wearing `layers`, within the weights `skin` and `lips` [B, 1, H, W].

    Pigments take the face's own light, shading and texture.
    """
    log_colors = convert_to_log(colors)
    tone = compute_weighted_mean(log_colors, skin) - convert_to_log(stack_channels(*LIGHT_SKIN, colors))
    lip_shading = compute_shading(log_colors, lips)
    lip_weight = lips * compute_lipstick_opacity(lip_shading)
    skin_light = (ILLUMINATION_FRACTION * tone + compute_shading(log_colors, skin)).exp()
    lip_light = (ILLUMINATION_FRACTION * tone + lip_shading).exp()
    for layer in layers:
        weight, light = (lip_weight, lip_light) if layer.part == "lips" else (skin, skin_light)
        colors = torch.lerp(colors, layer.color * light, weight * layer.coverage * layer.opacity)
    return colors.clamp(0, 1)
