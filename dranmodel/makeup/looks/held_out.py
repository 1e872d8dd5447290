"""The look families that scores use. Training must never render them."""

import torch

from dranmodel.makeup.looks.shapes import FaceCoordinates, Layer, Sampler, draw_ellipse, draw_stroke, draw_wing
from dranmodel.makeup.pigments import smoothstep


def _create_blush(face: FaceCoordinates, sampler: Sampler) -> Layer:
    """Draping, which curves from the cheek up to the temple, or a sun-kissed band across the nose."""
    draping = draw_ellipse(face.cheek_x - 0.2, face.cheek_y - 0.52 + 1.3 * (face.cheek_x + 0.1) ** 2, 0.5, 0.3, 0.2)
    band = draw_ellipse(face.cheek_x + 0.5, face.cheek_y - sampler.sample_uniform(0.38, 0.48), 1.05, 0.24, 0.35)
    coverage = torch.where(sampler.sample_flag(0.5), draping, band)
    color = sampler.sample_color((-0.08, 0.03), (0.5, 0.75), (0.75, 0.95))
    return Layer("blush", coverage, sampler.sample_uniform(0.4, 0.65), color)


def _create_shadow(face: FaceCoordinates, sampler: Sampler) -> list[Layer]:
    """A halo, which is dark at both corners and bright between, or a cut crease: a dark arc over a bright lid."""
    height = sampler.sample_uniform(0.65, 0.95)
    upper = smoothstep(face.eye_y, -0.15, 0.1) * smoothstep(face.eye_x, -1.3, -0.9)
    lid = upper * smoothstep(face.lid_distance / height, 1.1, 0.7)
    is_halo = sampler.sample_flag(0.5)
    accent = torch.where(
        is_halo, smoothstep(face.eye_x.abs(), 0.55, 0.2), smoothstep(face.lid_distance / height, 0.55, 0.45)
    )
    dark = sampler.sample_color((0, 1), (0.4, 0.85), (0.25, 0.55))
    bright = sampler.sample_color((0, 1), (0.35, 0.8), (0.65, 0.95))
    opacity = sampler.sample_uniform(0.65, 0.9)
    return [Layer("shadow", lid * (1 - accent), opacity, dark), Layer("shadow", lid * accent, opacity, bright)]


def _create_liner(face: FaceCoordinates, sampler: Sampler) -> Layer:
    """A flick that curves upward, which half of the time is doubled by a fishtail below it."""
    length, thickness = sampler.sample_uniform(0.5, 0.9), sampler.sample_uniform(0.12, 0.2)
    beyond = (face.eye_x - 0.7).clamp_min(0)
    lid = draw_stroke(face.lid_distance, thickness) * smoothstep(face.eye_y, -0.05, 0.05)
    flick = draw_wing(face, 0.1 + sampler.sample_uniform(0.25, 0.5) * beyond.square(), length, thickness)
    fishtail = draw_wing(face, -0.25 + 0.05 * beyond, 0.7 * length, 0.7 * thickness) * sampler.sample_flag(0.5)
    color = sampler.sample_color((0, 1), (0, 0.6), (0.04, 0.18))
    return Layer("liner", lid.maximum(flick).maximum(fishtail), sampler.sample_uniform(0.85, 0.95), color)


def _create_lips(face: FaceCoordinates, sampler: Sampler) -> list[Layer]:
    """Ombre: one color at the center of the mouth, and another at its outline."""
    center = draw_ellipse(face.lip_x, face.lip_y, 0.9, 1.3, 0.3)
    opacity = sampler.sample_uniform(0.8, 0.95)
    outer, inner = (sampler.sample_color((-0.12, 0.04), (0.55, 0.95), (0.35, 0.9)) for _ in range(2))
    return [Layer("lips", torch.ones_like(center), opacity, outer), Layer("lips", center, opacity, inner)]


def create_held_out_look(face: FaceCoordinates, sampler: Sampler) -> list[Layer]:
    blush, shadow = _create_blush(face, sampler), _create_shadow(face, sampler)
    return [blush, *shadow, _create_liner(face, sampler), *_create_lips(face, sampler)]
