"""A face in a photo, with its mask, and a model's view of it."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import cv2
import numpy as np

from dranmodel.errors import DranError
from dranmodel.photos.align import Frame
from dranmodel.photos.resize import resize_mask
from dranmodel.regions.anatomy import LIPS
from dranmodel.regions.schemes import FACE

logger = logging.getLogger("dranmodel")
Choice = Literal["largest", "all"] | int  # A number counts from the left, from 1.
_NOT_FACE = ("background", "hair", "hat", "earring", "necklace", "clothing")
_FACE_IDS = [number for name, number in FACE.regions.items() if name not in _NOT_FACE]
_FINE = 1.5  # Photo pixels to a mask's, up to which its steps do not show
_REACH = 0.33  # From a frame's middle to beyond the ears, as a share of its side


def among(mask: np.ndarray, ids: Sequence[int]) -> np.ndarray:
    """Uint8, 1 where the mask has any of the ids."""
    return cv2.LUT(mask, np.isin(np.arange(256), ids).astype(np.uint8))


def _square(matrix: np.ndarray) -> np.ndarray:
    return np.vstack([matrix, (0, 0, 1)])


@dataclass(frozen=True, eq=False)
class Face:
    photo: np.ndarray  # The whole photo
    frame: Frame  # The mask starts at its top left corner, and is as wide.
    mask: np.ndarray
    whole: bool  # The mask covers the photo. A parser's ends at the frame.
    neighbours: tuple["Face", ...] = ()  # The photo's other faces

    @classmethod
    def of(cls, photo: np.ndarray, mask: np.ndarray) -> "Face":
        """The mask shows the same view as the photo, at any size."""
        height, width = photo.shape[:2]
        across = mask.shape[1] if width > _FINE * mask.shape[1] else width
        mask = resize_mask(mask, -(-height * across // width), across)
        return cls(photo, Frame.upright(width / 2, width / 2, width), mask, whole=True)

    @property
    def coarse(self) -> bool:
        return self.frame.side > _FINE * self.mask.shape[1]

    def area(self) -> np.ndarray:
        """Like the mask: face, ears and neck."""
        return among(self.mask, _FACE_IDS)

    def pixels(self, area: np.ndarray) -> float:
        """How many of the photo's an area of the mask covers."""
        return cv2.countNonZero(area) * (self.frame.side / self.mask.shape[1]) ** 2

    def to_photo(self) -> np.ndarray:
        """[2, 3] from the mask's pixel indices."""
        return self.frame.matrix(self.mask.shape[1])

    def resampled(self, values: np.ndarray, to_photo: np.ndarray, shape: Sequence[int]) -> np.ndarray:
        """A map like the mask, on another grid. Only floats are interpolated, and beyond the map lies 0."""
        matrix = np.linalg.solve(_square(self.to_photo()), _square(to_photo))[:2]
        flags = cv2.WARP_INVERSE_MAP | (cv2.INTER_LINEAR if values.dtype.kind == "f" else cv2.INTER_NEAREST)
        border = cv2.BORDER_REPLICATE if self.whole and values.dtype.kind == "f" else cv2.BORDER_CONSTANT
        return cv2.warpAffine(values, matrix, (shape[1], shape[0]), flags=flags, borderMode=border)

    def whole_mask(self) -> np.ndarray:
        return self.resampled(self.mask, np.eye(2, 3), self.photo.shape)

    def aligned(self) -> Frame | None:
        """As in CelebA-HQ. None without eyes or lips."""
        inner = Frame.around_face(self.mask)
        return inner and self.frame.holding(inner, self.mask.shape[1])

    def view(self, frame: Frame, size: int) -> "View":
        return View(
            self, frame, frame.cut(self.photo, size), self.resampled(self.mask, frame.matrix(size), (size, size))
        )


class View(NamedTuple):
    face: Face
    frame: Frame
    small: np.ndarray
    mask: np.ndarray  # Of `small`

    @property
    def sample(self) -> tuple[np.ndarray, np.ndarray]:
        return self.small, self.mask


def _without_strangers(face: Face) -> Face:
    """A parser also labels what it sees of people at the sides of its frame."""
    _, patches, _, centres = cv2.connectedComponentsWithStats(face.area())
    aside = np.abs(centres[:, 0] / len(face.mask) - 0.5) > _REACH
    aside[0] = False
    return replace(face, mask=np.where(aside.take(np.asarray(patches, int)), 0, face.mask)) if aside.any() else face


def _nearer(face: Face, other: Face) -> np.ndarray:
    """Bool, like the first one's mask: what the other's claims too, and has the better claim to."""
    points = face.to_photo() @ np.stack([*np.indices(face.mask.shape)[::-1], np.ones(face.mask.shape)], axis=1)
    own, theirs = (np.square((points - each.frame.centre[:, None]) / each.frame.side).sum(1) for each in (face, other))
    return (other.resampled(other.mask, face.to_photo(), face.mask.shape) > 0) & (theirs < own)


def separated(faces: Sequence[Face]) -> list[Face]:
    """Parsed faces, each with only its own pixels, and knowing its neighbours."""

    def touch(one: Face, other: Face) -> bool:
        gap = np.linalg.norm(one.frame.centre - other.frame.centre)
        return one.frame is not other.frame and bool(gap < one.frame.side + other.frame.side)

    own = []
    for face in faces:
        mask = face.mask.copy()
        for other in (other for other in faces if touch(face, other)):
            mask[_nearer(face, other)] = 0
        own.append(_without_strangers(replace(face, mask=mask)))
    return _acquainted(own)


def _acquainted(faces: Sequence[Face]) -> list[Face]:
    return [replace(face, neighbours=tuple(other for other in faces if other is not face)) for face in faces]


def divided(face: Face) -> list[Face]:
    """A given mask's faces, from left to right: its patches that have a nose and lips."""
    _, patches, _, centres = cv2.connectedComponentsWithStats(face.area())
    noses, lips = (patches[among(face.mask, FACE.ids(*names)) > 0] for names in (["nose"], LIPS))
    if len(found := sorted(np.intersect1d(noses, lips), key=lambda patch: centres[patch, 0])) < 2:
        return [face]
    return _acquainted([replace(face, mask=face.mask * np.isin(patches, (0, patch))) for patch in found])


def check_choice(face: Choice) -> None:
    if face not in ("largest", "all") and not (isinstance(face, int) and face > 0):
        raise DranError(f"face is {face!r}; choose largest, all, or a number from 1, counting from the left")


def chosen(faces: Sequence[Face], face: Choice, name: str) -> list[Face]:
    if face == "all":
        picked = list(faces)
    elif face == "largest":
        picked = [max(faces, key=lambda own: own.pixels(own.area()))]
    elif not (picked := list(faces[face - 1 : face])):
        raise DranError(f"{name} has {len(faces)} face{'s' * (len(faces) > 1)}, so there is no number {face}")
    if len(faces) > 1:
        which = "all are" if face == "all" else f"number {faces.index(picked[0]) + 1} from the left is"
        logger.warning("%s has %d faces, and %s used", name, len(faces), which)
    return picked
