"""The look families that training renders. Scores use others, from `held_out`."""

import torch
from torch import Tensor

from dranmodel.makeup.looks.shapes import FaceCoordinates, Layer, Sampler, draw_ellipse, draw_stroke, draw_wing
from dranmodel.makeup.pigments import smoothstep

NOISE_SIZE = 160  # The uniform random numbers that one look needs, at most


def _sample_opacity(sampler: Sampler, low: float, high: float, probability: float) -> Tensor:
    """Zero unless the layer is worn, so that a missing part is learned as no change."""
    return sampler.sample_uniform(low, high) * sampler.sample_flag(probability)


def _draw_spot(sampler: Sampler, x: Tensor, y: Tensor, x_radius: Tensor, y_radius: Tensor) -> Tensor:
    """An ellipse with a random slant and edge."""
    slanted = y + sampler.sample_uniform(-0.7, 0.7) * x
    return draw_ellipse(x, slanted, x_radius, y_radius, sampler.sample_uniform(-0.1, 0.75))


def _create_blush(face: FaceCoordinates, sampler: Sampler) -> list[Layer]:
    """Up to two spots, anywhere on the cheeks."""
    uniform, layers = sampler.sample_uniform, []
    for probability in (0.7, 0.3):
        x, y = face.cheek_x - uniform(-0.35, 0.4), face.cheek_y - uniform(0.3, 0.7)
        coverage = _draw_spot(sampler, x, y, uniform(0.25, 0.6), uniform(0.18, 0.42))
        color = sampler.sample_color((-0.12, 0.06), (0.4, 0.85), (0.65, 1))
        layers.append(Layer("blush", coverage, _sample_opacity(sampler, 0.2, 0.75, probability), color))
    return layers


def _sample_shadow_color(sampler: Sampler) -> Tensor:
    neutral = sampler.sample_color((-0.05, 0.1), (0, 0.7), (0.08, 0.6))
    return torch.where(sampler.sample_flag(0.35), neutral, sampler.sample_color((0, 1), (0.2, 0.95), (0.2, 1)))


def _create_shadow(face: FaceCoordinates, sampler: Sampler) -> list[Layer]:
    """A wash that fades away from the lids, and up to three spots of other colors."""
    uniform = sampler.sample_uniform
    reach = torch.lerp(uniform(0.02, 0.7), uniform(0.4, 1.4), smoothstep(face.eye_y, -0.3, 0.2))
    reach = reach * (1 + uniform(0, 0.45) * face.eye_x.clamp(-1.5, 1.5))
    coverages = [smoothstep(face.lid_distance / reach, 1, uniform(0, 0.75))]
    for _ in range(3):
        x, y = face.eye_x - uniform(-1, 1.4), face.eye_y - uniform(-0.4, 1.1)
        coverages.append(_draw_spot(sampler, x, y, uniform(0.4, 1.4), uniform(0.25, 0.8)))
    is_worn = sampler.sample_flag(0.85)
    return [
        Layer("shadow", coverage, is_worn * _sample_opacity(sampler, 0.4, 0.95, share), _sample_shadow_color(sampler))
        for coverage, share in zip(coverages, (0.85, 0.6, 0.5, 0.4), strict=True)
    ]


def _create_liner(face: FaceCoordinates, sampler: Sampler) -> Layer:
    """A line on the upper lid, with an optional straight wing and an optional line on the lower lid."""
    uniform = sampler.sample_uniform
    thickness = uniform(0.06, 0.28)
    tapered = thickness * (1 + uniform(0, 0.5) * face.eye_x.clamp(-1, 1))
    lower = torch.where(sampler.sample_flag(0.35), uniform(0.05, 0.18), -1)
    lids = draw_stroke(face.lid_distance, torch.where(face.eye_y > 0, tapered, lower))
    path = uniform(-0.2, 0.25) + uniform(-0.15, 0.7) * (face.eye_x - 0.8)
    wing = draw_wing(face, path, uniform(0.25, 1.1), thickness) * sampler.sample_flag(0.7)
    black = sampler.sample_color((0, 1), (0, 0.7), (0.02, 0.22))
    color = torch.where(sampler.sample_flag(0.85), black, sampler.sample_color((0, 1), (0.5, 1), (0.2, 0.8)))
    return Layer("liner", lids.maximum(wing), _sample_opacity(sampler, 0.7, 1, 0.7), color)


def _sample_lip_color(sampler: Sampler) -> Tensor:
    usual = sampler.sample_color((-0.14, 0.06), (0.45, 1), (0.25, 1))
    return torch.where(sampler.sample_flag(0.9), usual, sampler.sample_color((0, 1), (0, 0.9), (0.08, 0.8)))


def _create_lips(face: FaceCoordinates, sampler: Sampler) -> list[Layer]:
    """One color, and at times a second on one side of a straight, soft boundary."""
    angle = sampler.sample_uniform(0, 2 * torch.pi)
    position = angle.cos() * (2 * face.lip_x - 1) + angle.sin() * face.lip_y
    second = smoothstep(position / sampler.sample_uniform(0.2, 1), -1, 1) * sampler.sample_flag(0.45)
    opacity = _sample_opacity(sampler, 0.75, 1, 0.8)
    return [
        Layer("lips", coverage, opacity, _sample_lip_color(sampler)) for coverage in (torch.ones_like(second), second)
    ]


def create_training_look(face: FaceCoordinates, sampler: Sampler) -> list[Layer]:
    blush, shadow = _create_blush(face, sampler), _create_shadow(face, sampler)
    return [*blush, *shadow, _create_liner(face, sampler), *_create_lips(face, sampler)]
