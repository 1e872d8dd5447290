"""Apply the paper's generator, which repaints the face, and then restore the source's skin tone."""

from collections.abc import Sequence
from functools import partial

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from dranmodel.makeup.controls import Controls, Look, Transfer
from dranmodel.makeup.paper.networks import Faces, Generator, Makeup
from dranmodel.makeup.regions import (
    BROW_PARTS,
    EAR_PARTS,
    FACE_PARTS,
    GROUPS,
    LIP_PARTS,
    LIPS,
    SKIN,
    SKIN_PARTS,
    blend_weight,
)
from dranmodel.photos.grid import gate_grid
from dranmodel.photos.tensors import to_signed, unstack_photos
from dranmodel.photos.tone import follow_surroundings, local_colour, mean_colour, retone
from dranmodel.regions.geometry import covers, fade_inwards, per_pixel


def list_changed_parts(controls: Controls) -> tuple[str, ...]:
    """The parts of a face mask that `controls` may change."""
    ears = EAR_PARTS if controls.skin_tone == "reference" else ()
    parts = {"eyes": ("skin",), "lips": LIP_PARTS, "skin": (*SKIN_PARTS, *BROW_PARTS, *ears)}
    return tuple(part for name in controls.regions() for part in parts[name])


def _graded_weight(strengths: Tensor, present: Tensor, faces: Faces) -> Tensor:
    """Each strength fades into the next, as that of 1 alone fades into the photo."""
    eyes, lips, skin = strengths.unbind(1)
    own, levels = torch.stack([eyes, eyes, lips, skin], dim=1), strengths.sort(1, descending=True).values
    rises = levels - F.pad(levels[:, 1:], (0, 1))
    layers = (
        rise[:, None, None, None]
        * blend_weight(per_pixel(present & (own >= level[:, None]), faces.regions), faces.mask)
        for level, rise in zip(levels.unbind(1), rises.unbind(1), strict=True)
    )
    return sum(layers, next(layers))


def _away_from_hair(faces: Faces) -> Tensor:
    """In the hairline's shade the generator's skin has another hue, which would pass for makeup."""
    inland = fade_inwards(covers(faces.mask, *FACE_PARTS), max(1, faces.mask.shape[1] // 12)).square()
    details = torch.maximum(blend_weight(faces.regions < LIPS, faces.mask), (faces.regions == LIPS)[:, None].float())
    return torch.maximum(inland, details)


class PaperTransfer(Transfer):
    regions = tuple(GROUPS)

    def __init__(self, generator: Generator) -> None:
        self.generator = generator

    def encode(self, references: Tensor, masks: Tensor) -> Makeup:
        return self.generator.encode(to_signed(references), self.generator.locate(masks))

    def edit(
        self,
        sources: Tensor,
        masks: Tensor,
        looks: Sequence[Look],
        indices: Sequence[int],
        variants: Sequence[Controls],
    ) -> list[Tensor]:
        place = dict(zip(GROUPS, indices, strict=True))
        faces, colours = self.generator.locate(masks), sources / 255
        painted, shown = [self._painted(sources, faces, look) for look in looks], [own.present() for own in looks]
        present = torch.stack([shown[place[name]][:, region] for name in GROUPS for region in GROUPS[name]], dim=1)
        results, skin = [], faces.regions == SKIN
        for strengths, skin_tone in variants:
            strengths = strengths[:, : len(GROUPS)].to(sources.device)
            # One's own tone is taken place by place, which also keeps the photo's light and shade.
            tone_of = partial(local_colour if skin_tone == "own" else mean_colour, area=skin)
            tone, under, on_skin = tone_of(colours), colours, strengths[:, -1, None, None, None]
            if skin_tone == "reference":
                # Ears, and the rim where the blend fades, must follow the face.
                own_tone, tone = tone, tone_of(painted[place["skin"]])
                all_skin = covers(masks, *SKIN_PARTS, *EAR_PARTS)[:, None]
                under = torch.where(all_skin, retone(colours, own_tone, tone), colours)
            toned = [retone(own, tone_of(own), tone) for own in painted]
            over = torch.where(faces.regions[:, None] == LIPS, toned[place["lips"]], toned[place["skin"]])
            if place["eyes"] != place["skin"]:
                over = torch.lerp(over, toned[place["eyes"]], blend_weight(faces.regions < LIPS, masks))
            weight = _graded_weight(strengths, present, faces)
            if skin_tone == "own":
                weight = weight * _away_from_hair(faces)
            change = on_skin * (under - colours) + weight * (over - under)
            # Skin shows between a brow's hairs, and would stand out as a patch.
            brows = follow_surroundings(colours + change, colours, covers(masks, "skin")) - colours
            change = torch.where(covers(masks, *BROW_PARTS)[:, None] & (on_skin > 0), brows, change)
            results.append(sources + 255 * change)
        return results

    def _painted(self, sources: Tensor, faces: Faces, look: Look) -> Tensor:
        return (self.generator.paint(to_signed(sources), faces, look.makeup, look.second, look.mix) + 1) / 2

    def draw_gates(self, source: Tensor, mask: Tensor, makeup: Makeup, demo: bool) -> Image.Image:
        maps = self.generator.gate_maps(to_signed(source), self.generator.locate(mask), makeup)
        weights = [layer[0].float().cpu().numpy() for layer in maps]
        return gate_grid(unstack_photos(source)[0], weights, "half size, quarter size, skin", demo)
