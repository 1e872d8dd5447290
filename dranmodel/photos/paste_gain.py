"""Multiply an image, at its own size, by gains that a model gave at a smaller one. Texture and shading stay."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from dranmodel.photos.face import View, among

_MAX_SIDE = 1024  # Of the grid on which edges are refined
_EDGE_RADIUS, _MATTE_RADIUS = 1 / 120, 1 / 40  # As fractions of the view's side
_EDGE_CONTRAST = 6  # On 0-255: a smaller difference in color is no edge.


class GainLayer(NamedTuple):
    gain: np.ndarray  # float32 [h, h, 3] over a view: the relative change, where 0 is none
    ids: Sequence[int]  # The mask regions that it covers
    is_glossy: bool = False  # Fine highlights keep their color, and the edge follows the image's.
    # If given, the layer also follows its regions' color a little past their edge, but never into these regions.
    matte_except: Sequence[int] | None = None


class GainPatch(NamedTuple):
    layers: Sequence[GainLayer]
    black_level: float  # On 0-255: it is added to a color before the gain, and subtracted after.


def _blur(values: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(values, (0, 0), sigma) if sigma > 0.5 else values


def _follow_edges(view: View, coverage: np.ndarray, radius_fraction: float, pass_count: int) -> np.ndarray:
    """`coverage` of the view, with its edges moved to nearby edges of the image."""
    side = len(coverage)
    if (radius := int(side * radius_fraction)) < 2:
        return coverage
    left, top, width, height = cv2.boundingRect((coverage > 0).view(np.uint8))
    margin = 2 * radius
    window = np.s_[max(0, top - margin) : top + height + margin, max(0, left - margin) : left + width + margin]
    edge_filter = cv2.ximgproc.createGuidedFilter(
        view.frame.cut(view.face.photo, side)[window], radius, _EDGE_CONTRAST**2
    )
    refined = coverage.copy()
    for _ in range(pass_count):
        refined[window] = (1.6 * edge_filter.filter(refined[window]) - 0.3).clip(0, 1)
    return refined


def _refine_layer(view: View, layer: GainLayer, side: int) -> tuple[np.ndarray, np.ndarray]:
    """The layer's gain [side, side, 3] and its opacity [side, side], over the view."""
    face, gain = view.face, layer.gain
    if layer.is_glossy:  # The model's gain is reliable only inside the region, so its edge takes the inside's.
        inside = cv2.cvtColor(among(view.mask, layer.ids).astype(np.float32), cv2.COLOR_GRAY2RGB) + 1e-3
        gain = _blur(gain * inside, len(inside) / 200) / _blur(inside, len(inside) / 200)
    gain = cv2.resize(gain, (side, side))
    coverage = face.resampled(among(face.mask, layer.ids).astype(np.float32), view.frame.matrix(side), (side, side))
    if layer.matte_except is not None:
        return gain, _follow_edges(view, coverage, _MATTE_RADIUS, 1)
    # The opacity reaches zero at the mask's edge, so that no step of the mask shows.
    mask_pixel = side / view.frame.side * face.frame.side / face.mask.shape[1]
    if face.coarse:
        opacity = (3 * _blur(coverage, max(side / 600, mask_pixel)) - 1.9).clip(0, 1)
    else:
        opacity = (2.5 * _blur(coverage, side / 600) - 1.25).clip(0, 1)
    return gain, opacity * _follow_edges(view, coverage, _EDGE_RADIUS, 3) if layer.is_glossy else opacity


def paste_gain(canvas: np.ndarray, view: View, patch: GainPatch) -> None:
    """Into a copy of the view's image. Other people's faces stay as they are."""
    face, side = view.face, max(1, min(round(view.frame.side), _MAX_SIDE))
    to_photo = view.frame.matrix(side)
    for layer in patch.layers:
        gain, opacity = _refine_layer(view, layer, side)
        left, top, width, height = cv2.boundingRect((opacity > 0).view(np.uint8))
        corners = to_photo @ np.array([(x, y, 1) for x in (left - 1, left + width) for y in (top - 1, top + height)]).T
        bounds = [np.ceil(corners.min(1)), np.floor(corners.max(1)) + 1]
        first, last = np.clip(bounds, 0, canvas.shape[1::-1]).astype(int)
        window = canvas[first[1] : last[1], first[0] : last[0]]
        if not window.size:
            continue
        matrix, shift = view.frame.matrix(side, first), np.column_stack([np.eye(2), first])
        change = cv2.warpAffine(gain * opacity[..., None], matrix, window.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)
        diffuse = window + np.float32(patch.black_level)
        if layer.is_glossy:
            brightness = cv2.cvtColor(diffuse, cv2.COLOR_RGB2GRAY)
            highlights = (brightness - _blur(brightness, view.frame.side / 200)).clip(min=0)
            diffuse = (diffuse - 2 * highlights[..., None]).clip(min=0)

        if layer.matte_except is None:
            permitted = face.resampled(among(face.mask, layer.ids), shift, window.shape)
        else:
            permitted = 1 - face.resampled(among(face.mask, layer.matte_except), shift, window.shape)
        for neighbor in face.neighbours:
            permitted[neighbor.resampled(neighbor.area(), shift, window.shape) > 0] = 0
        cv2.copyTo(cv2.add(window, diffuse * change, dtype=cv2.CV_8U), permitted, window)
