"""The four disjoint regions that wear makeup, made from a face mask [B, H, W]."""

import torch
from torch import Tensor

from dranmodel.regions.geometry import covers, fade_inwards, grown_box

NAMES = ("left eye", "right eye", "lips", "skin")
COUNT = len(NAMES)  # Also the label of pixels in no region
LEFT_EYE, RIGHT_EYE, LIPS, SKIN = range(COUNT)  # Not an IntEnum: torch.compile cannot compare one with a tensor.
GROUPS = {"eyes": [LEFT_EYE, RIGHT_EYE], "lips": [LIPS], "skin": [SKIN]}
# What a caller can choose. `recipe: paper` has the first three, and its skin includes the cheeks and brows.
REGIONS = (*GROUPS, "cheeks", "brows")

LIP_PARTS = ("upper_lip", "lower_lip")
SKIN_PARTS = ("skin", "nose", "neck")
EAR_PARTS = ("left_ear", "right_ear")
BROW_PARTS = ("left_brow", "right_brow")
_UNPAINTED_PARTS = ("left_eye", "right_eye", "mouth", "glasses", *BROW_PARTS, *EAR_PARTS)
FACE_PARTS = (*LIP_PARTS, *SKIN_PARTS, *_UNPAINTED_PARTS)


def makeup_regions(mask: Tensor, eye_margin: int) -> Tensor:
    """An eye's region is the skin in its bounding box, grown by `eye_margin` pixels at 256."""
    margin = max(1, round(eye_margin * mask.shape[1] / 256))
    regions = torch.where(covers(mask, *SKIN_PARTS), SKIN, COUNT)
    regions = torch.where(covers(mask, *LIP_PARTS), LIPS, regions)
    skin = covers(mask, "skin")
    for region, eye in ((RIGHT_EYE, "right_eye"), (LEFT_EYE, "left_eye")):
        regions = torch.where(skin & grown_box(covers(mask, eye), margin), region, regions)
    return regions


def blend_weight(edited: Tensor, mask: Tensor) -> Tensor:
    """[B, 1, H, W]: zero outside `edited`. It fades at the edge, but not next to the eyes, where liner sits."""
    radius = max(1, mask.shape[1] // 128)
    return edited[:, None] * fade_inwards(edited | covers(mask, *_UNPAINTED_PARTS), radius)
