"""Settings of a makeup run. The classes' defaults are `recipe: paper`: the paper's sizes, and SCGAN's loss weights."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from dranmodel.recipes import RecipeRun
from dranmodel.settings import (
    Count,
    Evaluation,
    LossWeights,
    Positive,
    PyramidLevels,
    Resizing,
    Settings,
    Share,
    Weight,
)

BARE, MAKEUP = DOMAINS = ("non-makeup", "makeup")
_SMALLEST_SIDE = 32  # The discriminators leave a 2x2 map of it.
_FINEST = 64  # No grid is finer than its region, so in the default atlas this level has one cell per feature.


class Levels(Settings):
    eyes: PyramidLevels = (1, 6, "half")
    lips: PyramidLevels = (1, "half")
    skin: PyramidLevels = (1, "half")
    cheeks: PyramidLevels = (1, _FINEST)
    brows: PyramidLevels = (1, _FINEST)


class Network(Settings):
    width: Annotated[Count, Field(le=512)] = 64
    residual_blocks: Annotated[Count, Field(le=32)] = 3
    levels: Levels = Levels()
    gate: bool = True
    resizing: Resizing = "nearest"
    atlas_width: Annotated[Count, Field(ge=32, le=512, multiple_of=16)] = 128
    eye_margin: Annotated[Count, Field(le=64)] = 5  # How far an eye's area reaches past the eye, in pixels at 256
    # The paper leaves the layout open. With these three the other way, it is PSGAN's; docs/makeup.md compares them.
    reference_norm: bool = False  # Instance norm in the reference's first layers, which discards its overall colour
    skip: bool = True  # The half-size DRAN layer also feeds the decoder directly
    lip_head: bool = True  # The lips have their own output channels, so lipstick stops at their edge


class Losses(LossWeights):
    eyes: Weight = 1
    lips: Weight = 1
    skin: Weight = 0.1
    # The transfers that `recipe: fast` learns from
    rendered: Weight = 1
    removal: Weight = 0.5
    real: Weight = 1
    self_augmented: Weight = 0.5
    # The terms of `recipe: paper`, per direction: applying and removing makeup each count once.
    adversarial: Weight = 1
    cycle: Weight = 5
    identity: Weight = 2.5
    perceptual: Weight = 0.025
    detail: Weight = 1  # How many times a pixel of the eyes or lips counts in `cycle` and `identity`
    forms: Literal["scgan", "paper"] = "scgan"  # Least squares and L1 for makeup, or the log loss and the L2 norm


class Pairing(Evaluation):
    """Every pair of up to this many test pictures is scored."""

    sources: Count = 100
    references: Count = 250


class MakeupRun(RecipeRun):
    needs_face_masks = True
    fast_defaults: ClassVar = {
        "learning_rate": 2e-3,
        "betas": (0.9, 0.99),
        "network": {
            "width": 24,
            "residual_blocks": 1,
            "levels": {"eyes": (1, 6, _FINEST), "lips": (1, _FINEST), "skin": (1, _FINEST)},
        },
        "losses": {"skin": 1},
    }
    recipe_keys: ClassVar = {
        "fast": (
            *(f"network.{key}" for key in ("atlas_width", "levels.cheeks", "levels.brows")),
            *(f"losses.{key}" for key in ("rendered", "removal", "real", "self_augmented")),
        ),
        "paper": (
            "discriminator_width",
            *(f"network.{key}" for key in ("eye_margin", "reference_norm", "skip", "lip_head")),
            *(f"losses.{key}" for key in ("adversarial", "cycle", "identity", "perceptual", "detail", "forms")),
        ),
    }

    task: Literal["makeup"]
    learning_rate: Positive = 2e-4
    betas: tuple[Share, Share] = (0.5, 0.999)
    network: Network = Network()
    discriminator_width: Annotated[Count, Field(le=512)] = 64
    losses: Losses = Losses()
    evaluation: Pairing = Pairing()

    def is_adversarial(self) -> bool:
        return self.recipe == "paper"

    def domains(self) -> tuple[str, ...]:
        """A rendered look needs two bare faces."""
        return (BARE, *DOMAINS) if self.recipe == "fast" else DOMAINS

    def size_fault(self, height: int) -> str | None:
        if height < _SMALLEST_SIDE or height % 4:
            return f"a multiple of 4, and at least {_SMALLEST_SIDE}"
        return None
