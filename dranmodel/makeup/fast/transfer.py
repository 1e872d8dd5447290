"""Apply the aligned generator: mix its gains by region in the atlas, and warp them onto the source."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from dranmodel.makeup.controls import Controls, Look, Transfer
from dranmodel.makeup.fast.atlas import AtlasFaces, sample_maps, split_parts
from dranmodel.makeup.fast.networks import AlignedGenerator
from dranmodel.makeup.landmarks import Landmarks
from dranmodel.makeup.pigments import BLACK_LEVEL, smoothstep
from dranmodel.makeup.regions import (
    BROW_PARTS,
    EAR_PARTS,
    LEFT_EYE,
    LIP_PARTS,
    LIPS,
    REGIONS,
    RIGHT_EYE,
    SKIN,
    SKIN_PARTS,
)
from dranmodel.photos.grid import gate_grid
from dranmodel.photos.tensors import unstack_photos
from dranmodel.precision import without_autocast
from dranmodel.regions.geometry import covers

TONED_PARTS = (*SKIN_PARTS, *EAR_PARTS, *BROW_PARTS, *LIP_PARTS)  # What a change of skin tone covers


class EncodedMakeup(NamedTuple):
    """A batch of references. It does not depend on any source."""

    features: Tensor
    tone: Tensor  # [B, 3, 1, 1]
    present: Tensor  # [B, COUNT]

    def select(self, samples: Tensor) -> "EncodedMakeup":
        return EncodedMakeup(*(field.index_select(0, samples) for field in self))


class ImageGains(NamedTuple):
    """Gains [B, 3, H, W] over the source, where 0 is no change. The mask decides where each ends."""

    skin: Tensor  # And brows
    lips: Tensor
    tone: Tensor | None  # For TONED_PARTS, if the reference's skin tone is taken


def _weigh_references(look: Look) -> Iterator[tuple[EncodedMakeup, Tensor]]:
    """Each reference with its weights [B, COUNT]. One that shows a region alone has all of its weight."""
    first = look.makeup.present.float()
    if look.second is None:
        yield look.makeup, first
    else:
        second = look.second.present * (1 - first * (1 - look.mix))
        yield look.makeup, first * (1 - second)
        yield look.second, second


def _fade_down_neck(masks: Tensor) -> Tensor:
    """[B, 1, H, 1]: 1 down to the chin, and 0 where the neck's mask ends, since unlabeled skin may go on there."""
    rows = torch.arange(masks.shape[1], device=masks.device).float()
    chin, end = ((covers(masks, *parts).any(2) * rows).amax(1, keepdim=True) for parts in (["skin"], SKIN_PARTS))
    return smoothstep(rows, end.maximum(chin + 1), chin)[:, None, :, None]


def _protect_highlights(gain: Tensor, colors: Tensor, log_tone: Tensor) -> Tensor:
    """[B, 3, H, W]: a brightening `gain` falls to 0 between the skin's tone and white, which it would overshoot."""
    headroom = (1 - colors.amax(1, keepdim=True)) / (1 + BLACK_LEVEL - log_tone.amax(1, keepdim=True).exp()).clamp_min(
        0.01
    )
    return torch.where(gain.mean(1, keepdim=True) > 0, gain * headroom.clamp(0, 1) ** 1.5, gain)


class AlignedTransfer(Transfer):
    regions = REGIONS

    def __init__(self, generator: AlignedGenerator) -> None:
        self.generator, self.atlas = generator, generator.atlas

    def _warp_to_atlas(self, images: Tensor, masks: Tensor) -> tuple[AtlasFaces, Landmarks, Tensor]:
        with without_autocast(images):
            landmarks, positions = self.atlas.locate(masks)
            return self.atlas.warp_faces(images / 255, masks, positions), landmarks, positions

    def encode(self, references: Tensor, masks: Tensor) -> EncodedMakeup:
        faces = self._warp_to_atlas(references, masks)[0]
        groups = (["left_eye"], ["right_eye"], LIP_PARTS, SKIN_PARTS)
        present = torch.stack([covers(masks, *parts).flatten(1).any(1) for parts in groups], dim=1)
        return EncodedMakeup(self.generator.encode(faces), self.atlas.measure_tone(faces), present)

    def _smooth_blush(self, gain: Tensor) -> Tensor:
        """Blush that ends at the outline of the reference's face would be a stripe on a wider face."""
        radius, weight = self.atlas.shape[1] // 32, self.atlas.get_region_weight("cheeks")

        def blur_rows(maps: Tensor) -> Tensor:
            for _ in range(2):
                maps = F.avg_pool2d(maps, (1, 2 * radius + 1), stride=1, padding=(0, radius))
            return maps

        return weight * blur_rows(gain) / blur_rows(weight).clamp_min(1e-3)

    def _compute_region_gains(self, faces: AtlasFaces, features: Tensor, look: Look) -> dict[str, Tensor]:
        """Each region's gain at full strength, and under "tone" the gain to the look's skin tone."""
        parts = []
        for makeup, weights in _weigh_references(look):
            skin, lips = (log_gain.exp() - 1 for log_gain in self.generator.decode(features, makeup.features))
            weight = weights[..., None, None, None]
            eye_weight = torch.where(self.atlas.template[0] > 0, weight[:, LEFT_EYE], weight[:, RIGHT_EYE])
            gains = {
                name: (eye_weight if name == "eyes" else weight[:, SKIN])
                * self.atlas.get_region_weight(name)
                * (1 - faces.brows)
                * skin
                for name in ("eyes", "skin", "cheeks")
            }
            gains["cheeks"] = self._smooth_blush(gains["cheeks"])
            gains["lips"] = weight[:, LIPS] * lips
            gains["brows"] = weight[:, SKIN] * faces.brows * skin
            gains["tone"] = weight[:, SKIN] * ((makeup.tone - self.atlas.measure_tone(faces)).exp() - 1)
            parts.append(gains)
        return {name: torch.stack([gains[name] for gains in parts]).sum(0) for name in parts[0]}

    def compute_gains(
        self,
        sources: Tensor,
        masks: Tensor,
        looks: Sequence[Look],
        indices: Sequence[int],
        variants: Sequence[Controls],
    ) -> list[ImageGains]:
        faces, landmarks, positions = self._warp_to_atlas(sources, masks)
        features = self.generator.encode(faces)
        by_look = [self._compute_region_gains(faces, features, look) for look in looks]
        chosen = {name: by_look[index] for name, index in zip(REGIONS, indices, strict=True)}
        with without_autocast(sources):
            grid = self.atlas.invert_warp(landmarks, positions, masks.shape[1])
        results = []
        for variant in variants:
            columns = variant.strengths.to(sources.device)[..., None, None, None].unbind(1)
            strengths = dict(zip(REGIONS, columns, strict=True))
            scaled = {name: strengths[name] * chosen[name][name] for name in REGIONS}
            maps = scaled["eyes"] + scaled["skin"] + scaled["cheeks"] + scaled["brows"], scaled["lips"]
            skin, lips = sample_maps(torch.cat(maps, dim=1), grid).split(3, dim=1)
            tone = None
            if variant.skin_tone == "reference":
                tone = _protect_highlights(chosen["skin"]["tone"], sources / 255, self.atlas.measure_tone(faces))
                tone = strengths["skin"] * tone * _fade_down_neck(masks)
            results.append(ImageGains(skin, lips, tone))
        return results

    def edit(
        self,
        sources: Tensor,
        masks: Tensor,
        looks: Sequence[Look],
        indices: Sequence[int],
        variants: Sequence[Controls],
    ) -> list[Tensor]:
        skin, lips, brows, _ = split_parts(masks).split(1, dim=1)
        results = []
        for gains in self.compute_gains(sources, masks, looks, indices, variants):
            factor = 1 + (skin + brows) * gains.skin + lips * gains.lips
            if gains.tone is not None:
                factor = factor * (1 + covers(masks, *TONED_PARTS)[:, None] * gains.tone)
            results.append((sources + (sources + 255 * BLACK_LEVEL) * (factor - 1)).clamp(0, 255))
        return results

    def draw_gates(self, source: Tensor, mask: Tensor, makeup: EncodedMakeup, demo: bool) -> Image.Image:
        faces, landmarks, positions = self._warp_to_atlas(source, mask)
        weights = self.generator.compute_gate_map(self.generator.encode(faces), makeup.features)
        with without_autocast(source):
            weights = F.interpolate(weights.permute(0, 3, 1, 2).float(), self.atlas.shape)
            weights = sample_maps(weights, self.atlas.invert_warp(landmarks, positions, mask.shape[1]))
        weights = weights * split_parts(mask)[:, :3].sum(1, keepdim=True)
        return gate_grid(unstack_photos(source)[0], [weights[0].permute(1, 2, 0).cpu().numpy()], "the one layer", demo)
