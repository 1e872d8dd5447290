"""The share of wrongly labelled pixels while training, with each region of a picture counting equally."""

import torch
from torch import Tensor, nn

from dranmodel.layers.codes import membership, region_means
from dranmodel.metrics.instruments import Instruments
from dranmodel.parsing.networks import full_size
from dranmodel.photos.tensors import to_signed
from dranmodel.training.objective import Batch, Data
from dranmodel.training.validation import Validator


class ParsingValidator(Validator):
    name = "missed_pixels"

    def __init__(self, data: Data, instruments: Instruments) -> None:
        self.labelled = list(data.scheme.labelled().values())

    def results(self, network: nn.Module, batch: Batch) -> Tensor:
        return full_size(network(to_signed(batch.pictures))).argmax(1)

    def trivial(self, batch: Batch) -> Tensor:
        """Another picture's mask."""
        return batch.masks.roll(1, 0)

    def errors(self, results: Tensor, batch: Batch) -> Tensor:
        missed = (results != batch.masks)[:, None].float()
        members = membership(batch.masks, max(self.labelled) + 1, missed)[:, self.labelled]
        return torch.div(region_means(missed, members).sum((1, 2)), members.amax((2, 3)).sum(1))


VALIDATOR = ParsingValidator
