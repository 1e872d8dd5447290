"""Paint shapes into a picture and its mask at once."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image

from dranmodel.regions.schemes import Scheme

Colour = tuple[float, float, float]
_SUBPIXEL_BITS = 4


def ellipse(x: float, y: float, half_width: float, half_height: float) -> np.ndarray:
    angles = np.linspace(0, 2 * math.pi, 48, endpoint=False)
    return np.stack([x + half_width * np.cos(angles), y + half_height * np.sin(angles)], axis=1)


def rectangle(left: float, top: float, right: float, bottom: float) -> np.ndarray:
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)])


def lens(x: float, y: float, half_width: float, top: float, bottom: float, bend: float = 0) -> np.ndarray:
    """Two arcs between the same corners, `top` above and `bottom` below. `bend` lifts the corners."""
    along = np.linspace(-1, 1, 25)
    bulge, line = 1 - along**2, y - bend * along**2
    upper = np.stack([x + half_width * along, line - top * bulge], axis=1)
    lower = np.stack([x + half_width * along, line + bottom * bulge], axis=1)
    return np.concatenate([upper, lower[::-1]])


def mix(first: Colour, second: Colour, share: float) -> Colour:
    red, green, blue = (a + (b - a) * share for a, b in zip(first, second, strict=True))
    return red, green, blue


def shade(colour: Colour, factor: float) -> Colour:
    return mix((0, 0, 0), colour, factor)


class Canvas:
    """Shapes are polygons [N, 2] in the scene's units; `view` (2x3) takes them to shares of the picture's width."""

    def __init__(self, height: int, width: int, view: np.ndarray, scheme: Scheme) -> None:
        self.view, self.scheme = view * width, scheme
        self.picture = Image.new("RGB", (width, height))
        self.mask = np.zeros((height, width), np.uint8)

    def fill(
        self,
        shape: np.ndarray | Sequence[tuple[float, float]],
        colour: Colour,
        region: str | None = None,
        opacity: float = 1,
        blur: float = 0,
        within: Sequence[str] = (),
    ) -> None:
        """Paint a shape, only over the regions `within` if any are given, and label it as `region` if one is."""
        points = np.asarray(shape) @ self.view[:, :2].T + self.view[:, 2]
        sigma = blur * float(np.linalg.norm(self.view[0, :2]))
        left, top = np.maximum(points.min(0) - 3 * sigma - 2, 0).astype(int).tolist()
        right, bottom = np.minimum(points.max(0) + 3 * sigma + 2, self.picture.size).astype(int).tolist()
        if right <= left or bottom <= top:
            return
        labels = self.mask[top:bottom, left:right]
        cover = np.zeros_like(labels)
        corners = ((points - (left, top)) * 2**_SUBPIXEL_BITS).round().astype(np.int32)
        cv2.fillPoly(cover, [corners], 255, cv2.LINE_AA, _SUBPIXEL_BITS)
        alpha = cv2.GaussianBlur(cover, (0, 0), sigma) if sigma else cover
        if within:
            alpha = alpha * np.isin(labels, self.scheme.ids(*within))
        if region is not None:
            labels[alpha > 127] = self.scheme.regions[region]
        ink = tuple(int(np.clip(channel, 0, 255)) for channel in colour)
        self.picture.paste(ink, (left, top, right, bottom), Image.fromarray((alpha * opacity).astype(np.uint8)))
