"""Align a mask with its image's aspect ratio and EXIF orientation."""

from collections.abc import Sequence

import cv2
import numpy as np
from PIL import ExifTags, Image

from dranmodel.errors import DranError
from dranmodel.photos.read import apply_orientation
from dranmodel.photos.resize import resize_mask, resize_photo

ASPECT_TOLERANCE = 0.02
_COMPARISON_SIDE = 192
_MIN_CONTRAST_RATIO = 1.15  # On real masks, the right orientation typically has 2 to 4 times the contrast.


def _has_aspect_ratio(mask: np.ndarray, image: np.ndarray) -> bool:
    return abs(mask.shape[1] * image.shape[0] / (mask.shape[0] * image.shape[1]) - 1) <= ASPECT_TOLERANCE


def _transpose_mask(mask: np.ndarray, orientation: int) -> np.ndarray:
    transposed = Image.fromarray(mask)
    transposed.getexif()[ExifTags.Base.Orientation] = orientation
    apply_orientation(transposed)
    return np.array(transposed)


def _measure_boundary_contrast(mask: np.ndarray, image: np.ndarray) -> float:
    """The mean color difference of `image` across the region boundaries of `mask`, which has the same size."""
    contrasts = []
    for labels, colors in ((mask, image), (mask.swapaxes(0, 1), image.swapaxes(0, 1))):
        is_boundary = np.atleast_3d(labels[1:] != labels[:-1]).any(axis=2)
        contrasts.append(np.linalg.norm(colors[1:][is_boundary] - colors[:-1][is_boundary], axis=1))
    return float(np.sqrt(np.concatenate(contrasts)).mean() ** 2) if sum(map(len, contrasts)) else 0.0


def _select_by_contrast(candidates: Sequence[np.ndarray], image: np.ndarray, orientation: int) -> np.ndarray:
    """The one of two `candidates` whose boundaries follow the edges of `image`."""
    small_image = resize_photo(image, _COMPARISON_SIDE, _COMPARISON_SIDE).astype(np.float32)
    blurred_image = cv2.GaussianBlur(small_image, (0, 0), 1)
    small_masks = [resize_mask(mask, _COMPARISON_SIDE, _COMPARISON_SIDE) for mask in candidates]
    contrasts = [_measure_boundary_contrast(mask, blurred_image) for mask in small_masks]
    if max(contrasts) <= _MIN_CONTRAST_RATIO * min(contrasts):
        raise DranError(
            f"may show either the stored or the upright pixels of its image, which has EXIF orientation {orientation}; "
            "save both the image and the mask upright, without an orientation tag"
        )
    return candidates[int(np.argmax(contrasts))]


def list_alignments(
    mask: np.ndarray, image: np.ndarray, orientation: int, any_aspect_ratio: bool = False
) -> list[np.ndarray]:
    """Those of `mask` and its transpose by `orientation` that have the aspect ratio of the upright `image`."""
    candidates = [mask] if orientation == 1 else [mask, _transpose_mask(mask, orientation)]
    candidates = [candidate for candidate in candidates if any_aspect_ratio or _has_aspect_ratio(candidate, image)]
    if not candidates:
        raise DranError(
            f"is {mask.shape[1]}x{mask.shape[0]}, which is not the shape of its photo "
            f"({image.shape[1]}x{image.shape[0]}); a mask must show the same view as its photo"
        )
    return candidates


def align_mask(mask: np.ndarray, image: np.ndarray, orientation: int, any_aspect_ratio: bool = False) -> np.ndarray:
    """`mask` upright, whether it was drawn on the upright `image` or on its pixels as stored with `orientation`."""
    candidates = list_alignments(mask, image, orientation, any_aspect_ratio)
    if len(candidates) == 1 or np.array_equal(candidates[0], candidates[1]):
        return candidates[0]
    return _select_by_contrast(candidates, image, orientation)


def restore_aspect_ratio(square_mask: np.ndarray, image: np.ndarray) -> np.ndarray:
    """Resize a mask of the stretched `image` to its aspect ratio, losing no detail that the image can show."""
    side, (height, width) = len(square_mask), image.shape[:2]
    scale = min(side / min(height, width), max(1, side / max(height, width)))
    return resize_mask(square_mask, round(height * scale), round(width * scale))
