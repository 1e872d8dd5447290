"""What a classifier's training optimises."""

from collections.abc import Iterator
from pathlib import Path

import torch
import torch.nn.functional as F
from PIL import Image
from torch import nn

from dranmodel.backbones.catalogue import REMEDY, RESNET18
from dranmodel.classification.config import ClassificationRun
from dranmodel.classification.networks import Classifier
from dranmodel.photos.grid import picture_grid
from dranmodel.photos.tensors import to_signed, unstack_photos
from dranmodel.training.augment import Flipper, warp
from dranmodel.training.objective import Batch, Data, Objective, Phase
from dranmodel.weights import load_weights


class ClassificationObjective(Objective):
    def __init__(self, run: ClassificationRun, data: Data, pretrained: Path) -> None:
        self.run, self.domains, self.flip = run, data.domains, Flipper(data.scheme)
        self.classifier = Classifier(len(data.domains))
        load_weights(self.classifier.backbone, RESNET18.path(pretrained), REMEDY)
        super().__init__({"classifier": self.classifier}, frozen=[self.flip])

    def optimiser(self, name: str) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.classifier.parameters(), self.run.learning_rate, betas=(0.9, 0.99), fused=True)

    def phases(self, batch: Batch) -> Iterator[Phase]:
        signed = 2 * batch.chance - 1
        images, masks = self.flip(batch)
        images, _ = warp(images, masks, (0.05 * signed[:, 1]).exp(), 0.05 * signed[:, 2], 0.06 * signed[:, 3:5])
        yield Phase("classifier", {"cross_entropy": F.cross_entropy(self.classifier(images), batch.domains)})

    def preview(self, network: nn.Module, batch: Batch, demo: bool) -> Image.Image:
        guesses = ", ".join(self.domains[number] for number in network(to_signed(batch.pictures)).argmax(1).tolist())
        return picture_grid([unstack_photos(batch.pictures)], f"Taken for: {guesses}.", demo)


OBJECTIVE = ClassificationObjective
