"""Apply a trained synthesis generator to batches at its own size."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor

from dranmodel.photos.grid import gate_grid
from dranmodel.photos.tensors import to_bytes, to_signed, unstack_photos
from dranmodel.precision import Precision
from dranmodel.regions.schemes import VOID
from dranmodel.store.folder import ModelCard, validated
from dranmodel.store.predictor import Predictor, replayed
from dranmodel.synthesis.config import Network
from dranmodel.synthesis.networks import Generator
from dranmodel.synthesis.norm import Condition, Look, StyledNorm


class Synthesiser(Predictor):
    """Pictures are uint8 [B, 3, H, W] and masks [B, H, W]."""

    def __init__(
        self, folder: Path, card: ModelCard, device: torch.device | None = None, precision: Precision = "auto"
    ) -> None:
        self.generator = Generator(validated(Network, card.network, folder), card.scheme)
        super().__init__(folder, card, self.generator, device, precision)
        # Always the same, so that the same inputs give the same picture.
        self._noise = torch.randn(1, card.height, card.width, generator=torch.Generator().manual_seed(0)).to(
            self.device
        )

    @replayed
    def encode(self, references: Tensor, masks: Tensor) -> Look:
        """A class that a reference lacks takes its mean style."""
        with self.running():
            return self.generator.encode(to_signed(references.to(self.device)), masks.to(self.device), fill_in=True)

    def mean_look(self) -> Look:
        masks = torch.full((1, self.card.height, self.card.width), VOID, dtype=torch.uint8)
        return self.encode(torch.zeros_like(masks)[:, None].repeat(1, 3, 1, 1), masks)

    @replayed
    def images(self, masks: Tensor, looks: Sequence[Look], shares: Sequence[Tensor] = ()) -> Tensor:
        """In [-1, 1]."""
        with self.running():
            noise, shares = self._noise.expand(masks.shape[0], -1, -1), [share.to(self.device) for share in shares]
            return self.generator(masks.to(self.device), noise, looks, shares)

    def paint(self, masks: Tensor, looks: Sequence[Look], shares: Sequence[Tensor] = ()) -> Tensor:
        return to_bytes(self.images(masks, looks, shares))

    def gate_picture(self, picture: Tensor, mask: Tensor) -> Image.Image:
        """Of one picture rebuilt from its own style: the first norm at each size."""
        maps = []

        def record(norm: StyledNorm, arguments: tuple[Tensor, Condition]) -> None:
            maps.append(norm.gate_map(*arguments)[0].cpu().numpy())

        with ExitStack() as hooks:
            for stage in self.generator.stages[:-1]:
                first = next(layer for layer in stage.modules() if isinstance(layer, StyledNorm))
                hooks.enter_context(first.register_forward_pre_hook(record))
            with self.running():  # Not through `images`, whose replay would skip the hooks
                self.generator(mask.to(self.device), self._noise, [self.encode(picture, mask)])
        return gate_grid(unstack_photos(picture)[0], maps, "the smallest size to the largest", self.card.demo)
