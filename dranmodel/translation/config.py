"""Settings of a translation run. The classes' defaults are the RFT paper's sizes, and its base model's."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from dranmodel.recipes import RecipeRun
from dranmodel.settings import (
    Count,
    JudgeSettings,
    LossWeights,
    PictureEvaluation,
    Positive,
    Settings,
    Share,
    StyleEncoding,
    Weight,
    Width,
)

Depth = Annotated[Count, Field(ge=2, le=6)]
RegionSet = Literal["face_hair", "eyes_mouth", "parts"]
_SMALL_REGIONS = {"face_hair": (), "eyes_mouth": ("eyes", "mouth"), "parts": ("left_eye", "right_eye", "nose", "mouth")}
_FAST: dict[str, Any] = {
    "network": {"width": 40, "late_upsampling": True, "style": {"width": 16, "channels": 128}},
    "discriminator": {"kind": "strided"},
}


class Network(Settings):
    regions: RegionSet = "parts"
    margin: Annotated[Count, Field(le=64)] = 10  # How far an eye's or mouth's region reaches, in pixels at 256
    width: Annotated[Count, Field(le=256)] = 64
    depth: Depth = 3  # How many times the content encoder halves the picture
    residual_blocks: Annotated[Count, Field(le=32)] = 2
    style: StyleEncoding = StyleEncoding()
    blend: bool = False  # The decoder also says where to keep the source's pixels.
    late_upsampling: bool = False  # Each block runs before its upsampling instead of after, at a quarter of the cost.
    shapes: bool = False  # Both encoders also see the whole parsing mask.
    norm: Literal["rin", "sean"] = "rin"


class Critic(Settings):
    width: Width = 64
    depth: Depth = 5  # Sizes, each half the one before
    kind: Literal["funit", "strided"] = "funit"  # Two residual blocks at each size, or one convolution


class Focus(Settings):
    """For domains that differ in one small region, whose signal the rest of the picture would drown."""

    region: Literal["mouth", "eyes", "left_eye", "right_eye", "nose"]
    window: Annotated[Positive, Field(le=1)] = 0.375  # The side of what the discriminator sees, over the picture's


class Losses(LossWeights):
    adversarial: Weight = 1
    reconstruction: Weight = 0.1
    feature_matching: Weight = 1
    region_matching: Weight = 1
    gradient_penalty: Weight = 0.625
    # These three are not in the paper. Short runs need them; docs/translation.md says why.
    classification: Weight = 0
    code_classification: Weight = 0
    guidance: Weight = 0


class Pairing(PictureEvaluation):
    styles: Annotated[Count, Field(le=100)] = 1  # For each test picture and target domain


class TranslationRun(RecipeRun):
    needs_face_masks = True
    needs_every_domain = True
    fast_defaults = _FAST

    task: Literal["translation"]
    batch_size: Count = 4
    learning_rate: Positive = 1e-4
    discriminator_learning_rate: Positive = 1e-4
    betas: tuple[Share, Share] = (0.0, 0.99)  # Adam without momentum is RMSprop, but has a fused form.
    weight_decay: Weight = 1e-4
    network: Network = Network()
    discriminator: Critic = Critic()
    focus: Focus | None = None
    losses: Losses = Losses()
    judge: JudgeSettings = JudgeSettings()
    evaluation: Pairing = Pairing()

    @model_validator(mode="after")
    def _focus_is_usable(self) -> Self:
        if self.focus is not None:
            if self.focus.region not in _SMALL_REGIONS[self.network.regions]:
                raise ValueError(f"focus.region is {self.focus.region}, which {self.network.regions} lacks; change one")
            if not self.losses.guidance:
                raise ValueError("with a focus, only losses.guidance holds the rest of the picture; set it, say to 30")
        return self

    def domains(self) -> tuple[None, None]:
        """Contents and styles are drawn independently."""
        return None, None

    def size_fault(self, height: int) -> str | None:
        stride = max(4, 2**self.network.depth)
        smallest = max(2 * stride, 2 ** (self.discriminator.depth + (self.focus is not None)), 16)
        return f"a multiple of {stride}, and at least {smallest}" if height < smallest or height % stride else None
