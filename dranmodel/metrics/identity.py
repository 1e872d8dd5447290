"""Whether an edit keeps a face recognisable, by SFace (Zhong et al., 2021), the recogniser of the DRAN paper."""

from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from dranmodel.backbones.catalogue import REMEDY
from dranmodel.errors import DranError
from dranmodel.photos.tensors import unstack_photos
from dranmodel.regions.anatomy import EYES, LIPS
from dranmodel.regions.schemes import FACE

SAME_PERSON = 0.363  # OpenCV's threshold on the cosine for this model
_NOSE_TIP = 0.7  # The share of the nose's pixels that lie above it


def landmarks(mask: np.ndarray) -> np.ndarray | None:
    """The x and y [5, 2] of the eyes, the nose's tip and the mouth's corners, the picture's left first."""
    parts = [*([eye] for eye in EYES), ["nose"], LIPS]
    *eyes, nose, lips = points = [np.argwhere(np.isin(mask, FACE.ids(*names)))[:, ::-1] for names in parts]
    if not all(map(len, points)):
        return None
    left, right = sorted((eye.mean(0) for eye in eyes), key=lambda centre: centre[0])
    along = lips @ (right - left)
    tip = nose[:, 0].mean(), np.quantile(nose[:, 1], _NOSE_TIP)
    return np.array([left, right, tip, lips[along.argmin()], lips[along.argmax()]], np.float32)


class Recogniser:
    def __init__(self, path: Path) -> None:
        try:
            self._network = cv2.FaceRecognizerSF.create(str(path), "")
        except cv2.error as error:
            raise DranError(f"cannot read {path} as a face recogniser; {REMEDY}") from error

    def embed(self, pictures: Tensor, masks: Tensor) -> Tensor:
        """Unit vectors [B, D], of faces aligned by their masks. NaN where a mask lacks a landmark."""
        vectors = []
        for photo, mask in zip(unstack_photos(pictures), masks.cpu().numpy(), strict=True):
            points, face = landmarks(mask), cv2.cvtColor(photo, cv2.COLOR_RGB2BGR)
            if points is not None:
                face = self._network.alignCrop(face, np.pad(points.ravel(), (4, 0))[None])  # It skips a box's four.
            vectors.append(self._network.feature(face)[0] * (np.nan if points is None else 1))
        return torch.nn.functional.normalize(torch.from_numpy(np.stack(vectors)), dim=1)
