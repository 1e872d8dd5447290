"""While training: how far the judge is from taking a translation for its style's domain."""

from typing import cast

import torch
from torch import Tensor, nn

from dranmodel.metrics.instruments import Instruments
from dranmodel.photos.tensors import to_bytes, to_signed
from dranmodel.training.objective import Batch, Data
from dranmodel.training.validation import Validator
from dranmodel.translation.networks import Generator


class TranslationValidator(Validator):
    """A batch is B sources, then B styles. Pairs within one domain do not count."""

    name = "judge_doubt"
    uses_judge = True

    def __init__(self, data: Data, instruments: Instruments) -> None:
        self.judge = instruments.judge

    def results(self, network: nn.Module, batch: Batch) -> Tensor:
        generator, images = cast(Generator, network), to_signed(batch.pictures)
        faces = generator.locate(batch.masks)
        own, theirs = generator.styles(images, faces).halves()
        return to_bytes(generator(images.chunk(2)[0], faces.first_half(), theirs.over(own.codes)))

    def trivial(self, batch: Batch) -> Tensor:
        return batch.pictures.chunk(2)[0]

    def errors(self, results: Tensor, batch: Batch) -> Tensor:
        own, wanted = batch.domains.chunk(2)
        chances = self.judge.judge(results).softmax(1).gather(1, wanted[:, None])[:, 0]
        return torch.where(own == wanted, torch.nan, 1 - chances)


VALIDATOR = TranslationValidator
