"""Rasterize Cityscapes' `*_polygons.json` annotations."""

import json
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from PIL import Image, ImageDraw
from pydantic import BaseModel, Field, ValidationError, model_validator

from dranmodel.errors import DranError
from dranmodel.photos.read import MAX_PIXELS
from dranmodel.regions.convert import renumber
from dranmodel.regions.schemes import STREET, Scheme
from dranmodel.settings import Count, describe

_LABEL_IDS = {name.replace("_", " "): label_id for name, label_id in STREET.regions.items()} | {
    "unlabeled": STREET.regions["unlabelled"],
    "polegroup": STREET.regions["pole_group"],
}
_Coordinate = Annotated[float, Field(ge=-1e6, le=1e6)]


class _Object(BaseModel):
    label: str
    polygon: list[tuple[_Coordinate, _Coordinate]]
    deleted: bool = False


class _Annotation(BaseModel):
    width: Count = Field(alias="imgWidth")
    height: Count = Field(alias="imgHeight")
    objects: list[_Object]

    @model_validator(mode="after")
    def _check_pixel_count(self) -> Self:
        if self.width * self.height > MAX_PIXELS:
            raise ValueError(f"imgWidth times imgHeight exceeds {MAX_PIXELS:,} pixels")
        return self


def _load_annotation(path: Path) -> _Annotation:
    try:
        return _Annotation.model_validate(json.loads(path.read_bytes()))
    except FileNotFoundError as error:
        raise DranError(f"{path}: no such file") from error
    except (OSError, ValueError) as error:
        cause = describe(error)[0][:200] if isinstance(error, ValidationError) else error
        raise DranError(
            f"{path}: is not a Cityscapes polygon file ({cause}); replace it with an intact copy"
        ) from error


def read_polygons(path: Path, scheme: Scheme, min_side: int) -> np.ndarray:
    """Ids in `scheme`, uint8 [H, W], at the annotation's size, or enlarged until the longer side is `min_side`."""
    if scheme.standard() != STREET:
        raise DranError(
            f"{path}: a JSON mask holds Cityscapes polygons, but the scheme is {scheme.name!r}; "
            "declare 'cityscapes', or use a PNG mask"
        )
    annotation = _load_annotation(path)
    scale = max(1, min_side / max(annotation.width, annotation.height))
    canvas = Image.new(
        "L", (round(annotation.width * scale), round(annotation.height * scale)), _LABEL_IDS["unlabeled"]
    )
    # Vertices are pixel indices. The last index must stay the last, or the border would be unlabelled.
    vertex_scale = np.subtract(canvas.size, 1) / np.maximum((annotation.width - 1, annotation.height - 1), 1)
    draw = ImageDraw.Draw(canvas)
    for index, item in enumerate(annotation.objects):
        if item.deleted or item.label == "license plate" or len(item.polygon) < 2:
            continue
        label_id = _LABEL_IDS.get(item.label, _LABEL_IDS.get(item.label.removesuffix("group")))
        if label_id is None:
            raise DranError(f"{path}: objects.{index}.label is {item.label!r}; use one of Cityscapes' label names")
        draw.polygon(np.rint(np.array(item.polygon) * vertex_scale).ravel().tolist(), fill=label_id)
    return renumber(np.asarray(canvas), STREET, scheme)
