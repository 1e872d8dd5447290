"""Correct a parser's lip mask, whose errors lipstick would show."""

from dataclasses import replace

import cv2
import numpy as np

from dranmodel.makeup.regions import LIP_PARTS
from dranmodel.photos.face import Face, among
from dranmodel.regions.schemes import FACE

_MAX_FALSE_OPENING = 0.4  # As a fraction of the lips' area
_MIN_REDNESS, _MIN_BRIGHTNESS = 0.75, 0.6  # As fractions of the lips'. Teeth are less red, and a cavity is darker.
_SMOOTHING = 1 / 9  # The blur that rounds the lips' outline, as a fraction of the square root of their area


def _is_lip_colored(image: np.ndarray, opening: np.ndarray, lips: np.ndarray) -> bool:
    (red, green, _), (lip_red, lip_green, _) = (np.median(image[area], axis=0) + 1 for area in (opening, lips))
    return np.log(red / green) > _MIN_REDNESS * np.log(lip_red / lip_green) and red > _MIN_BRIGHTNESS * lip_red


def correct_lip_mask(face: Face) -> Face:
    """Close an opening that has the lips' own color, and trim bumps off their outline. A given mask is trusted.

    Parsers take the pale inner edge of a dark lower lip for teeth.
    """
    lips, opening = (among(face.mask, FACE.ids(*parts)) > 0 for parts in (LIP_PARTS, ["mouth"]))
    if face.whole or not lips.any():
        return face
    mask, lip_area = face.mask.copy(), lips.sum()
    is_thin = 0 < opening.sum() < _MAX_FALSE_OPENING * lip_area
    if is_thin and _is_lip_colored(face.frame.cut(face.photo, len(mask)), opening, lips):
        mask[opening] = FACE.regions["lower_lip"]
    outline = cv2.GaussianBlur((lips | opening).astype(np.float32), (0, 0), _SMOOTHING * np.sqrt(lip_area))
    mask[lips & (outline < 0.42)] = FACE.regions["skin"]
    return replace(face, mask=mask)
