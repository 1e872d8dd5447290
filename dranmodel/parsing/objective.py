"""What a parsing run optimises."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn

from dranmodel.backbones.catalogue import REMEDY, RESNET18
from dranmodel.parsing.config import ParsingRun
from dranmodel.parsing.networks import Parser, full_size
from dranmodel.parsing.pictures import comparison
from dranmodel.photos.tensors import to_signed
from dranmodel.regions.geometry import look_up
from dranmodel.regions.schemes import Scheme
from dranmodel.training.augment import Flipper, recolour, warp
from dranmodel.training.objective import Batch, Data, Objective, Phase
from dranmodel.weights import load_weights

_BACKBONE_RATE = 0.3


def parsing_losses(scores: Tensor, masks: Tensor, labelled: Tensor) -> dict[str, Tensor]:
    """Means over samples, each over its pixels that are `labelled` (bool [B, H, W]).

    Cross-entropy alone neglects small regions. The Dice term weighs each region of a picture equally.
    """
    batch, ids = scores.shape[:2]
    log_chances = scores.permute(0, 2, 3, 1).reshape(batch, -1, ids).log_softmax(2)
    weight, truth = labelled.flatten(1).float(), (masks * labelled).flatten(1).long()
    own = log_chances.gather(2, truth[..., None])[..., 0]
    cross_entropy = -(own * weight).sum(1) / weight.sum(1).clamp_min(1)

    zeros = own.new_zeros(batch, ids)
    area, overlap = zeros.scatter_add(1, truth, weight), zeros.scatter_add(1, truth, own.exp() * weight)
    predicted = (log_chances.exp() * weight[..., None]).sum(1)
    dice = ((1 - 2 * overlap / (area + predicted + 1e-6)) * (area > 0)).sum(1) / (area > 0).sum(1).clamp_min(1)
    return {"cross_entropy": cross_entropy.mean(), "dice": dice.mean()}


class _Augmenter(nn.Module):
    """Wide enough that the parser copes with a detector's rough box, and with other cameras."""

    is_labelled: Tensor

    def __init__(self, scheme: Scheme) -> None:
        super().__init__()
        self.flip = Flipper(scheme)
        self.register_buffer("is_labelled", torch.isin(torch.arange(256), torch.tensor([*scheme.labelled().values()])))

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        signed = 2 * batch.chance - 1
        images, masks = self.flip(batch)
        # The power terms add rare extremes: tight face crops (zoom up to 1.8) and strong color casts.
        zoom = (0.3 * signed[:, 1] + 0.3 * signed[:, 1].relu() ** 3).exp()
        images, masks = warp(images, masks, zoom, 0.5 * signed[:, 2] ** 3, 0.2 * signed[:, 3:5])
        gains = (0.1 * signed[:, 5:8] + 0.25 * signed[:, 8:9] - 0.9 * signed[:, 5:8].relu() ** 5).exp()
        images = recolour(images, gains, 1 + signed[:, 9] ** 3, 0.1 * signed[:, 10])
        return images, masks, look_up(self.is_labelled, masks)


class ParsingObjective(Objective):
    def __init__(self, run: ParsingRun, data: Data, pretrained: Path) -> None:
        self.run, self.scheme = run, data.scheme
        self.parser, self.augment = Parser(run.network, data.scheme), _Augmenter(data.scheme)
        load_weights(self.parser.backbone, RESNET18.path(pretrained), REMEDY)
        super().__init__({"parser": self.parser}, frozen=[self.augment])

    def optimiser(self, name: str) -> torch.optim.Optimizer:
        backbone = list(self.parser.backbone.parameters())
        decoder = [part for key, part in self.parser.named_parameters() if not key.startswith("backbone.")]
        groups: list[dict[str, Any]] = [
            {"params": backbone, "lr": _BACKBONE_RATE * self.run.learning_rate},
            {"params": decoder},
        ]
        return torch.optim.AdamW(groups, self.run.learning_rate, betas=(0.9, 0.99), fused=True)

    def phases(self, batch: Batch) -> Iterator[Phase]:
        images, masks, labelled = self.augment(batch)
        yield Phase("parser", parsing_losses(full_size(self.parser(images)), masks, labelled))

    def preview(self, network: nn.Module, batch: Batch, demo: bool) -> Image.Image:
        predicted = full_size(network(to_signed(batch.pictures))).argmax(1)
        return comparison(batch.pictures, batch.masks, predicted, self.scheme, demo)


OBJECTIVE = ParsingObjective
