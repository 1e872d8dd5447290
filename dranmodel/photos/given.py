"""The forms in which a caller may give a picture."""

from collections.abc import Hashable
from io import TextIOBase
from os import PathLike
from pathlib import Path
from typing import IO, TYPE_CHECKING, TypeGuard, Union

import numpy as np
from PIL import Image

from dranmodel.errors import DranError
from dranmodel.files import identify_file

if TYPE_CHECKING:
    from torch import Tensor

File = str | PathLike[str]
Picture = Union[File, IO[bytes], Image.Image, np.ndarray, "Tensor"]


def is_file(given: object) -> TypeGuard[File]:
    return isinstance(given, str | PathLike)


def is_file_object(given: object) -> TypeGuard[IO[bytes]]:
    return hasattr(given, "read")


def check_file_object(file: IO[bytes]) -> IO[bytes]:
    if getattr(file, "closed", False) or isinstance(file, TextIOBase):
        raise DranError('is closed or in text mode; pass its path, or a file that is open in mode "rb"')
    return file


def name_of(given: Picture) -> str:
    return str(given) if is_file(given) else f"the given {type(given).__name__}"


def identity(given: object) -> Hashable:
    """Equal wherever the same picture is named again, by any path to its file."""
    return identify_file(Path(given)) if is_file(given) else id(given)


def as_image(given: Picture, ids: bool) -> Image.Image:
    """A copy of a picture in memory. Arrays have their channels last, and tensors first. `ids` are not colours."""
    if isinstance(given, Image.Image):
        try:
            copy = given.copy()
        except (AssertionError, AttributeError, ValueError) as error:  # Pillow's error depends on how it was closed.
            raise DranError("is closed; pass its path, or pass the image before its `with` block ends") from error
        copy.format = given.format
        return copy
    if hasattr(given, "detach"):
        tensor = given.detach().cpu()
        values = (tensor.float() if tensor.is_floating_point() else tensor).numpy()
        values = values[0] if values.ndim == 4 and len(values) == 1 else values
        values = values.transpose(1, 2, 0) if values.ndim == 3 else values
    else:
        values = np.asarray(given)
    values = values[..., 0] if values.shape[2:] == (1,) else values
    if (
        values.ndim < 2
        or values.shape[2:] not in ((), (3,), (4,))
        or not values.size
        or values.dtype.kind not in "biuf"
    ):
        raise DranError(f"has the shape {list(values.shape)}; give an array [H, W, 3] or a tensor [3, H, W], in RGB")
    return Image.fromarray(values if values.dtype == np.uint8 else _as_bytes(values, ids))


def _as_bytes(values: np.ndarray, ids: bool) -> np.ndarray:
    top = 1 if values.dtype.kind in "bf" and not ids else 255
    if not 0 <= values.min() <= values.max() <= top or (top == 255 and (values % 1).any()):
        wanted = "whole numbers from 0 to 255" + ("" if ids else ", or floats from 0 to 1")
        raise DranError(f"holds {values.dtype} from {values.min():.4g} to {values.max():.4g}; give {wanted}")
    return np.rint(values * (255 / top)).astype(np.uint8)
