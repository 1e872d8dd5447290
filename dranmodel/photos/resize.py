"""One way to resize, so that training and applying see the same pictures."""

import cv2
import numpy as np


def resize_photo(photo: np.ndarray, height: int, width: int) -> np.ndarray:
    shrinking = photo.shape[0] >= height and photo.shape[1] >= width
    return cv2.resize(photo, (width, height), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC)


def resize_mask(mask: np.ndarray, height: int, width: int) -> np.ndarray:
    # Plain INTER_NEAREST would shift the mask against the photo by half a pixel.
    return cv2.resize(mask, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)


def halved(photo: np.ndarray, shrink: float) -> tuple[np.ndarray, int]:
    """Most of the way to `shrink` times smaller, and by how much. Halving is several times faster than other ratios.

    An odd last row or column is dropped.
    """
    step = 1
    while 4 * step <= shrink and min(photo.shape[:2]) > 1:
        height, width = (side // 2 for side in photo.shape[:2])
        photo, step = resize_photo(photo[: 2 * height, : 2 * width], height, width), 2 * step
    return photo, step
