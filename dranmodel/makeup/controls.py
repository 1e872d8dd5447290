"""What a caller chooses for a transfer, and what each recipe must provide to carry it out."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import torch
from PIL import Image
from torch import Tensor

from dranmodel.errors import DranError
from dranmodel.makeup.regions import REGIONS
from dranmodel.photos.tone import SkinTone, check_tone
from dranmodel.regions.strength import Strength, strengths_of


class Controls(NamedTuple):
    strengths: Tensor  # [B or 1, regions], in the order of REGIONS
    skin_tone: SkinTone

    @classmethod
    def of(
        cls,
        regions: Collection[str] | None = None,
        strength: Strength = 1,
        skin_tone: SkinTone = "own",
        available: Sequence[str] = REGIONS,
    ) -> Self:
        """`available` are the model's regions, and all of them change unless `regions` is given."""
        regions = available if regions is None else regions
        if not regions or set(regions) - set(available):
            raise DranError(f"regions are {', '.join(regions) or 'empty'}; choose from {', '.join(available)}")
        check_tone(skin_tone)
        if skin_tone == "reference" and "skin" not in regions:
            raise DranError("taking the reference's skin tone changes the skin; add skin to the regions")
        strengths = strengths_of(strength, regions, lambda name: [name])
        return cls(torch.tensor([[strengths.get(name, 0.0) for name in available]]), skin_tone)

    def regions(self) -> list[str]:
        return [name for name, strength in zip(REGIONS, self.strengths[0].tolist(), strict=False) if strength]


class Look(NamedTuple):
    """A recipe's encoded references, or a blend that is the fraction `mix` of the way to a second reference.

    An encoding has `select`, and `present` [B, COUNT]: which of the regions in NAMES each reference shows.
    """

    makeup: Any
    second: Any = None
    mix: float = 0

    def select(self, samples: Tensor) -> "Look":
        """The given samples of the first makeup, each with the second's only one."""
        return Look(self.makeup.select(samples), self.second and self.second.select(0 * samples), self.mix)

    def present(self) -> Tensor:
        return self.makeup.present if self.second is None else self.makeup.present | self.second.present


class Transfer(ABC):
    """Applies one recipe's generator as users get it. Images are [B, 3, H, W] on 0-255, and masks [B, H, W]."""

    regions: ClassVar[tuple[str, ...]]  # A prefix of REGIONS

    @abstractmethod
    def encode(self, references: Tensor, masks: Tensor) -> Any: ...

    @abstractmethod
    def edit(
        self,
        sources: Tensor,
        masks: Tensor,
        looks: Sequence[Look],
        indices: Sequence[int],
        variants: Sequence[Controls],
    ) -> list[Tensor]:
        """Floats on 0-255 for each of `variants`. `indices` gives each region's entry of `looks`."""

    @abstractmethod
    def draw_gates(self, source: Tensor, mask: Tensor, makeup: Any, demo: bool) -> Image.Image:
        """The weight of each pyramid level, for the batch's first sample."""

    def apply_defaults(self, source: tuple[Tensor, Tensor], reference: tuple[Tensor, Tensor]) -> Tensor:
        """Uint8 results under the default controls, from pairs of images and masks."""
        looks, controls = [Look(self.encode(*reference))], Controls.of(available=self.regions)
        return self.edit(*source, looks, [0] * len(self.regions), [controls])[0].round().clamp(0, 255).byte()
