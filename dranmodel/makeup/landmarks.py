"""Facial landmarks from the moments of a parsing mask's regions, batched and with static shapes.

Positions are x and y on [-1, 1], as `grid_sample` takes them. The template is the mean face of the MT dataset, with
its origin between the eyes and the distance between them as its unit.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from dranmodel.regions.geometry import covers

# Each feature's mask regions, and its center in the template. The right eye is on the image's left.
_FEATURES = (
    (("right_eye",), (-0.5, 0.0)),
    (("left_eye",), (0.5, 0.0)),
    (("right_brow",), (-0.54, -0.33)),
    (("left_brow",), (0.54, -0.33)),
    (("nose",), (0.0, 0.43)),
    (("upper_lip", "lower_lip", "mouth"), (0.0, 1.08)),
)
EYES, NOSE, MOUTH = slice(0, 2), slice(4, 5), slice(5, 6)
_TEMPLATE_CENTERS = tuple(center for _, center in _FEATURES)
_TEMPLATE_RADII = ((0.2, 0.08), (0.2, 0.08), (0.35, 0.075), (0.35, 0.075), (0.27, 0.41), (0.37, 0.17))
_DEFAULT_SCALE, _DEFAULT_ORIGIN = 0.6, (0.0, -0.2)  # Of a close-up, for a mask with too few features to fit
_MAX_SHIFT, _MAX_TILT = 0.35, 0.4  # Of a feature from its fitted position; stray pixels would move it further.


def rotate_quarter_turn(vectors: Tensor) -> Tensor:
    """[..., 2], from right to down."""
    return torch.stack([-vectors[..., 1], vectors[..., 0]], dim=-1)


class Landmarks(NamedTuple):
    """An ellipse for each of the six features, and the similarity transform from the template to the image."""

    origin: Tensor  # [B, 1, 2]
    x_axis: Tensor  # [B, 1, 2]: the template's unit x vector in the image
    centers: Tensor  # [B, 6, 2]
    directions: Tensor  # [B, 6, 2]: unit vectors along each ellipse's width, to the image's right
    radii: Tensor  # [B, 6, 2]: half the width and half the height

    @classmethod
    def from_template(cls) -> "Landmarks":
        x_axis = torch.tensor([[[1.0, 0.0]]])
        centers, radii = torch.tensor([_TEMPLATE_CENTERS]), torch.tensor([_TEMPLATE_RADII])
        return cls(0 * x_axis, x_axis, centers, x_axis.expand_as(centers), radii)

    def select(self, samples: slice) -> "Landmarks":
        return Landmarks(*(field[samples] for field in self))

    def project_vectors(self, vectors: Tensor) -> Tensor:
        """Image vectors [B, N, 2] in template units."""
        return _project(vectors, self.x_axis / self.x_axis.square().sum(2, keepdim=True))


def _project(vectors: Tensor, axis: Tensor) -> Tensor:
    return torch.stack([(vectors * axis).sum(2), (vectors * rotate_quarter_turn(axis)).sum(2)], dim=2)


def _create_constant(values: tuple, like: Tensor) -> Tensor:
    """Built from fills, because a CUDA graph cannot record a copy from the host."""
    if isinstance(values[0], tuple):
        return torch.stack([_create_constant(row, like) for row in values])
    return torch.stack([like.new_full((), value) for value in values])


def get_pixel_coordinates(side: int, device: torch.device) -> Tensor:
    return (2 * torch.arange(side, device=device) + 1) / side - 1


def _compute_moments(masks: Tensor) -> Tensor:
    """[B, 6, 3, 3]: the sums of y^i x^j over each feature's pixels."""
    inside = torch.stack([covers(masks, *names) for names, _ in _FEATURES], dim=1).float()
    y, x = (get_pixel_coordinates(side, masks.device) for side in masks.shape[1:])
    y_powers, x_powers = (torch.stack([torch.ones_like(axis), axis, axis * axis]) for axis in (y, x))
    return y_powers @ (inside @ x_powers.T)


def _fit_similarity(template: Tensor, centers: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """The origin and x axis [B, 1, 2] that best map `template` [6, 2] to `centers`, by weighted least squares."""
    total = weights.sum(1, keepdim=True) + 1e-4
    template_mean = (weights * template).sum(1, keepdim=True) / total
    mean = ((weights * centers).sum(1, keepdim=True) + 1e-4 * _create_constant(_DEFAULT_ORIGIN, centers)) / total
    offsets = template - template_mean
    correlation = (weights * _project(centers - mean, offsets)).sum(1, keepdim=True)
    spread = (weights * offsets.square()).sum((1, 2), keepdim=True)
    x_axis = (correlation + 1e-3 * _create_constant((_DEFAULT_SCALE, 0.0), centers)) / (spread + 1e-3)
    return mean - template_mean[..., :1] * x_axis - template_mean[..., 1:] * rotate_quarter_turn(x_axis), x_axis


def find_landmarks(masks: Tensor) -> Landmarks:
    """From face masks [B, H, W], without autocast. A feature that a mask lacks takes its position from the others."""
    moments = _compute_moments(masks)
    present = moments[:, :, :1, 0] > 0
    moments = moments / moments[:, :, :1, :1].clamp_min(1)
    x, y = moments[..., 0, 1], moments[..., 1, 0]
    centers, template = torch.stack([x, y], dim=2), _create_constant(_TEMPLATE_CENTERS, moments)
    origin, x_axis = _fit_similarity(template, centers, present.float())
    scale = x_axis.square().sum(2, keepdim=True).sqrt().clamp_min(1e-3)
    fitted = origin + template[:, :1] * x_axis + template[:, 1:] * rotate_quarter_turn(x_axis)
    centers = fitted + present * ((centers - fitted) / scale).clamp(-_MAX_SHIFT, _MAX_SHIFT) * scale

    # The covariance in the face's own axes
    xx, xy, yy = moments[..., 0, 2] - x * x, moments[..., 1, 1] - x * y, moments[..., 2, 0] - y * y
    cos, sin = (x_axis / scale).unbind(2)
    across = cos * cos * xx + 2 * cos * sin * xy + sin * sin * yy
    skew = cos * sin * (yy - xx) + (cos * cos - sin * sin) * xy
    pixel_variance = 1 / (3 * masks.shape[2] ** 2)
    tilt = (skew / (across + pixel_variance)).clamp(-_MAX_TILT, _MAX_TILT)
    variances = torch.stack([across, xx + yy - across - tilt * skew], dim=2).clamp_min(0) + pixel_variance
    usual_radii = scale * _create_constant(_TEMPLATE_RADII, moments)
    radii = torch.where(present, (2 * variances.sqrt() / usual_radii).clamp(0.5, 1.7), 1.0) * usual_radii
    directions = (x_axis + tilt[..., None] * rotate_quarter_turn(x_axis)) / scale
    return Landmarks(origin, x_axis, centers, directions / (1 + tilt[..., None].square()).sqrt(), radii)
