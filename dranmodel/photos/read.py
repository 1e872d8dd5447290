"""Read photos as people save them, or say what is wrong."""

import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from dranmodel.errors import DranError
from dranmodel.photos.color import ColorSpace, load_color_space
from dranmodel.photos.given import Picture, as_image, check_file_object, is_file, is_file_object, name_of
from dranmodel.photos.heif import register_heif_opener

MAX_PIXELS = 64_000_000
MAX_SIDE = 32_766  # OpenCV's warps index pixels with 16-bit integers.
JPEG_SUFFIXES = frozenset({".jpg", ".jpeg", ".jpe", ".jfif"})
SUFFIXES = JPEG_SUFFIXES | {".png", ".bmp", ".webp", ".tif", ".tiff", ".avif", ".heic", ".heif", ".hif"}
# Directory listings include unsupported image formats too, so that those files are reported and not ignored.
LISTED_SUFFIXES = SUFFIXES | {".gif", ".jxl", ".jp2"}
_FORMATS = ("PNG", "JPEG", "BMP", "WEBP", "TIFF", "AVIF", "HEIF")
register_heif_opener()
# Pillow warns of sizes that MAX_PIXELS then refuses.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning, module="PIL")


def _create_image(given: Picture, ids: bool) -> Image.Image:
    if is_file_object(given):
        return Image.open(check_file_object(given), formats=_FORMATS)
    return Image.open(given, formats=_FORMATS) if is_file(given) else as_image(given, ids)


@contextmanager
def open_image(given: Picture, ids: bool = False) -> Iterator[Image.Image]:
    """Any fault within the block comes out as one error that names the file."""
    path = name_of(given)
    try:
        with _create_image(given, ids) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            if max(image.size) > MAX_SIDE:
                raise DranError(f"is {image.width}x{image.height}; crop or resize it to at most {MAX_SIDE:,} a side")
            yield image
    except DranError as error:
        raise DranError(f"{path}: {error}") from error
    except Image.DecompressionBombError as error:
        raise DranError(f"{path}: has more than {MAX_PIXELS:,} pixels; make it smaller") from error
    except FileNotFoundError as error:
        raise DranError(f"{path}: no such file") from error
    except Image.UnidentifiedImageError as error:
        raise DranError(
            f"{path}: is not a picture in one of {', '.join(_FORMATS)}, or has more than 16 bits per color channel; "
            "save it as PNG or JPEG"
        ) from error
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError) as error:  # AVIF and HEIF raise the last two.
        raise DranError(f"{path}: cannot be read ({error}); replace it with an intact copy") from error


def apply_orientation(image: Image.Image) -> int:
    """Transpose `image` in place by its EXIF orientation, and return that orientation (1 if it has no valid one)."""
    try:
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    except (SyntaxError, IndexError, struct.error):  # A corrupt header or orientation tag, which viewers ignore too
        return 1
    # exif_transpose serializes the other tags back into these entries, which fails if a tag has the wrong type.
    for key in ("exif", "Raw profile type exif"):
        image.info.pop(key, None)
    ImageOps.exif_transpose(image, in_place=True)
    return int(orientation) if orientation in range(1, 9) else 1


@dataclass(frozen=True)
class Photo:
    pixels: np.ndarray  # Upright sRGB, uint8 [H, W, 3], with anything transparent laid on white
    profile: bytes | None = None  # The file's ICC profile, which results keep
    transparent: Image.Image | None = None  # The RGBA image in sRGB, if any of it is
    orientation: int = 1  # The EXIF orientation that was applied to the stored pixels
    original: tuple[ColorSpace, np.ndarray] | None = None  # The file's color space and RGB pixels, unless it is sRGB

    def canvas(self) -> np.ndarray:
        """A copy to edit, in sRGB."""
        return self.pixels.copy() if self.transparent is None else np.array(self.transparent.convert("RGB"))

    def picture(self, canvas: np.ndarray) -> Image.Image:
        """An edited canvas in the file's color space, with the file's transparency."""
        if self.original is not None:
            color_space, original_pixels = self.original
            canvas = color_space.apply_srgb_edit(original_pixels, self.canvas(), canvas)
        picture = Image.fromarray(canvas)
        if self.transparent is not None:
            picture.putalpha(self.transparent.getchannel("A"))
        if self.profile:
            picture.info["icc_profile"] = self.profile
        return picture


def flatten_alpha(image: Image.Image) -> Image.Image:
    """Composite an RGBA image over white."""
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")


def _scale_to_8_bits(image: Image.Image) -> Image.Image:
    """Scale 16-bit, 32-bit or float grayscale from the smallest conventional range that contains its values.

    Pillow's own conversion clips them to 0-255.
    """
    values = np.asarray(image)
    low, high = values.min(), values.max()
    for white in (1, 255, 65535) if image.mode == "F" else (255, 65535):
        if 0 <= low <= high <= white:
            return Image.fromarray(np.rint(values * np.float32(255 / white)).astype(np.uint8))
    raise DranError(f"holds values from {low:.6g} to {high:.6g}, outside 0-65535; save it with 8 or 16 bits")


def open_photo(given: Picture, at_least: tuple[int, int] | None = None) -> Photo:
    """With `at_least`, a large JPEG decodes at a reduced size, which is faster."""
    with open_image(given) as image:
        if at_least is not None:
            image.draft("RGB", (max(at_least),) * 2)
        orientation = apply_orientation(image)
        profile = image.info.get("icc_profile") if image.mode in ("RGB", "RGBA", "P") else None
        if image.mode.startswith(("I", "F")):
            image = _scale_to_8_bits(image)
        alpha, original = None, None
        if image.has_transparency_data:
            image = image.convert("RGBA")
            alpha = image.getchannel("A")
        pixels = np.array(image if image.mode == "RGB" else image.convert("RGB"))
    if profile and (color_space := load_color_space(profile)):
        original, pixels = (color_space, pixels), color_space.convert_to_srgb(pixels)
    if alpha is None or alpha.getextrema() == (255, 255):
        return Photo(pixels, profile, None, orientation, original)
    transparent = Image.fromarray(np.dstack([pixels, np.asarray(alpha)]))
    return Photo(np.array(flatten_alpha(transparent)), profile, transparent, orientation, original)


def read_photo(path: Path, at_least: tuple[int, int] | None = None) -> np.ndarray:
    return open_photo(path, at_least).pixels
