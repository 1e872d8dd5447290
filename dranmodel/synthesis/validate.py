"""LPIPS of rebuilt pictures while training. PSNR would choose the blurriest weights."""

from typing import cast

from torch import Tensor, nn

from dranmodel.metrics.instruments import Instruments
from dranmodel.photos.tensors import to_bytes, to_signed
from dranmodel.synthesis.colours import mean_colours
from dranmodel.synthesis.networks import Generator
from dranmodel.training.objective import Batch, Data
from dranmodel.training.validation import Validator


class SynthesisValidator(Validator):
    def __init__(self, data: Data, instruments: Instruments) -> None:
        self.scheme, self.instruments, self.name = data.scheme, instruments, instruments.lpips_name

    def results(self, network: nn.Module, batch: Batch) -> Tensor:
        look = cast(Generator, network).encode(to_signed(batch.pictures), batch.masks)
        return to_bytes(network(batch.masks, batch.noise, [look]))

    def trivial(self, batch: Batch) -> Tensor:
        return mean_colours(batch.masks, batch.pictures, batch.masks, self.scheme)

    def errors(self, results: Tensor, batch: Batch) -> Tensor:
        return self.instruments.lpips(results, batch.pictures)


VALIDATOR = SynthesisValidator
