"""Cut a photo and its mask to a shape."""

from collections.abc import Sequence

import numpy as np

from dranmodel.photos.resize import resize_mask, resize_photo


def centred(start: int, length: int, side: int, limit: int) -> slice:
    """`side` pixels around a span, moved or cut to fit within `limit`."""
    side = min(side, limit)
    first = min(max(start + (length - side) // 2, 0), limit - side)
    return slice(first, first + side)


def cut_to(
    photo: np.ndarray, mask: np.ndarray, shape: tuple[int, int], middle: Sequence[float] = (0.5, 0.5)
) -> tuple[np.ndarray, np.ndarray]:
    """Both at `shape`. What does not fit is cut off around `middle`, in shares of the height and the width."""
    scale = max(wanted / side for wanted, side in zip(shape, photo.shape, strict=False))
    shares = [kept / round(side * scale) for kept, side in zip(shape, photo.shape, strict=False)]

    def cut(pixels: np.ndarray) -> np.ndarray:
        spans = zip(middle, shares, pixels.shape, strict=False)
        return pixels[*(centred(round(at * side), 0, max(1, round(side * share)), side) for at, share, side in spans)]

    return resize_photo(cut(photo), *shape), resize_mask(cut(mask), *shape)
