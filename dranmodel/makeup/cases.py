"""Transfers whose exact targets are known, made from real test faces. Images are uint8 [B, 3, H, W]."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from dranmodel.makeup.landmarks import find_landmarks, get_pixel_coordinates
from dranmodel.makeup.looks.held_out import create_held_out_look
from dranmodel.makeup.looks.render import render_look
from dranmodel.makeup.looks.shapes import FaceCoordinates, Layer, Sampler, draw_ellipse
from dranmodel.makeup.pigments import (
    apply_log_gain,
    compute_weighted_mean,
    convert_to_log,
    smoothstep,
    stack_channels,
)
from dranmodel.makeup.regions import LIP_PARTS
from dranmodel.metrics.color import compute_cie76, convert_to_lab
from dranmodel.regions.geometry import box_blur, covers
from dranmodel.training.augment import warp

NOISE_SIZE = 64  # The uniform random numbers that one case needs
LOOK_PARTS = ("blush", "shadow", "liner", "lips")
_NATURAL_LIP_GAIN = (-0.1, -0.28, -0.2)  # Of bare lips over skin, as logarithms

Faces = tuple[Tensor, Tensor]  # Images and their masks


class TransferCase(NamedTuple):
    source: Faces
    reference: Faces
    target: Tensor
    areas: dict[str, Tensor]  # Bool [B, H, W]: where each error is measured

    def measure_errors(self, results: Tensor) -> dict[str, Tensor]:
        """The mean CIE76 distance [B] to the target in each area; NaN where an area is empty."""
        distances = compute_cie76(results / 255, self.target / 255)
        return {name: (distances * area).sum((1, 2)) / area.sum((1, 2)) for name, area in self.areas.items()}


def average_errors(errors: dict[str, Tensor]) -> Tensor:
    """[B]: the mean over the makeup areas that a face has, each counting equally."""
    return torch.stack([values for name, values in errors.items() if name != "bare_skin"]).nanmean(0)


def measure_skin_lightness(images: Tensor, masks: Tensor) -> Tensor:
    """[B]: the mean CIELAB L* of the face's skin."""
    return compute_weighted_mean(convert_to_lab(images / 255)[:, :1], covers(masks, "skin")[:, None]).flatten()


def _locate_pixels(masks: Tensor) -> FaceCoordinates:
    y, x = torch.meshgrid(*(get_pixel_coordinates(side, masks.device) for side in masks.shape[1:]), indexing="ij")
    positions = torch.stack([x, y], dim=2).expand(len(masks), -1, -1, -1)
    return FaceCoordinates.from_landmarks(positions, find_landmarks(masks))


def _get_skin_and_lips(masks: Tensor) -> tuple[Tensor, Tensor]:
    return covers(masks, "skin", "nose")[:, None].float(), covers(masks, *LIP_PARTS)[:, None].float()


def _convert_to_uint8(colors: Tensor) -> Tensor:
    return (255 * colors).round().clamp(0, 255).byte()


def _render_held_out_look(faces: Faces, uniform_noise: Tensor) -> tuple[Tensor, list[Layer]]:
    images, masks = faces
    layers = create_held_out_look(_locate_pixels(masks), Sampler(uniform_noise))
    return _convert_to_uint8(render_look(images / 255, *_get_skin_and_lips(masks), layers)), layers


def create_rendered_case(source: Faces, reference: Faces, uniform_noise: Tensor) -> TransferCase:
    """One held-out look on two bare faces: on one it is the reference, and on the other the target."""
    target, layers = _render_held_out_look(source, uniform_noise)
    blush, shadow, liner = (
        torch.cat([layer.coverage for layer in layers if layer.part == part], dim=1).sum(1) for part in LOOK_PARTS[:3]
    )
    skin = covers(source[1], "skin", "nose")
    areas = {
        "blush": skin & (blush > 0.5) & (shadow + liner < 0.1),
        "shadow": skin & (shadow > 0.5) & (liner < 0.1),
        "liner": skin & (liner > 0.5),
        "lips": covers(source[1], *LIP_PARTS),
        "bare_skin": skin & (blush + shadow + liner == 0),
    }
    return TransferCase(source, (_render_held_out_look(reference, uniform_noise)[0], reference[1]), target, areas)


def create_unchanged_case(source: Faces, reference: Faces) -> TransferCase:
    """For a reference that should leave the face as it is."""
    return TransferCase(source, reference, source[0], {"face": covers(source[1], "skin", "nose", *LIP_PARTS)})


def _blur_within(values: Tensor, weight: Tensor, radius: int) -> Tensor:
    sums, total = box_blur(box_blur(torch.cat([values * weight, weight], dim=1), radius), radius).split(3, dim=1)
    return (sums + 1e-3 * compute_weighted_mean(values, weight)) / (total + 1e-3)


def create_self_augmented_case(faces: Faces, uniform_noise: Tensor) -> TransferCase:
    """A face in real makeup is the target. A warped copy is the reference, and a copy without the makeup the source.

    Around the eyes and on the lips, all but fine luminance texture is erased. Cheeks lose their color only.
    """
    images, masks = faces
    colors, face, size = images / 255, _locate_pixels(masks), masks.shape[1]
    log_colors = convert_to_log(colors)
    skin, lips = _get_skin_and_lips(masks)
    eyes = skin * smoothstep(face.lid_distance, 1.1, 0.6)
    cheeks = skin * (1 - eyes) * draw_ellipse(face.cheek_x - 0.1, face.cheek_y - 0.55, 0.5, 0.42, 0.5)
    bare = skin * (1 - eyes - cheeks)
    luminance = log_colors.mean(1, keepdim=True)
    tone = compute_weighted_mean(log_colors, bare)

    def erase(area: Tensor, replacement: Tensor) -> Tensor:
        smooth = _blur_within(log_colors, area, max(1, size // 64)).mean(1, keepdim=True)
        return replacement + (luminance - smooth).clamp_max(0.1) - log_colors  # Brighter would be a halo.

    log_gain = eyes * erase(skin, _blur_within(log_colors, bare, max(1, size // 16)))
    log_gain += lips * erase(lips, tone + stack_channels(*_NATURAL_LIP_GAIN, colors))
    log_gain += cheeks * (tone - tone.mean(1, keepdim=True) + luminance - log_colors)

    signed = 2 * uniform_noise - 1
    bend = F.interpolate(0.04 * signed[:, 4:36].view(-1, 2, 4, 4), scale_factor=4, mode="bicubic")
    warped, warped_masks = warp(
        colors, masks, (0.15 * signed[:, 0]).exp(), 0.25 * signed[:, 1], 0.1 * signed[:, 2:4], bend
    )
    areas = {"eyes": eyes[:, 0] > 0.5, "cheeks": cheeks[:, 0] > 0.5, "lips": lips[:, 0] > 0.5}
    source = _convert_to_uint8(apply_log_gain(colors, log_gain))
    return TransferCase((source, masks), (_convert_to_uint8(warped), warped_masks), images, areas)
