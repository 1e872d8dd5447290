"""Carry an edit from a model's small picture to the photo at its own size.

Only the change is enlarged, so the photo keeps its fine detail.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from dranmodel.photos.face import Face, View, among
from dranmodel.photos.resize import resize_mask

_NEW_EDGE = 8  # On 0-255: an edit with this much fine contrast has redrawn the place.
_FINEST = 768  # The side at which a coarse mask's edges are smoothed


class Patch(NamedTuple):
    """Over a view: the photo, less the share `removed` of itself, plus `added`."""

    added: np.ndarray  # float32 [h, h, 3], on 0-255
    removed: np.ndarray | None = None  # float32 [h, h]
    ids: Sequence[int] | None = None  # The only parts of the mask that may change

    def weighted(self, weight: np.ndarray) -> "Patch":
        added, removed = (None if own is None else cv2.resize(own, weight.shape) for own in (self.added, self.removed))
        assert added is not None
        return Patch(added * weight[..., None], None if removed is None else removed * weight, self.ids)


def _soft(maps: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(maps, (0, 0), max(1, len(maps) / 64))


def _rim_faded(size: int) -> np.ndarray:
    inner = np.minimum(np.arange(size), np.arange(size)[::-1]) / (size / 16)
    return np.minimum.outer(inner, inner).clip(0, 1).astype(np.float32)


def _faded_inwards(inside: np.ndarray, radius: int) -> np.ndarray:
    blurred = cv2.boxFilter(inside, cv2.CV_32F, (2 * radius + 1,) * 2)
    return (2 * blurred - 1).clip(0, 1) * inside


def reshaping(view: View, before: np.ndarray, after: np.ndarray, weight: np.ndarray) -> Patch:
    """The change between two of a model's pictures (floats on 0-255), times `weight` [h, h].

    Where it draws new edges, the photo's own detail is removed: the old edges would show through.
    """
    if view.face.photo.shape[:2] != (view.frame.side,) * 2:
        weight = weight * _rim_faded(len(weight))
    change = after - before
    redrawn = weight * (1 - np.exp(-np.square(_soft(np.abs(change - _soft(change)).mean(2)) / _NEW_EDGE)))
    plain = before + _soft(view.small - before)  # The model's picture of the source, in the photo's own colours
    return Patch(weight[..., None] * change + redrawn[..., None] * plain, redrawn)


def _without_seams(patch: Patch, view: View, allowed: np.ndarray) -> Patch:
    """Fade it where a coarse mask's steps would show, and where a parser's frame cuts across the neck."""
    face, size = view.face, len(patch.added)
    weight = np.ones(allowed.shape, np.float32) if face.whole else _rim_faded(len(allowed))
    if face.coarse:
        weight *= _faded_inwards(cv2.erode(allowed, np.ones((3, 3))), 1)
        size *= max(1, round(min(view.frame.side, _FINEST) / size))
    return patch.weighted(face.resampled(weight, view.frame.matrix(size), (size, size)))


def _reach(patch: Patch, to_photo: np.ndarray, photo: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The corners of the part of the photo that it changes."""
    changed = patch.added.any(2) if patch.removed is None else patch.added.any(2) | (patch.removed > 0)
    left, top, across, down = cv2.boundingRect(np.asarray(changed, np.uint8))
    corners = to_photo @ np.array([(x, y, 1) for x in (left - 1, left + across) for y in (top - 1, top + down)]).T
    first, last = np.clip([np.ceil(corners.min(1)), np.floor(corners.max(1)) + 1], 0, photo.shape[1::-1]).astype(int)
    return first, last


def paste(canvas: np.ndarray, view: View, patch: Patch) -> None:
    """Into a copy of the view's photo. Other people's faces stay as they are."""
    face = view.face
    allowed = None if patch.ids is None else among(face.mask, patch.ids)
    patch = patch if allowed is None else _without_seams(patch, view, allowed)
    size = len(patch.added)
    first, last = _reach(patch, view.frame.matrix(size), canvas)
    if not (window := canvas[first[1] : last[1], first[0] : last[0]]).size:
        return

    def enlarged(maps: np.ndarray) -> np.ndarray:
        matrix = view.frame.matrix(size, first)
        return cv2.warpAffine(maps, matrix, window.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)

    def placed(owner: Face, area: np.ndarray) -> np.ndarray:
        return owner.resampled(area, np.column_stack([np.eye(2), first]), window.shape)

    change = enlarged(patch.added)
    if patch.removed is not None:
        lost = cv2.cvtColor(enlarged(-patch.removed), cv2.COLOR_GRAY2RGB)
        cv2.accumulateProduct(lost, window.astype(np.float32), change)
    permitted = np.ones(window.shape[:2], np.uint8) if allowed is None else placed(face, allowed)
    for other in face.neighbours:
        permitted[placed(other, other.area()) > 0] = 0
    cv2.copyTo(cv2.add(window, change, dtype=cv2.CV_8U), permitted, window)


def within_area(edited: np.ndarray, original: np.ndarray, area: np.ndarray, face_side: float) -> np.ndarray:
    """The original, which is overwritten, with the edit inside a bool area of any size. It fades towards the edge."""
    inside, radius = resize_mask(area.view(np.uint8), *original.shape[:2]), max(1, round(face_side / 100))
    left, top, across, down = cv2.boundingRect(inside)
    window = np.s_[max(0, top - radius) : top + down + radius, max(0, left - radius) : left + across + radius]
    weight = _faded_inwards(inside[window], radius)
    original[window] = cv2.blendLinear(edited[window], original[window], weight, 1 - weight)
    return original
