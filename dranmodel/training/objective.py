"""What a task gives the training loop."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import ClassVar, NamedTuple

import torch
from PIL import Image
from torch import Tensor, nn

from dranmodel.regions.schemes import Scheme

DRAWS = 16


class Data(NamedTuple):
    """What a task may know of its training set."""

    scheme: Scheme
    domains: Sequence[str] = ()


class Batch(NamedTuple):
    """B samples from each of the run's pools, pool after pool."""

    pictures: Tensor  # uint8 [pools * B, 3, H, W]
    masks: Tensor  # uint8 [pools * B, H, W]
    chance: Tensor  # [pools * B, DRAWS] uniform on [0, 1): each sample's own randomness, the same on any worker
    noise: Tensor  # [pools * B, 1, H, W] standard normal, likewise
    domains: Tensor  # [pools * B] positions in `Data.domains`

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(field.to(device, non_blocking=True) for field in self))


class Phase(NamedTuple):
    """Weighted losses whose sum updates one network."""

    network: str
    losses: dict[str, Tensor]


class Objective(ABC):
    """Built from a run's settings, its `Data` and the folder of pretrained weights.

    Of its `networks`, the first is the product: its weights are averaged, and become the model.
    """

    per_domain: ClassVar[tuple[str, ...]] = ()  # The tensors of `networks` that have a row for each domain
    compiled: ClassVar[tuple[str, ...]] = ()  # The methods worth compiling. None may be differentiated twice.

    def __init__(self, networks: Mapping[str, nn.Module], frozen: Sequence[nn.Module] = ()) -> None:
        self.networks = nn.ModuleDict(networks)
        self.frozen = nn.ModuleList(frozen).eval()

    @abstractmethod
    def optimiser(self, name: str) -> torch.optim.Optimizer:
        """A fused optimiser for one of `networks`: only those can skip an update without asking the host."""

    @abstractmethod
    def phases(self, batch: Batch) -> Iterator[Phase]:
        """One step: a phase for each network, which the loop updates before it asks for the next.

        Never wait for the device. Which parameters get a gradient must not depend on the batch.
        """

    def calibrate(self, network: nn.Module, batches: Iterable[Batch]) -> None:  # noqa: B027
        """Fill the averaged `network`'s buffers from training batches, before it is saved."""

    @abstractmethod
    def preview(self, network: nn.Module, batch: Batch, demo: bool) -> Image.Image:
        """A picture of what the averaged `network` does."""
