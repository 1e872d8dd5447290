"""Apply a parser that this project trained."""

from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from dranmodel.parsing.config import Network
from dranmodel.parsing.networks import Parser
from dranmodel.photos.tensors import stack_photos, to_signed
from dranmodel.precision import Precision
from dranmodel.store.folder import ModelCard, validated
from dranmodel.store.predictor import Predictor, replayed


class TrainedScorer(Predictor):
    def __init__(
        self, folder: Path, card: ModelCard, device: torch.device | None = None, precision: Precision = "auto"
    ) -> None:
        self.network = Parser(validated(Network, card.network, folder), card.scheme)
        self.size, self.scheme, self.demo = card.height, card.scheme, card.demo
        super().__init__(folder, card, self.network, device, precision)

    @replayed
    def batch_scores(self, pictures: Tensor) -> Tensor:
        with self.running():
            return self.network(to_signed(pictures.to(self.device)))

    def judge(self, pictures: Tensor) -> Tensor:
        """Scores [B, ids, H, W] for pictures of any size with the model's shape."""
        shape = self.card.height, self.card.width
        seen = F.interpolate(pictures.float(), shape, mode="bilinear", antialias=True)
        return F.interpolate(self.batch_scores(seen).float(), pictures.shape[2:], mode="bilinear")

    def scores(self, photo: np.ndarray) -> np.ndarray:
        return self.batch_scores(stack_photos([photo]))[0].permute(1, 2, 0).float().cpu().numpy()
