"""Separate skin tone from an edit. The generators, as in the papers, transfer both.

Colours here are [B, 3, H, W] on 0-1. A change of tone is a gain per channel, so black liner stays black.
"""

from typing import Literal, get_args

import torch
from torch import Tensor

from dranmodel.errors import DranError
from dranmodel.regions.geometry import box_blur

SkinTone = Literal["own", "reference"]
_DARKEST = 0.02  # Keeps ratios finite
_FAR = 0.01  # The share of a neighbourhood below which it says little
_PIGMENT_DISTANCE = 0.12  # Between chromaticities: shading moves skin by far less, and vivid makeup by more.


def check_tone(skin_tone: str) -> None:
    if skin_tone not in get_args(SkinTone):
        raise DranError(f"skin tone is {skin_tone!r}; choose from {', '.join(get_args(SkinTone))}")


def mean_colour(colours: Tensor, area: Tensor) -> Tensor:
    """[B, 3, 1, 1], over a bool area [B, H, W]. Two empty areas give the same colour, so a gain of 1."""
    total = (colours * area[:, None]).sum((2, 3), keepdim=True)
    return (total / area.sum((1, 2)).clamp_min(1)[:, None, None, None]).clamp_min(_DARKEST)


def local_colour(colours: Tensor, area: Tensor) -> Tensor:
    """Around each pixel, the mean colour of the nearby part of a bool area; far from any, that of all of it."""
    radius, weight = max(1, colours.shape[2] // 20), area[:, None].float()
    sums, near = box_blur(box_blur(torch.cat([colours * weight, weight], dim=1), radius), radius).split(3, dim=1)
    return ((sums + _FAR * mean_colour(colours, area)) / (near + _FAR)).clamp_min(_DARKEST)


def _chromaticity(colours: Tensor) -> Tensor:
    return (colours + _DARKEST) / (colours + _DARKEST).sum(1, keepdim=True)


def retone(colours: Tensor, tone: Tensor, wanted: Tensor) -> Tensor:
    """Move skin from one tone to another. The less a pixel looks like that skin, the more it keeps its colour."""
    distance = (_chromaticity(colours) - _chromaticity(tone)).square().sum(1, keepdim=True)
    bareness = (-distance / _PIGMENT_DISTANCE**2).exp()
    return (colours * (1 + bareness * (wanted / tone - 1))).clamp(0, 1)


def follow_surroundings(edited: Tensor, colours: Tensor, skin: Tensor) -> Tensor:
    """`colours` under the gain that the edit gave the nearby `skin` (bool [B, H, W])."""
    radius = max(2, colours.shape[2] // 32)
    after, before = (box_blur((picture + _DARKEST) * skin[:, None], radius) + 1e-6 for picture in (edited, colours))
    return (colours * after / before).clamp(0, 1)
