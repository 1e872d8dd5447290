"""A rough target for a translation, made without learning, as histogram matching is for makeup.

It is the source with the reference's hair colour, and with the reference's inner face in the source's skin tone.
Images are [B, 3, H, W] in [-1, 1]; masks use the standard ids.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from dranmodel.photos.tone import mean_colour, retone
from dranmodel.regions.geometry import centres, covers, fade_inwards
from dranmodel.training.augment import warp

_LANDMARKS = (("left_eye",), ("right_eye",), ("nose",), ("mouth", "upper_lip", "lower_lip"))
_INNER_FACE = ("skin", "neck", "left_brow", "right_brow", "glasses", *(part for parts in _LANDMARKS for part in parts))


def _landmarks(masks: Tensor) -> tuple[Tensor, Tensor]:
    """Their x and y [B, L, 2], from -1 to 1, and which [B, L, 1] are visible."""
    inside = torch.stack([covers(masks, *parts) for parts in _LANDMARKS], dim=1)
    return centres(inside), inside.flatten(2).any(2, keepdim=True)


def laid_over(
    references: Tensor, reference_masks: Tensor, masks: Tensor, anchors: Sequence[Tensor] = ()
) -> tuple[Tensor, Tensor]:
    """The references and their masks, turned, scaled and moved so that their landmarks best meet those of `masks`.

    `anchors` are a point [B, 2] in the sources and one in the references, which then meet exactly.
    """
    (own, visible), (theirs, also_visible) = _landmarks(masks), _landmarks(reference_masks)
    used = visible & also_visible
    middles = [
        (points * used).sum(1, keepdim=True) / used.sum(1, keepdim=True).clamp_min(1) for points in (own, theirs)
    ]
    (x, y), (u, v) = (
        ((points - middle) * used).unbind(2) for points, middle in zip((own, theirs), middles, strict=True)
    )
    spread = (x * x + y * y).sum(1) + 1e-6  # With one landmark or none, this leaves size and angle alone.
    cos, sin = ((x * u + y * v).sum(1) + 1e-6) / spread, (x * v - y * u).sum(1) / spread
    here, there = anchors or [middle[:, 0] for middle in middles]
    x, y = here.unbind(1)
    shift = there - torch.stack([cos * x - sin * y, sin * x + cos * y], dim=1)
    return warp(references, reference_masks, 1 / cos.hypot(sin).clamp_min(0.1), sin.atan2(cos), shift)


def guide(
    sources: Tensor, masks: Tensor, references: Tensor, reference_masks: Tensor, anchors: Sequence[Tensor] = ()
) -> Tensor:
    own, theirs = (sources + 1) / 2, (references + 1) / 2
    hair, their_hair = covers(masks, "hair"), covers(reference_masks, "hair")
    dyed = own + mean_colour(theirs, their_hair) - mean_colour(own, hair)
    result = torch.where((hair & their_hair.any((1, 2), keepdim=True))[:, None], dyed, own)
    theirs, reference_masks = laid_over(theirs, reference_masks, masks, anchors)
    theirs = retone(
        theirs, mean_colour(theirs, covers(reference_masks, "nose")), mean_colour(own, covers(masks, "nose"))
    )
    shared = covers(masks, *_INNER_FACE) & covers(reference_masks, *_INNER_FACE)
    return 2 * torch.lerp(result, theirs, fade_inwards(shared, max(1, masks.shape[1] // 64))).clamp(0, 1) - 1
