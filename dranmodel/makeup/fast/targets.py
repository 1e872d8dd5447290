"""Training data in the atlas: varied skin tones and lighting, and targets estimated from real makeup."""

import torch
import torch.nn.functional as F
from torch import Tensor

from dranmodel.makeup.fast.atlas import Atlas, AtlasFaces
from dranmodel.makeup.looks.shapes import Sampler, draw_ellipse
from dranmodel.makeup.pigments import (
    ILLUMINATION_FRACTION,
    apply_log_gain,
    compute_lipstick_opacity,
    compute_shading,
    compute_weighted_mean,
    convert_to_log,
    smoothstep,
    stack_channels,
)
from dranmodel.precision import without_autocast
from dranmodel.regions.geometry import box_blur

_PALE_SKIN, _DEEP_SKIN = (0.93, 0.76, 0.67), (0.27, 0.16, 0.11)
_BLUSH_GAIN = 1.5  # Blurring, and a skin tone that includes some of the blush, both weaken the estimate.
_SHADE_TINT = (0.85, 1.03, 1.12)  # Skin in shade loses more blue than red.


def vary_appearance(atlas: Atlas, faces: AtlasFaces, sampler: Sampler, is_bare: bool) -> AtlasFaces:
    """Other light and, for bare faces, other skin: datasets such as MT have few dark faces and little side light."""
    uniform, colors = sampler.sample_uniform, faces.colors
    log_colors, tone = convert_to_log(colors), atlas.measure_tone(faces)
    x, y = atlas.template
    side_light = uniform(-1, 1) ** 3 * 0.45 * torch.tanh(uniform(0.7, 4) * x) + uniform(-0.12, 0.12) * (y - 0.4)
    log_gain = side_light * stack_channels(*_SHADE_TINT, colors) + uniform(-0.2, 0.05)
    log_gain = log_gain + torch.cat([uniform(-0.05, 0.05) for _ in range(3)], dim=1)
    if is_bare:
        pale, deep = (convert_to_log(stack_channels(*color, colors)) for color in (_PALE_SKIN, _DEEP_SKIN))
        depth = uniform()
        new_tone = torch.lerp(pale, deep, depth)
        new_tone = torch.lerp(new_tone.mean(1, keepdim=True), new_tone, uniform(0.4, 1.2))  # Its saturation
        # Reflections are as bright on dark skin as on light, so dark skin has more contrast and whiter highlights.
        shading = compute_shading(log_colors, faces.skin)
        sheen = uniform(0, 2) * depth * shading.clamp_min(0) * stack_channels(0.7, 1, 1.3, colors)
        contrast = uniform(-0.2, 0.5) * shading + sheen
        lip_tint = faces.lips * depth * (uniform(-0.2, 0.15) + uniform(-0.1, 0.25) * stack_channels(0, 0.7, 1, colors))
        log_gain = log_gain + sampler.sample_flag(0.6) * (new_tone - tone + contrast + lip_tint)
    return faces._replace(colors=apply_log_gain(colors, log_gain).clamp(0, 1))


def _blur_within(values: Tensor, weight: Tensor, radius: int) -> Tensor:
    blurred = box_blur(box_blur(torch.cat([values * weight, weight], dim=1), radius), radius)
    return blurred[:, :-1] / (blurred[:, -1:] + 1e-3)


def _blend_sides(values: Tensor, weight: Tensor) -> Tensor:
    """Each side of the face fills in what hair or shade hides on the other."""
    return (2 * weight * values + (weight * values).flip(3)) / (2 * weight + weight.flip(3) + 1e-3)


def estimate_makeup(atlas: Atlas, faces: AtlasFaces, bare_face: Tensor) -> Tensor:
    """The log gain [B, 3, h, w] by which real makeup on the eyes and cheeks differs from the mean bare face."""
    x, y = atlas.template
    radius, shade_tint = max(1, atlas.shape[1] // 32), stack_channels(*_SHADE_TINT, faces.colors)
    skin = faces.skin * F.max_pool2d(1 - faces.parts.sum(1, keepdim=True) + faces.brows, 3, 1, 1).neg().add(1)
    eyes = draw_ellipse(x.abs() - 0.57, y + 0.06, 0.5, 0.34, 0.6)
    difference = convert_to_log(faces.colors) - atlas.measure_tone(faces) - bare_face

    # Blush leaves the red channel almost as it is, so that channel shows the light.
    shade = difference[:, :1] / _SHADE_TINT[0]
    light = _blur_within(shade, skin * (1 - eyes), 3 * radius)
    weight = skin * (3 * light).exp()
    eye_gain = _blend_sides(difference - light * shade_tint, weight)
    eye_gain = eye_gain - 0.6 * eye_gain.amin(1, keepdim=True).clamp_min(0)  # Mostly highlights, and not pigment

    tint = _blend_sides(_blur_within(difference - shade * shade_tint, skin * (1 - eyes), radius), weight)
    cheeks = draw_ellipse(x.abs() - 0.62, y - 0.52, 0.6, 0.55, 0.5) * smoothstep(-tint[:, 1:2], 0, 0.04)
    return eyes * eye_gain + (1 - eyes) * cheeks * _BLUSH_GAIN * tint


def apply_real_makeup(
    atlas: Atlas, sources: AtlasFaces, references: AtlasFaces, makeup: Tensor, keep_brows: bool = False
) -> Tensor:
    """The colors of bare `sources` in the `makeup` of `references`, with their lipstick and their brows' darkness."""
    with without_autocast(makeup):
        source_log, reference_log = convert_to_log(sources.colors), convert_to_log(references.colors)
        tone_change = atlas.measure_tone(references) - atlas.measure_tone(sources)
        opacity = smoothstep(torch.linalg.vector_norm(makeup, dim=1, keepdim=True), 0, 1.2)
        skin_gain = makeup + opacity * (1 - ILLUMINATION_FRACTION) * tone_change

        radius = max(1, atlas.shape[1] // 64)
        lip_weight = references.lips**2 * compute_lipstick_opacity(compute_shading(reference_log, references.lips))
        mean_lipstick = compute_weighted_mean(reference_log, lip_weight)
        lipstick = mean_lipstick + 0.5 * _blur_within(reference_log - mean_lipstick, lip_weight, radius)
        shading = compute_shading(source_log, sources.lips)
        lip_gain = lipstick - ILLUMINATION_FRACTION * tone_change + shading - source_log
        lip_gain = lip_gain * compute_lipstick_opacity(shading) * _is_present(references.lips)

        brow_change = compute_weighted_mean(reference_log, references.brows) - tone_change
        brow_change = (brow_change - compute_weighted_mean(source_log, sources.brows)).mean(1, keepdim=True)
        brow_gain = 0.5 * brow_change.clamp(-0.6, 0) * _is_present(references.brows)
        log_gain = sources.skin * skin_gain + sources.lips * lip_gain + sources.brows * (0 if keep_brows else brow_gain)
        return apply_log_gain(sources.colors, log_gain).clamp(0, 1)


def _is_present(weight: Tensor) -> Tensor:
    return weight.amax((2, 3), keepdim=True) > 0.5
