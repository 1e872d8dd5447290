"""A parser's masks beside the dataset's."""

import numpy as np
from PIL import Image
from torch import Tensor

from dranmodel.photos.grid import overlay, picture_grid
from dranmodel.photos.tensors import unstack_photos
from dranmodel.regions.schemes import Scheme


def comparison(pictures: Tensor, masks: Tensor, predicted: Tensor, scheme: Scheme, demo: bool) -> Image.Image:
    photos = unstack_photos(pictures)
    rows: list[list[np.ndarray]] = [photos]
    for labels in (masks, predicted):
        rows.append([overlay(photo, mask, scheme) for photo, mask in zip(photos, labels.cpu().numpy(), strict=True)])
    return picture_grid(rows, "Rows: photo, the dataset's mask, the parser's mask.", demo)
