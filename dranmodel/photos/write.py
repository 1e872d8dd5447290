"""Write pictures."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from dranmodel.errors import DranError
from dranmodel.files import replacing
from dranmodel.photos.read import JPEG_SUFFIXES, flatten_alpha, open_photo
from dranmodel.regions.schemes import Scheme

OUTPUT_SUFFIXES = JPEG_SUFFIXES | {".png", ".bmp", ".webp", ".tif", ".tiff"}
_OPTIONS: dict[str, dict[str, Any]] = {
    ".png": {"compress_level": 1},
    **{suffix: {"quality": 95, "subsampling": 0} for suffix in JPEG_SUFFIXES},
    ".webp": {"lossless": True, "exact": True},
}


def check_output(path: Path, overwrite: bool, suffixes: Collection[str]) -> None:
    if path.suffix.lower() not in suffixes:
        raise DranError(f"{path}: the name of the result must end in {' or '.join(sorted(suffixes))}")
    if path.resolve().is_dir():
        raise DranError(f"{path} is a folder; name a file for the result")
    if path.resolve().exists() and not overwrite:
        raise DranError(f"{path} exists; choose another name, or pass --overwrite")


def write_picture(path: Path, picture: Image.Image | np.ndarray) -> None:
    image = Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture
    options = _OPTIONS.get(path.suffix.lower(), {}) | {"icc_profile": image.info.get("icc_profile")}
    if path.suffix.lower() == ".bmp":  # It stores neither transparency nor a profile, so it gets sRGB.
        image = Image.fromarray(open_photo(image).pixels)
    elif image.mode == "RGBA" and path.suffix.lower() in JPEG_SUFFIXES:
        image = flatten_alpha(image)
    try:
        with replacing(path) as draft:
            image.save(draft, **options)
    except ValueError as error:  # Too wide for the format, say
        raise DranError(f"cannot write {path} ({error}); choose PNG") from error


def mask_picture(mask: np.ndarray, scheme: Scheme) -> Image.Image:
    """A palette picture: its indices are the ids, and it shows in colour."""
    picture = Image.fromarray(mask)
    picture.putpalette([channel for colour in scheme.palette() for channel in colour])
    return picture
