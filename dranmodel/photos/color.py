"""Convert between an image's embedded ICC profile and sRGB, the color space of every model."""

from functools import lru_cache
from io import BytesIO
from itertools import product

import numpy as np
from PIL import Image, ImageCms

_SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB"))
_PROBE_COLORS = np.array([list(product(range(0, 256, 51), repeat=3))], np.uint8)
_INTENT = ImageCms.Intent.RELATIVE_COLORIMETRIC


class ColorSpace:
    """The RGB color space of an ICC profile."""

    def __init__(self, profile: bytes) -> None:
        self._to_srgb = ImageCms.buildTransform(BytesIO(profile), _SRGB, "RGB", "RGB", _INTENT)
        self._from_srgb = ImageCms.buildTransform(_SRGB, BytesIO(profile), "RGB", "RGB", _INTENT)

    def convert_to_srgb(self, pixels: np.ndarray) -> np.ndarray:
        """Convert uint8 [H, W, 3]. Colors outside the sRGB gamut are clipped."""
        return np.array(self._to_srgb.apply(Image.fromarray(pixels)))

    def apply_srgb_edit(self, original: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Return `original`, which is in this color space, with the sRGB change from `before` to `after` added.

        Only the difference is converted, so unedited pixels stay identical and colors outside sRGB are not clipped.
        """
        result, edited = original.copy(), (before != after).any(axis=2)
        if edited.any():
            pairs = Image.fromarray(np.stack([before[edited], after[edited]]))
            old, new = np.asarray(self._from_srgb.apply(pairs), np.int16)
            result[edited] = (original[edited] + new - old).clip(0, 255)
        return result


@lru_cache(maxsize=16)
def load_color_space(profile: bytes) -> ColorSpace | None:
    """Return None if `profile` is equivalent to sRGB, or is invalid: viewers display such an image as sRGB too."""
    try:
        color_space = ColorSpace(profile)
    except ImageCms.PyCMSError:
        return None
    is_srgb = np.allclose(color_space.convert_to_srgb(_PROBE_COLORS), _PROBE_COLORS, rtol=0, atol=1)
    return None if is_srgb else color_space
