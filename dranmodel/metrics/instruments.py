"""The networks that measure pictures. Each loads when it is first used, and names its scores after its weights."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol

import torch
from torch import Tensor, nn

from dranmodel.backbones.catalogue import SFACE
from dranmodel.metrics.identity import Recogniser
from dranmodel.photos.tensors import to_signed
from dranmodel.store.folder import ModelCard


class Judge(Protocol):
    """A network trained on real pictures alone, which no generator learns from."""

    card: ModelCard

    def judge(self, pictures: Tensor) -> Tensor:
        """A score per id [B, ids, H, W], or per domain [B, domains], from uint8 pictures."""


@dataclass
class Instruments:
    pretrained: Path
    standard: bool  # The weights that the literature uses. Only their scores are called FID, KID and LPIPS.
    device: torch.device
    open_judge: Callable[[torch.device], Judge] | None = None

    @cached_property
    def judge(self) -> Judge:
        assert self.open_judge is not None
        return self.open_judge(self.device)

    @property
    def judge_backbone(self) -> str:
        card = self.judge.card
        return f"the judge: ResNet-18, {card.run['steps']} steps on {card.run['dataset']} {card.data_version}"

    @cached_property
    def recogniser(self) -> Recogniser | None:
        return Recogniser(SFACE.path(self.pretrained)) if self.standard else None

    @property
    def lpips_name(self) -> str:
        return "lpips" if self.standard else "lpips_vgg"

    @property
    def lpips_backbone(self) -> str:
        return f"{'AlexNet' if self.standard else 'VGG-16'}, with LPIPS 0.1's weights"

    @cached_property
    def _lpips(self) -> nn.Module:
        from dranmodel.backbones.lpips import lpips_network  # torchmetrics takes seconds to import.

        return self._placed(lpips_network(self.pretrained, "alex" if self.standard else "vgg"))

    @torch.no_grad()
    def lpips(self, pictures: Tensor, others: Tensor) -> Tensor:
        return self._lpips(to_signed(pictures), to_signed(others)).flatten()

    @property
    def distance_names(self) -> tuple[str, str]:
        return ("fid", "kid") if self.standard else ("frechet_resnet18", "kernel_resnet18")

    @property
    def embedding_backbone(self) -> str:
        return "Inception-v3 of 2015-12-05" if self.standard else "ImageNet ResNet-18, at the pictures' own size"

    @property
    def embedding_width(self) -> int:
        return 2048 if self.standard else 512

    @cached_property
    def _embedding(self) -> nn.Module:
        from dranmodel.backbones.embeddings import inception_embedding, resnet_embedding

        return self._placed((inception_embedding if self.standard else resnet_embedding)(self.pretrained))

    @torch.no_grad()
    def embed(self, pictures: Tensor) -> Tensor:
        return self._embedding(pictures)[0]

    def _placed(self, network: nn.Module) -> nn.Module:
        return network.eval().to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
