"""Synthesised pictures beside what they were made from."""

import numpy as np
from PIL import Image
from torch import Tensor

from dranmodel.photos.grid import picture_grid
from dranmodel.photos.tensors import unstack_photos
from dranmodel.regions.schemes import Scheme


def style_grid(
    pictures: Tensor, masks: Tensor, own: Tensor, swapped: Tensor, scheme: Scheme, demo: bool
) -> Image.Image:
    """`swapped` has each mask in the style of the picture before it."""
    colours = list(np.array(scheme.palette(), np.uint8)[masks.cpu().numpy()])
    rows = [colours, *map(unstack_photos, (pictures, own, pictures.roll(1, 0), swapped))]
    return picture_grid(
        rows, "Rows: mask, its photo, the mask in that photo's style, another photo, the mask in its style.", demo
    )
