"""The atlas: a fixed layout into which every face is warped, so that a position means the same on all faces.

It magnifies the eyes, where makeup has its finest shapes. Its size does not depend on the image's.
"""

from itertools import pairwise
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dranmodel.makeup.landmarks import (
    EYES,
    MOUTH,
    NOSE,
    Landmarks,
    find_landmarks,
    get_pixel_coordinates,
    rotate_quarter_turn,
)
from dranmodel.makeup.looks.shapes import draw_ellipse
from dranmodel.makeup.pigments import compute_weighted_mean, convert_to_log, smoothstep
from dranmodel.makeup.regions import BROW_PARTS, LIP_PARTS, REGIONS
from dranmodel.regions.geometry import covers

_HALF_WIDTH = 1.15  # In template units
_ROW_KNOTS = ((-0.8, -1.0), (-0.45, -0.88), (0.25, 0.1), (0.8, 0.45), (1.4, 0.92), (1.7, 1.0))  # Template y, atlas y
_CLOSED_EYE_RADII = 0.2, 0.042  # In template units: an eye lower than the second is at least as wide as the first.
_INVERSE_SIDE, _INVERSE_ITERATIONS = 128, 6


class AtlasFaces(NamedTuple):
    """Faces in the atlas. All are float32 [B, C, h, w] on 0-1."""

    colors: Tensor
    parts: Tensor  # How much of each pixel is skin, lips, brows, and eyeballs

    @property
    def skin(self) -> Tensor:
        return self.parts[:, :1]

    @property
    def lips(self) -> Tensor:
        return self.parts[:, 1:2]

    @property
    def brows(self) -> Tensor:
        return self.parts[:, 2:3]

    def select(self, samples: slice) -> "AtlasFaces":
        return AtlasFaces(self.colors[samples], self.parts[samples])


def split_parts(masks: Tensor) -> Tensor:
    """[B, 4, H, W], as in `AtlasFaces.parts`."""
    groups = (("skin", "nose"), LIP_PARTS, BROW_PARTS, ("left_eye", "right_eye"))
    return torch.stack([covers(masks, *names) for names in groups], dim=1).float()


def _interpolate_knots(values: Tensor, knots: tuple[tuple[float, ...], ...]) -> Tensor:
    """A piecewise linear function, constant beyond its ends."""
    result = torch.full_like(values, knots[0][1])
    for (start, low), (end, high) in pairwise(knots):
        result = result + (high - low) * ((values - start) / (end - start)).clamp(0, 1)
    return result


def _get_control_points(landmarks: Landmarks) -> Tensor:
    """[B, N, 2]: four points around each eye and the mouth, one above each eye, the nose, and an outer frame."""
    origin, x_axis, centers, directions, radii = landmarks
    # The mask of a closed eye is a sliver, whose width is not the eye's.
    scale = x_axis.square().sum(2, keepdim=True).sqrt()
    is_closed = radii[:, EYES, 1:] < _CLOSED_EYE_RADII[1] * scale
    widths = radii[:, EYES, :1].maximum(is_closed * _CLOSED_EYE_RADII[0] * scale)
    radii = torch.cat([torch.cat([widths, radii[:, EYES, 1:]], dim=2), radii[:, EYES.stop :]], dim=1)
    across, down = directions * radii[..., :1], rotate_quarter_turn(directions) * radii[..., 1:]
    outlines = [(centers + offset)[:, part] for offset in (across, -across, down, -down) for part in (EYES, MOUTH)]
    # Beyond each eye, the frame follows that eye's width, which shrinks as its side of the head turns away.
    y_axis, outward = rotate_quarter_turn(x_axis), 3 * radii[:, EYES, :1] * F.normalize(x_axis, dim=2)
    temples = centers[:, EYES] + torch.cat([-outward[:, :1], outward[:, 1:]], dim=1)
    jaw = temples + centers[:, MOUTH] - centers[:, EYES].mean(1, keepdim=True)
    frame = [temples, temples - 0.8 * y_axis, jaw, origin - 0.8 * y_axis, centers[:, MOUTH] + 0.6 * y_axis]
    # At the usual height of a brow. The brow itself would stretch shadow and wings by how far it is raised.
    above = centers[:, EYES] - 1.65 * rotate_quarter_turn(across[:, EYES])
    return torch.cat([*outlines, above, centers[:, NOSE], *frame], dim=1)


def _compute_spline_weights(points: Tensor, controls: Tensor) -> Tensor:
    """[P, N]: a thin-plate spline maps `points` to these weights times the new positions of `controls`."""

    def compute_basis(positions: Tensor) -> Tensor:
        squared = torch.cdist(positions, controls).square()
        return torch.cat([torch.xlogy(squared, squared), positions, torch.ones_like(positions[:, :1])], dim=1)

    basis = compute_basis(controls)
    system = torch.cat([basis, F.pad(basis[:, -3:].T, (0, 3))])
    return compute_basis(points) @ torch.linalg.inv(system)[:, :-3]


def sample_maps(maps: Tensor, positions: Tensor) -> Tensor:
    return F.grid_sample(maps, positions, padding_mode="border", align_corners=False)


class Atlas(nn.Module):
    """Has no weights. Its methods need float32, so call them without autocast."""

    spline_weights: Tensor  # [h * w, N]
    template: Tensor  # [2, h, w]: each pixel's x and y in the template
    region_weights: Tensor  # [1, len(REGIONS), h, w]: where each region lies on the skin; they sum to 1
    border_fade: Tensor  # [1, 1, h, w]

    def __init__(self, width: int) -> None:
        super().__init__()
        self.shape = 5 * width // 8, width
        rows, columns = (get_pixel_coordinates(side, torch.device("cpu")) for side in self.shape)
        template_rows = _interpolate_knots(rows, tuple(knot[::-1] for knot in _ROW_KNOTS))
        y, x = torch.meshgrid(template_rows, _HALF_WIDTH * columns, indexing="ij")
        controls = _get_control_points(Landmarks.from_template())[0].double()
        weights = _compute_spline_weights(torch.stack([x, y], dim=2).view(-1, 2).double(), controls)
        eyes = draw_ellipse(x.abs() - 0.56, y + 0.09, 0.56, 0.42, 0.7)
        cheeks = (1 - eyes) * smoothstep(y, -0.2, 0) * smoothstep(y - 0.5 * x.abs(), 0.85, 0.6)
        regions = torch.stack([eyes, 0 * x, 1 - eyes - cheeks, cheeks, 0 * x])
        fade = smoothstep(rows.abs(), 0.98, 0.88)[:, None] * smoothstep(columns.abs(), 0.98, 0.88)
        self.register_buffer("spline_weights", weights.float(), persistent=False)
        self.register_buffer("template", torch.stack([x, y]), persistent=False)
        self.register_buffer("region_weights", regions[None], persistent=False)
        self.register_buffer("border_fade", fade[None, None], persistent=False)

    def locate(self, masks: Tensor) -> tuple[Landmarks, Tensor]:
        """The faces' landmarks, and the image position [B, h, w, 2] of each atlas pixel."""
        landmarks = find_landmarks(masks)
        return landmarks, (self.spline_weights @ _get_control_points(landmarks)).view(-1, *self.shape, 2)

    def warp_faces(self, colors: Tensor, masks: Tensor, positions: Tensor) -> AtlasFaces:
        maps = torch.cat([colors, split_parts(masks)], dim=1)
        if (step := masks.shape[2] // (2 * self.shape[1])) > 1:  # Sampling alone would alias.
            maps = F.avg_pool2d(maps, step)
        return AtlasFaces(*F.grid_sample(maps, positions, align_corners=False).split([3, 4], dim=1))

    def invert_warp(self, landmarks: Landmarks, positions: Tensor, side: int) -> Tensor:
        """The atlas position [B, side, side, 2] of each image pixel, by fixed-point iteration."""
        coordinates = get_pixel_coordinates(min(side, _INVERSE_SIDE), positions.device)
        y, x = torch.meshgrid(coordinates, coordinates, indexing="ij")
        start = landmarks.project_vectors(torch.stack([x, y], dim=2).view(1, -1, 2) - landmarks.origin)
        warped = landmarks.project_vectors(positions.flatten(1, 2) - landmarks.origin)
        displacement = warped.mT.reshape(-1, 2, *self.shape) - self.template

        def convert_to_atlas(points: Tensor) -> Tensor:
            grid = torch.stack([points[..., 0] / _HALF_WIDTH, _interpolate_knots(points[..., 1], _ROW_KNOTS)], dim=2)
            return grid.view(-1, *x.shape, 2)

        points = start
        for _ in range(_INVERSE_ITERATIONS):
            moved = start - sample_maps(displacement, convert_to_atlas(points)).flatten(2).mT
            points = torch.lerp(points, moved, 0.8)
        grid = F.interpolate(convert_to_atlas(points).permute(0, 3, 1, 2), (side, side), mode="bilinear")
        return grid.permute(0, 2, 3, 1)

    def get_region_weight(self, name: str) -> Tensor:
        return self.region_weights[:, REGIONS.index(name), None]

    def measure_tone(self, faces: AtlasFaces) -> Tensor:
        """[B, 3, 1, 1]: the mean log color of the skin, mostly of where makeup is rare."""
        weight = self.get_region_weight("skin") + 0.2 * self.get_region_weight("cheeks") + 1e-3
        return compute_weighted_mean(convert_to_log(faces.colors), faces.skin * weight)
