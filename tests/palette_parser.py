"""A deterministic face parser for images that are painted in the face scheme's palette."""

import numpy as np

from dranmodel.photos.align import Frame
from dranmodel.regions.schemes import FACE
from tests.support import drawn_faces

PALETTE = np.array(FACE.palette(), np.uint8)[: FACE.id_count()]


class PaletteScorer:
    size, scheme, demo = 96, FACE, False

    def __init__(self):
        self.inputs = []

    def scores(self, photo):
        self.inputs.append(photo)
        distances = np.abs(photo[:, :, None].astype(np.float32) - PALETTE).sum(axis=3)
        distances[..., 0] = np.minimum(distances[..., 0], 10)  # Interpolated colors count as background.
        return -np.minimum(distances, 20)


def draw_portrait(seed=0):
    """A face mask with a wide margin, and its aligned frame."""
    mask = np.pad(drawn_faces(1, 256, made_up=False, seed=seed)[0][1], 80)
    return mask, Frame.around_face(mask)


def crop_mask(seed, scale, aspect=1.0):
    """A mask around the nose that is `scale` aligned frames wide, and `aspect` times as high."""
    mask, frame = draw_portrait(seed)
    half_size = scale * frame.side * np.array([1, aspect]) / 2
    center = frame.centre + np.array([0, 0.1 * frame.side])
    (left, top), (right, bottom) = (np.rint(center + sign * half_size).astype(int) for sign in (-1, 1))
    return mask[top:bottom, left:right]
