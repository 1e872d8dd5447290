"""Apply a trained classifier."""

from pathlib import Path

import torch
from torch import Tensor

from dranmodel.classification.networks import Classifier
from dranmodel.photos.tensors import to_signed
from dranmodel.precision import Precision
from dranmodel.store.folder import ModelCard
from dranmodel.store.predictor import Predictor


class DomainScorer(Predictor):
    def __init__(
        self, folder: Path, card: ModelCard, device: torch.device | None = None, precision: Precision = "auto"
    ) -> None:
        self.network = Classifier(len(card.domains))
        super().__init__(folder, card, self.network, device, precision)

    def judge(self, pictures: Tensor) -> Tensor:
        with self.running():
            return self.network(to_signed(pictures.to(self.device)))
