"""The default output's color error while training: the mean of the rendered and the self-augmented score."""

import torch
from torch import Tensor, nn

from dranmodel.makeup.apply import create_transfer
from dranmodel.makeup.cases import (
    NOISE_SIZE,
    TransferCase,
    average_errors,
    create_rendered_case,
    create_self_augmented_case,
)
from dranmodel.metrics.instruments import Instruments
from dranmodel.precision import without_autocast
from dranmodel.training.objective import Batch, Data
from dranmodel.training.validation import Validator


def _create_cases(batch: Batch) -> list[TransferCase]:
    """Under either recipe, a batch's first third is bare and its last third is made up."""
    count = len(batch.masks) // 3
    bare, made_up = ((batch.pictures[part], batch.masks[part]) for part in (slice(count), slice(-count, None)))
    partner = bare[0].roll(1, 0), bare[1].roll(1, 0)
    uniform_noise = torch.special.ndtr(batch.noise[:count].flatten(1)[:, :NOISE_SIZE])
    with without_autocast(uniform_noise):
        return [create_rendered_case(bare, partner, uniform_noise), create_self_augmented_case(made_up, uniform_noise)]


class MakeupValidator(Validator):
    name = "color_error"

    def __init__(self, data: Data, instruments: Instruments) -> None:
        pass

    def results(self, network: nn.Module, batch: Batch) -> Tensor:
        transfer = create_transfer(network)
        return torch.cat([transfer.apply_defaults(case.source, case.reference) for case in _create_cases(batch)])

    def trivial(self, batch: Batch) -> Tensor:
        return torch.cat([case.source[0] for case in _create_cases(batch)])

    def errors(self, results: Tensor, batch: Batch) -> Tensor:
        pairs = zip(_create_cases(batch), results.chunk(2), strict=True)
        return torch.cat([average_errors(case.measure_errors(images)) for case, images in pairs])


VALIDATOR = MakeupValidator
