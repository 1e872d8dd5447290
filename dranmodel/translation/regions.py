"""RFT's regions, made from a face mask [B, H, W]. They cover the picture.

An edit cannot reach beyond its region, so eyes and mouth get boxes with room to change shape.
"""

from collections.abc import Collection
from typing import NamedTuple

import torch
from torch import Tensor

from dranmodel.errors import DranError
from dranmodel.regions.geometry import covers, grown_box
from dranmodel.translation.config import RegionSet


class _Region(NamedTuple):
    parts: tuple[str, ...] = ()
    boxes: tuple[tuple[str, ...], ...] = ()


_MOUTH = ("mouth", "upper_lip", "lower_lip")
_LEFT, _RIGHT = ("left_eye", "left_brow"), ("right_eye", "right_brow")
_FACE = _Region(parts=("skin", "nose", "glasses", "left_ear", "right_ear", "neck", *_MOUTH, *_LEFT, *_RIGHT))
# The first is all that the others leave. Later ones are painted over earlier ones.
_SETS: dict[RegionSet, dict[str, _Region]] = {
    "face_hair": {"hair": _Region(), "face": _FACE},
    "eyes_mouth": {"rest": _Region(), "eyes": _Region(boxes=(_LEFT, _RIGHT)), "mouth": _Region(boxes=(_MOUTH,))},
    "parts": {
        "hair": _Region(),
        "face": _FACE,
        "left_eye": _Region(boxes=(_LEFT,)),
        "right_eye": _Region(boxes=(_RIGHT,)),
        "mouth": _Region(boxes=(_MOUTH,)),
        "nose": _Region(parts=("nose",)),
    },
}
_OTHER_NAMES = {"eyes": ("left_eye", "right_eye"), "lips": ("mouth",), "skin": ("face",)}


def region_names(regions: RegionSet) -> list[str]:
    return list(_SETS[regions])


def region_numbers(regions: RegionSet, names: Collection[str]) -> list[int]:
    own = region_names(regions)
    known = {name: parts for name, parts in _OTHER_NAMES.items() if set(parts) <= set(own)} | {n: (n,) for n in own}
    if not names or set(names) - known.keys():
        raise DranError(f"regions are {', '.join(names) or 'empty'}; this model has {', '.join(sorted(known))}")
    return list(dict.fromkeys(own.index(part) for name in names for part in known[name]))


def face_regions(mask: Tensor, regions: RegionSet, margin: int) -> Tensor:
    """`margin` is in pixels at 256."""
    labels, margin = torch.zeros_like(mask, dtype=torch.long), max(1, round(margin * mask.shape[1] / 256))
    for number, (parts, boxes) in enumerate(_SETS[regions].values()):
        if parts:
            labels = torch.where(covers(mask, *parts), number, labels)
        for box in boxes:
            labels = torch.where(grown_box(covers(mask, *box), margin), number, labels)
    return labels
