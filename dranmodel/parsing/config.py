"""Settings of a parsing run, and of a ready-made parser."""

from typing import Annotated, Literal

from pydantic import Field

from dranmodel.backbones.catalogue import IMAGENET_DEVIATION, IMAGENET_MEAN
from dranmodel.settings import Count, PictureEvaluation, Positive, RunSettings, Settings, Weight

STRIDE = 32


class Network(Settings):
    width: Annotated[Count, Field(le=512)] = 64  # Of the decoder


class ParsingRun(RunSettings):
    task: Literal["parsing"]
    batch_size: Count = 8
    learning_rate: Positive = 1e-3  # The pretrained backbone learns at a fraction of it.
    network: Network = Network()
    evaluation: PictureEvaluation = PictureEvaluation()

    def is_adversarial(self) -> bool:
        return False

    def size_fault(self, height: int) -> str | None:
        return f"a multiple of {STRIDE}" if height % STRIDE else None


class OnnxInput(Settings):
    """How an ONNX parser wants its RGB picture: on 0-1, less `mean`, over `deviation`."""

    size: Annotated[Count, Field(le=2048)] = 512  # Used if the file does not fix one
    mean: tuple[Weight, Weight, Weight] = IMAGENET_MEAN
    deviation: tuple[Positive, Positive, Positive] = IMAGENET_DEVIATION
