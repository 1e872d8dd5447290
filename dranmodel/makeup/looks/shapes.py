"""Coordinates on a face, and the shapes and random values from which looks are built. Maps are [B, 1, H, W]."""

from typing import Literal, NamedTuple

import torch
from torch import Tensor

from dranmodel.makeup.landmarks import MOUTH, Landmarks, rotate_quarter_turn
from dranmodel.makeup.pigments import smoothstep

Range = tuple[float, float]


class Layer(NamedTuple):
    part: Literal["blush", "shadow", "liner", "lips"]
    coverage: Tensor  # [B, 1, H, W] on 0-1
    opacity: Tensor  # [B, 1, 1, 1]
    color: Tensor  # [B, 3, 1, 1], as it shows on light skin


class Sampler:
    """Hands out the columns of uniform random numbers [B, N] in turn, each as [B, 1, 1, 1]."""

    def __init__(self, uniform_noise: Tensor) -> None:
        self._columns = iter(uniform_noise[:, :, None, None, None].unbind(1))

    def sample_uniform(self, low: float = 0, high: float = 1) -> Tensor:
        return low + (high - low) * next(self._columns)

    def sample_flag(self, probability: float) -> Tensor:
        return next(self._columns) < probability

    def sample_color(self, hue: Range, saturation: Range, value: Range) -> Tensor:
        """RGB [B, 3, 1, 1] from ranges of HSV. A hue is in turns, with red at 0."""
        turns = self.sample_uniform(*hue)
        sector = torch.cat([6 * turns + offset for offset in (11, 9, 7)], dim=1) % 6
        depletion = torch.minimum(sector, 4 - sector).clamp(0, 1)
        return self.sample_uniform(*value) * (1 - self.sample_uniform(*saturation) * depletion)


class FaceCoordinates(NamedTuple):
    """The same on both sides of the face: x runs away from the nose."""

    eye_x: Tensor  # From the nearer eye's center, in halves of its width
    eye_y: Tensor  # Upward, likewise
    lid_distance: Tensor  # Above the upper lid or below the lower one, likewise
    cheek_x: Tensor  # From the nearer eye's center, in distances between the eyes
    cheek_y: Tensor  # Downward: 0 at the eyes and 1 at the mouth
    lip_x: Tensor  # From the mouth's center, in halves of its width
    lip_y: Tensor  # Downward, in halves of its height

    @classmethod
    def from_landmarks(cls, positions: Tensor, landmarks: Landmarks) -> "FaceCoordinates":
        """`positions` [B, H, W, 2] are the image positions at which to render."""
        points = positions.flatten(1, 2)
        midpoint = landmarks.centers[:, :2].mean(1, keepdim=True)
        is_left = landmarks.project_vectors(points - midpoint)[..., :1] > 0
        side = torch.where(is_left, 1.0, -1.0)[..., 0]
        center, direction, radii = (torch.where(is_left, field[:, 1:2], field[:, :1]) for field in landmarks[2:])
        offset = points - center
        eye_x = side * (offset * direction).sum(2) / radii[..., 0]
        eye_y = -(offset * rotate_quarter_turn(direction)).sum(2) / radii[..., 0]
        lid_height = radii[..., 1] / radii[..., 0] * (1 - eye_x.square()).clamp_min(0) ** 0.75
        lid_distance = torch.hypot((eye_y.abs() - lid_height).clamp_min(0), (eye_x.abs() - 1).clamp_min(0))

        mouth, mouth_direction, mouth_radii = (field[:, MOUTH] for field in landmarks[2:])
        cheek_x, cheek_y = landmarks.project_vectors(offset).unbind(2)
        cheek_y = cheek_y / landmarks.project_vectors(mouth - midpoint)[..., 1].clamp_min(0.3)
        lip_x = ((points - mouth) * mouth_direction).sum(2).abs() / mouth_radii[..., 0]
        lip_y = ((points - mouth) * rotate_quarter_turn(mouth_direction)).sum(2) / mouth_radii[..., 1]
        maps = eye_x, eye_y, lid_distance, side * cheek_x, cheek_y, lip_x, lip_y
        return cls(*(values.view(-1, 1, *positions.shape[1:3]) for values in maps))


def draw_ellipse(
    x: Tensor, y: Tensor, x_radius: Tensor | float, y_radius: Tensor | float, core: Tensor | float = 0
) -> Tensor:
    """Around the origin: 1 within the fraction `core` of the radii, and 0 beyond them."""
    return smoothstep(torch.hypot(x / x_radius, y / y_radius), 1, core)


def draw_stroke(distance: Tensor, thickness: Tensor | float) -> Tensor:
    """1 within `thickness`, with an edge about one pixel wide at 256 px."""
    return smoothstep(distance - thickness, 0.05, -0.05)


def draw_wing(face: FaceCoordinates, path: Tensor, length: Tensor, thickness: Tensor) -> Tensor:
    """A stroke at the height `path` that tapers from near the eye's outer corner to `length` beyond it."""
    taper = ((1 + length - face.eye_x) / (length + 0.3)).clamp(0, 1)
    extent = smoothstep(face.eye_x, 0.5, 0.8) * smoothstep(taper, 0, 0.15)
    return extent * draw_stroke((face.eye_y - path).abs(), thickness * taper)
