"""Each task as one function of tensors, preprocessing included: what an ONNX file holds.

Pictures come as uint8 RGB [B, H, W, 3] and masks as uint8 [B, H, W]. Pictures leave as floats on 0-1.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

import torch
from torch import Tensor, nn

from dranmodel.makeup.apply import MakeupEditor
from dranmodel.makeup.controls import Controls, Look
from dranmodel.parsing.apply import TrainedScorer
from dranmodel.store.folder import ModelCard
from dranmodel.synthesis.apply import Synthesiser
from dranmodel.translation.apply import Pick, Translator
from dranmodel.translation.networks import Styles

_CPU = torch.device("cpu")


def _first(pictures: Tensor) -> Tensor:
    return pictures.permute(0, 3, 1, 2).float()


def _last(maps: Tensor) -> Tensor:
    return maps.permute(0, 2, 3, 1)


class Graph(nn.Module):
    output: ClassVar[str] = "result"
    regions: Sequence[str] = ()  # The columns of `strength`


class _Makeup(Graph):
    def __init__(self, folder: Path, card: ModelCard) -> None:
        super().__init__()
        self.editor = MakeupEditor(folder, card, _CPU, "fp32")
        self.network, self.regions = self.editor.generator, self.editor.regions

    def forward(
        self, source: Tensor, source_mask: Tensor, reference: Tensor, reference_mask: Tensor, strength: Tensor
    ) -> Tensor:
        looks = dict.fromkeys(self.regions, Look(self.editor.encode(_first(reference), reference_mask)))
        (edited,) = self.editor.edit(_first(source), source_mask, looks, Controls(strength, "own"))
        return _last(edited / 255).clamp(0, 1)


class _Synthesis(Graph):
    def __init__(self, folder: Path, card: ModelCard) -> None:
        super().__init__()
        self.synthesiser = Synthesiser(folder, card, _CPU, "fp32")
        self.network = self.synthesiser.generator

    def forward(self, mask: Tensor, reference: Tensor, reference_mask: Tensor) -> Tensor:
        return (
            _last(self.synthesiser.images(mask, [self.synthesiser.encode(_first(reference), reference_mask)]) + 1) / 2
        )


class _Translation(Graph):
    def __init__(self, folder: Path, card: ModelCard) -> None:
        super().__init__()
        self.translator = Translator(folder, card, _CPU, "fp32")
        self.network, self.regions = self.translator.generator, self.translator.generator.names

    def forward(
        self,
        source: Tensor,
        source_mask: Tensor,
        reference: Tensor,
        reference_mask: Tensor,
        strength: Tensor,
        domain: Tensor,
    ) -> Tensor:
        codes, present = self.translator.encode(_first(reference), self.translator.locate(reference_mask))
        named, row = domain[:, None] >= 0, domain.clamp_min(0)
        styles = Styles(
            torch.where(named[..., None], self.network.mean_codes.index_select(0, row), codes),
            (named & self.network.has_mean.index_select(0, row)) | (~named & present),
        )
        before, after, weight = self.translator.edit(_first(source), source_mask, [Pick(styles, strength)], "own")
        return _last(_first(source) / 255 + weight * (after - before)).clamp(0, 1)


class _Parsing(Graph):
    output = "scores"

    def __init__(self, folder: Path, card: ModelCard) -> None:
        super().__init__()
        self.scorer = TrainedScorer(folder, card, _CPU, "fp32")
        self.network = self.scorer.network

    def forward(self, photo: Tensor) -> Tensor:
        return _last(self.scorer.batch_scores(_first(photo)).softmax(1))


GRAPHS = {"makeup": _Makeup, "synthesis": _Synthesis, "translation": _Translation, "parsing": _Parsing}
