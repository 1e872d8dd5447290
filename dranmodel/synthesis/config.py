"""Settings of a synthesis run. The defaults are the paper's sizes, and its base model's."""

from collections.abc import Collection
from typing import Annotated, Literal

from pydantic import Field

from dranmodel.settings import (
    Count,
    JudgeSettings,
    LossWeights,
    Name,
    PictureEvaluation,
    Positive,
    PyramidLevels,
    Resizing,
    RunSettings,
    Settings,
    Share,
    StyleEncoding,
    Weight,
    Width,
)

_DETAILED = ("skin", "hair", "earring", "road", "building", "person", "car", "motorcycle", "bicycle")
_SMALLEST_SIDE = 32


class Network(Settings):
    # Channels at each size, doubling up to the picture's
    widths: Annotated[tuple[Width, ...], Field(min_length=2, max_length=9)] = (1024, 1024, 512, 256, 128, 64)
    middle_blocks: Annotated[int, Field(ge=0, le=8, strict=True)] = 1  # More blocks at the second size
    mask_width: Width = 128
    style: StyleEncoding = StyleEncoding()
    levels: dict[Name, PyramidLevels] | None = None  # Classes that it leaves out have one level. None: the paper's.
    gate: bool = True
    resizing: Resizing = "nearest"
    spectral_norm: bool = True

    def pyramid(self, region: str) -> PyramidLevels:
        return (dict.fromkeys(_DETAILED, (1, "half")) if self.levels is None else self.levels).get(region, (1,))


class Losses(LossWeights):
    adversarial: Weight = 1
    feature_matching: Weight = 10
    perceptual: Weight = 10
    pixel: Weight = 0


class Guard(Settings):
    """Keeps the generator from learning to copy a reference that lines up with its target."""

    warp: Annotated[Weight, Field(le=0.25)] = 0.04  # How far the reference is bent, as a share of its side
    flatten: Share = 0.25  # The chance that a region's style is reduced to one level


class SynthesisRun(RunSettings):
    task: Literal["synthesis"]
    batch_size: Count = 4
    learning_rate: Positive = 1e-4
    discriminator_learning_rate: Positive = 4e-4
    betas: tuple[Share, Share] = (0.0, 0.999)
    network: Network = Network()
    discriminator_width: Width = 64
    losses: Losses = Losses()
    guard: Guard = Guard()
    judge: JudgeSettings = JudgeSettings()
    evaluation: PictureEvaluation = PictureEvaluation()

    def size_fault(self, height: int) -> str | None:
        stride = max(4, 2 ** (len(self.network.widths) - 1))
        smallest = max(_SMALLEST_SIDE, 2 * stride)
        return f"a multiple of {stride}, and at least {smallest}" if height < smallest or height % stride else None

    def named_regions(self) -> Collection[str]:
        return self.network.levels or ()
