"""Read mask files as label ids, or report what is wrong with them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image

from dranmodel.errors import DranError
from dranmodel.photos.given import Picture, is_file, name_of
from dranmodel.photos.read import apply_orientation, open_image
from dranmodel.photos.read_alignment import align_mask, list_alignments, restore_aspect_ratio
from dranmodel.photos.read_palette import decode_palette
from dranmodel.photos.read_polygons import read_polygons
from dranmodel.regions.anatomy import misfit
from dranmodel.regions.convert import ids_from_colours, standardise
from dranmodel.regions.fit import find_better_face_scheme, find_fitting_schemes
from dranmodel.regions.interpolation import reject_interpolation
from dranmodel.regions.schemes import FACE, SCHEMES, Scheme

_BISENET_SIZE = (512, 512)  # That parser stretches every image to this size, and writes its masks so.


class SchemeMismatchError(DranError):
    """A mask holds ids outside its declared scheme, or regions that the scheme makes implausible."""

    def __init__(self, message: str, fitting_schemes: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.fitting_schemes = fitting_schemes  # The built-in schemes that the mask does fit, best first


@contextmanager
def _prefix_errors(mask: Picture) -> Iterator[None]:
    try:
        yield
    except DranError as error:
        raise DranError(f"{name_of(mask)}: {error}") from error


def _apply_mask_orientation(mask_image: Image.Image, image_orientation: int) -> int:
    """Apply the mask's EXIF orientation, if it has one. Return the orientation that it may still need."""
    return image_orientation if apply_orientation(mask_image) == 1 else 1


def read_area(given: Picture, photo: np.ndarray, orientation: int = 1) -> np.ndarray:
    """Bool [h, w]: the strokes on a transparent layer, or else the light part of a black and white picture."""
    with open_image(given) as image:
        orientation = _apply_mask_orientation(image, orientation)
        # Strokes follow no edges, so only the aspect ratio can show that they are not upright.
        layers = list_alignments(np.asarray(image.convert("RGBA").convert("LA")), photo, orientation)[0]
        grey, alpha = layers[..., 0], layers[..., 1]
        values = alpha if np.mean(alpha < 128) > 0.05 else grey
        if not values.any() or np.mean(np.abs(values / values.max() - 0.5) < 0.3) > 0.25:
            raise DranError("marks no area; paint it white on black, or on a transparent layer")
        return values > values.max() // 2


def _load_pixels(given: Picture, orientation: int) -> tuple[np.ndarray, np.ndarray | None, int]:
    """Gray values or palette indices [H, W], or colors [H, W, 3]; the palette [N, 3]; the pending orientation."""
    with open_image(given, ids=True) as image:
        if image.format not in (None, "PNG", "BMP", "TIFF") or "jpeg" in str(image.info.get("compression")):
            raise DranError(f"is a {image.format} file, and lossy formats corrupt ids; save the original mask as PNG")
        orientation = _apply_mask_orientation(image, orientation)
        if image.mode == "1":  # This is also what an optimizer makes of a mask of 0 and 255.
            return np.asarray(image).astype(np.uint8), np.array([[0] * 3, [255] * 3], np.uint8), orientation
        palette = np.array(image.getpalette(), np.uint8).reshape(-1, 3) if image.mode in ("P", "PA") else None
        pixels = np.asarray(image.convert("RGB") if len(image.getbands()) > 3 else image)
        return np.ascontiguousarray(pixels[..., 0]) if image.mode in ("LA", "PA") else pixels, palette, orientation


def _is_mostly_scheme_colors(pixels: np.ndarray, scheme: Scheme) -> bool:
    channel_weights = np.array([1 << 16, 1 << 8, 1])
    return bool(np.isin(pixels @ channel_weights, np.array(scheme.palette()) @ channel_weights).mean() > 0.5)


def _decode_ids(pixels: np.ndarray, palette: np.ndarray | None, scheme: Scheme) -> np.ndarray:
    if palette is not None:
        pixels = decode_palette(pixels, palette, scheme)
    elif pixels.ndim == 3:
        try:
            pixels = ids_from_colours(pixels, scheme)
        except DranError:
            if _is_mostly_scheme_colors(pixels, scheme):  # Otherwise it may be a photograph, which also has blends.
                reject_interpolation(pixels)
            raise
    reject_interpolation(pixels)
    return pixels


def _standardize_checked(ids: np.ndarray, scheme: Scheme, name: str) -> np.ndarray:
    try:
        mask = standardise(ids, scheme)
        if fault := misfit(mask, scheme.standard()):
            raise DranError(f"does not fit the {scheme.name!r} scheme: {fault}; declare the one that it was made with")
        if better_name := find_better_face_scheme(ids, scheme):
            raise DranError(
                f"does not fit the {scheme.name!r} scheme: its regions form a face only in {better_name!r}; "
                "declare the one that it was made with"
            )
    except DranError as error:
        raise SchemeMismatchError(f"{name}: {error}", find_fitting_schemes(ids)) from error
    return mask


def read_mask(given: Picture, scheme: Scheme, photo: np.ndarray | None, orientation: int = 1) -> np.ndarray:
    """An image's mask in the standard numbering, uint8 [H, W], upright and at the image's aspect ratio.

    `given` is a raster mask or a Cityscapes polygon file. `photo` is upright, and `orientation` is its EXIF tag.
    """
    if is_file(given) and Path(given).suffix.lower() == ".json":
        ids = read_polygons(Path(given), scheme, 0 if photo is None else max(photo.shape[:2]))
        with _prefix_errors(given):
            return standardise(ids if photo is None else align_mask(ids, photo, orientation), scheme)
    pixels, palette, orientation = _load_pixels(given, orientation)
    is_stretched = scheme == SCHEMES["bisenet"] and pixels.shape[:2] == _BISENET_SIZE
    with _prefix_errors(given):
        if photo is not None:
            pixels = align_mask(pixels, photo, orientation, any_aspect_ratio=is_stretched)
        ids = _decode_ids(pixels, palette, scheme)
    mask = _standardize_checked(ids, scheme, name_of(given))
    return restore_aspect_ratio(mask, photo) if is_stretched and photo is not None else mask


def read_mask_parts(parts: Mapping[str, Path], photo: np.ndarray, orientation: int = 1) -> np.ndarray:
    """One face mask from a file per region. Where they overlap, the higher id wins, as in CelebAMask-HQ's own merge."""
    merged = None
    for name in sorted(parts, key=FACE.regions.__getitem__):
        pixels, palette, pending_orientation = _load_pixels(parts[name], orientation)
        if palette is not None:
            inside = np.isin(pixels, np.flatnonzero(palette.any(axis=1)))
        else:
            inside = (pixels[..., 0] | pixels[..., 1] | pixels[..., 2] if pixels.ndim == 3 else pixels) > 0
        merged = np.zeros(inside.shape, np.uint8) if merged is None else merged
        if inside.shape != merged.shape:
            raise DranError(f"{parts[name]}: has another size than the photo's other parts")
        np.putmask(merged, inside, FACE.regions[name])
    assert merged is not None
    with _prefix_errors(parts[name]):
        return align_mask(merged, photo, pending_orientation)
