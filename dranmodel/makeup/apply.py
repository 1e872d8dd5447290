"""Apply a trained makeup generator of either recipe to batches at its own size."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn

from dranmodel.makeup.config import Network
from dranmodel.makeup.controls import Controls, Look, Transfer
from dranmodel.makeup.fast.networks import AlignedGenerator
from dranmodel.makeup.fast.transfer import AlignedTransfer, ImageGains
from dranmodel.makeup.paper.networks import Generator
from dranmodel.makeup.paper.transfer import PaperTransfer
from dranmodel.precision import Precision
from dranmodel.recipes import Recipe, get_stored_recipe
from dranmodel.store.folder import ModelCard, validated
from dranmodel.store.predictor import Predictor, replayed


def create_generator(recipe: Recipe, config: Network) -> nn.Module:
    return AlignedGenerator(config) if recipe == "fast" else Generator(config)


def create_transfer(generator: nn.Module) -> Transfer:
    if isinstance(generator, AlignedGenerator):
        return AlignedTransfer(generator)
    assert isinstance(generator, Generator)
    return PaperTransfer(generator)


class MakeupEditor(Predictor):
    """Pictures are uint8 [B, 3, H, W] and masks [B, H, W], at the model's size."""

    def __init__(
        self, folder: Path, card: ModelCard, device: torch.device | None = None, precision: Precision = "auto"
    ) -> None:
        self.recipe = get_stored_recipe(card.run)
        self.generator = create_generator(self.recipe, validated(Network, card.network, folder))
        self._transfer = create_transfer(self.generator)
        self.regions = self._transfer.regions
        super().__init__(folder, card, self.generator, device, precision)

    @replayed
    def encode(self, references: Tensor, masks: Tensor) -> Any:
        with self.running():
            return self._transfer.encode(references.to(self.device), masks.to(self.device))

    def _index_looks(self, looks: Mapping[str, Look]) -> tuple[list[Look], list[int]]:
        """The distinct looks, since the generator runs once for each, and each region's index among them."""
        distinct = {id(looks[name]): looks[name] for name in self.regions}
        return list(distinct.values()), [list(distinct).index(id(looks[name])) for name in self.regions]

    def edit(self, sources: Tensor, masks: Tensor, looks: Mapping[str, Look], *variants: Controls) -> list[Tensor]:
        """One result per variant, as floats on 0-255. `looks` has each region's."""
        return self._edit(sources, masks, *self._index_looks(looks), variants)

    @replayed
    def _edit(
        self,
        sources: Tensor,
        masks: Tensor,
        looks: Sequence[Look],
        indices: Sequence[int],
        variants: Sequence[Controls],
    ) -> list[Tensor]:
        with self.running():
            return self._transfer.edit(sources.to(self.device), masks.to(self.device), looks, indices, variants)

    def compute_gains(
        self, sources: Tensor, masks: Tensor, looks: Mapping[str, Look], controls: Controls
    ) -> ImageGains:
        """For `recipe: fast`: the edit in a form that can be applied at any resolution."""
        return self._compute_gains(sources, masks, *self._index_looks(looks), controls)

    @replayed
    def _compute_gains(
        self, sources: Tensor, masks: Tensor, looks: Sequence[Look], indices: Sequence[int], controls: Controls
    ) -> ImageGains:
        assert isinstance(self._transfer, AlignedTransfer)
        with self.running():
            sources, masks = sources.to(self.device), masks.to(self.device)
            return self._transfer.compute_gains(sources, masks, looks, indices, [controls])[0]

    def apply_defaults(self, source: tuple[Tensor, Tensor], reference: tuple[Tensor, Tensor]) -> Tensor:
        with self.running():
            return self._transfer.apply_defaults(source, reference)

    def gate_picture(self, source: Tensor, mask: Tensor, makeup: Any) -> Image.Image:
        """Of the batch's first sample."""
        with self.running():
            return self._transfer.draw_gates(source.to(self.device), mask.to(self.device), makeup, self.card.demo)
