"""Apply a trained RFT generator to batches at its own size."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from dranmodel.errors import DranError
from dranmodel.photos.tensors import to_signed
from dranmodel.photos.tone import SkinTone, mean_colour, retone
from dranmodel.precision import Precision
from dranmodel.regions.geometry import covers, fade_inwards, per_pixel
from dranmodel.store.folder import ModelCard, validated
from dranmodel.store.predictor import Predictor, replayed
from dranmodel.translation.config import Network
from dranmodel.translation.networks import Faces, Generator, Styles
from dranmodel.translation.regions import region_numbers


class Pick(NamedTuple):
    styles: Styles
    strengths: Tensor  # [B or 1, R] how much of it each region takes


class Edit(NamedTuple):
    before: Tensor  # The sources as the generator rebuilds them, [B, 3, H, W] on 0-1
    after: Tensor
    weight: Tensor  # [B, 1, H, W] zero outside the edited regions


def mean_style(styles: Styles) -> Styles:
    """Of a batch, region by region, over the pictures that have it."""
    count = styles.present.sum(0, keepdim=True)
    return Styles(styles.codes.sum(0, keepdim=True) / count.clamp_min(1)[..., None], count > 0)


class Translator(Predictor):
    """Pictures are uint8 [B, 3, H, W] and masks [B, H, W], at the model's size."""

    def __init__(
        self, folder: Path, card: ModelCard, device: torch.device | None = None, precision: Precision = "auto"
    ) -> None:
        self.generator = Generator(validated(Network, card.network, folder), len(card.domains))
        super().__init__(folder, card, self.generator, device, precision)

    def rows(self, *names: str) -> list[int]:
        """Of the named regions, among a style's codes."""
        return region_numbers(self.generator.config.regions, names)

    @replayed
    def locate(self, masks: Tensor) -> Faces:
        return self.generator.locate(masks.to(self.device))

    @replayed
    def encode(self, pictures: Tensor, faces: Faces) -> Styles:
        with self.running():
            return self.generator.styles(to_signed(pictures.to(self.device)), faces)

    def domain_style(self, domain: str) -> Styles:
        if domain.casefold() not in self.card.domains:
            raise DranError(f"domain is {domain!r}; this model has {', '.join(self.card.domains)}")
        number = self.card.domains.index(domain.casefold())
        return Styles(self.generator.mean_codes[None, number], self.generator.has_mean[None, number])

    @replayed
    def paint(self, sources: Tensor, faces: Faces, *codes: Tensor) -> list[Tensor]:
        """The generator's own output on 0-1, for each tensor of codes [B, R, S]. The sources are encoded once."""
        with self.running():
            images = to_signed(sources.to(self.device))
            content = self.generator.content(images, faces)
            return [(self.generator.decode(images, content, faces.regions, own) + 1) / 2 for own in codes]

    def edit(self, sources: Tensor, masks: Tensor, picks: Sequence[Pick], skin_tone: SkinTone) -> Edit:
        """Later picks win where two have the same region."""
        same = len(picks) == 1 and not torch.compiler.is_exporting() and bool(picks[0].strengths.all())
        return self._edit(sources, masks, picks, skin_tone, same)

    @replayed
    def _edit(self, sources: Tensor, masks: Tensor, picks: Sequence[Pick], skin_tone: SkinTone, same: bool) -> Edit:
        """With `same`, the edit is the whole translation."""
        masks, faces = masks.to(self.device), self.locate(masks)
        own = self.encode(sources, faces).codes
        codes, owner, wholes = own, torch.full(own.shape[:2], -1, device=self.device), []
        for number, (styles, strengths) in enumerate(picks):
            strengths, theirs = strengths.to(self.device)[..., None], styles.over(own)
            wholes.append(torch.lerp(own, theirs, torch.where(strengths > 0, strengths, strengths.amax(1, True))))
            chosen = styles.present & (strengths[..., 0] > 0)
            codes, owner = torch.where(chosen[..., None], wholes[-1], codes), torch.where(chosen, number, owner)
        # A region's own mean would take a new beard for a new skin tone, so the tone is read off the whole translation.
        before, after, *translated = self.paint(sources, faces, own, codes, *wholes * (skin_tone == "own" and not same))
        owners = per_pixel(owner, faces.regions)
        nose, skin = covers(masks, "nose"), covers(masks, "skin", "nose", "neck", "left_ear", "right_ear")
        for number, whole in enumerate((translated or [after]) if skin_tone == "own" else ()):
            toned = retone(after, mean_colour(whole, nose), mean_colour(before, nose))
            after = torch.where((skin & (owners == number))[:, None], toned, after)
        return Edit(before.clamp(0, 1), after.clamp(0, 1), fade_inwards(owners >= 0, max(1, masks.shape[1] // 64)))
