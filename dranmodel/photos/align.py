"""Square frames on a photo, and the one in which a face sits as it does in CelebA-HQ."""

from dataclasses import dataclass

import cv2
import numpy as np

from dranmodel.photos.resize import halved, resize_photo
from dranmodel.regions.anatomy import BROWS, EYES, LIPS, Anatomy
from dranmodel.regions.schemes import FACE

_PADDING_SAMPLES = 50  # Per side of a frame


def turned(vector: np.ndarray) -> np.ndarray:
    """A quarter turn from right to down."""
    return np.array([-vector[1], vector[0]])


@dataclass(frozen=True)
class Frame:
    """In a picture's coordinates, where the first pixel spans 0 to 1."""

    centre: np.ndarray
    across: np.ndarray  # From the frame's left edge to its right

    @classmethod
    def upright(cls, x: float, y: float, side: float) -> "Frame":
        return cls(np.array([x, y], float), np.array([side, 0], float))

    @classmethod
    def around_face(cls, mask: np.ndarray) -> "Frame | None":
        """CelebA-HQ's rule (Karras et al., 2018), with the mask's regions for landmarks. None without eyes or lips."""
        face = Anatomy(mask, FACE, longest_side=512)
        pairs = [(face.centre(left), face.centre(right)) for left, right in (EYES, BROWS)]
        centres = (face.centre(*names) for names in (EYES, ("glasses",), BROWS))
        eyes, mouth = next((centre for centre in centres if centre is not None), None), face.centre(*LIPS, "mouth")
        if eyes is None or mouth is None or np.array_equal(eyes, mouth):
            return None
        across = -turned(mouth - eyes)
        side = 3.6 * np.linalg.norm(across)
        for left, right in pairs:
            if left is not None and right is not None:
                side = max(side, 4 * np.linalg.norm(left - right))
                across = across + (left - right) * np.sign((left - right) @ across)
                break
        return cls(eyes + 0.1 * (mouth - eyes) + 0.5, across * side / np.linalg.norm(across))

    @property
    def side(self) -> float:
        return float(np.linalg.norm(self.across))

    def surrounds(self, point: np.ndarray) -> bool:
        """Whether the point lies on the face that this frame holds."""
        return bool(np.linalg.norm(point - self.centre) < 0.22 * self.side)

    def holding(self, inner: "Frame", size: int) -> "Frame":
        """A frame found on this one's cut of `size` pixels, in the whole picture's coordinates."""
        axes = np.stack([self.across, turned(self.across)], axis=1) / size
        return Frame(self.centre + axes @ (inner.centre - size / 2), axes @ inner.across)

    def matrix(self, size: int, origin: np.ndarray | float = 0, scale: np.ndarray | float = 1) -> np.ndarray:
        """From a cut's pixel indices to those of the picture, after that is moved to `origin` and scaled."""
        axes = np.stack([self.across, turned(self.across)], axis=1) / size * np.reshape(scale, (-1, 1))
        return np.column_stack([axes, (self.centre - origin) * scale - 0.5 + axes @ np.full(2, 0.5 - size / 2)])

    def measure_padding(self, image_shape: tuple[int, ...]) -> float:
        """The fraction of the frame's area that lies outside an image of shape [H, W, ...]."""
        steps = (np.arange(_PADDING_SAMPLES) + 0.5) / _PADDING_SAMPLES - 0.5
        points = self.centre + steps[:, None, None] * self.across + steps[:, None] * turned(self.across)
        return float(((points < 0) | (points > image_shape[1::-1])).any(axis=2).mean())

    def _corners(self, photo: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of the upright window of the photo that holds the frame."""
        limits = np.array(photo.shape[1::-1])
        reach = np.abs(self.across).sum() / 2 + 2
        first = np.clip(np.floor(self.centre - reach), 0, limits - 1).astype(int)
        return first, np.clip(np.ceil(self.centre + reach), first + 1, limits).astype(int)

    def cut(self, photo: np.ndarray, size: int) -> np.ndarray:
        """Beyond the photo, its edge is repeated."""
        first, last = self._corners(photo)
        # Shrunk first, because warping alone would alias.
        window, step = halved(photo[first[1] : last[1], first[0] : last[0]], self.side / size)
        span = step * np.array(window.shape[1::-1])
        width, height = np.maximum(1, np.round(span * min(1, size / self.side))).astype(int).tolist()
        window, matrix = resize_photo(window, height, width), self.matrix(size, first, (width, height) / span)
        flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(window, matrix, (size, size), flags=flags, borderMode=cv2.BORDER_REPLICATE)

    def cut_mask(self, mask: np.ndarray, size: int) -> np.ndarray:
        """Beyond the mask lies background."""
        return cv2.warpAffine(mask, self.matrix(size), (size, size), flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP)
