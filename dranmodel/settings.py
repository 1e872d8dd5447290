"""The base of every typed setting, and the settings that all training runs share."""

import re
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from dranmodel.errors import DranError


def _reject_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    return value


# Strict, because pydantic would otherwise read `true` as 1.
Count = Annotated[int, Field(gt=0, strict=True)]
Natural = Annotated[int, Field(ge=0, strict=True)]
Weight = Annotated[float, Field(ge=0, allow_inf_nan=False), BeforeValidator(_reject_boolean)]
Share = Annotated[float, Field(ge=0, lt=1), BeforeValidator(_reject_boolean)]
Positive = Annotated[Weight, Field(gt=0)]
Width = Annotated[Count, Field(le=2048)]
PyramidLevels = Annotated[tuple[Count | Literal["half"], ...], Field(min_length=1)]
Resizing = Literal["nearest", "bilinear", "bicubic"]
# Names become parts of paths and of shell commands.
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$")]
_WORTH_COMPILING = 5000  # Steps on a GPU that repay a few minutes


class _UnknownKey(NamedTuple):
    suggestion: str


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        """Replace each unknown key's value with a suggestion, which `extra="forbid"` reports as the error's input.

        Raising here would stop at the first unknown key, and hide the errors of all other fields.
        """
        if not isinstance(given, dict):
            return given
        values = {}
        for key, value in given.items():
            if key not in cls.model_fields:
                close = get_close_matches(str(key).lower(), cls.model_fields, n=1)
                remedy = f"did you mean {close[0]}?" if close else f"choose from {', '.join(cls.model_fields)}"
                value = _UnknownKey(remedy)
            values[str(key)] = value
        return values


def describe(error: ValidationError) -> list[str]:
    """One line for each fault, starting with its dotted key."""
    lines: dict[str, str] = {}
    for fault in error.errors():
        # Pydantic adds a union's member types to the path, such as "literal['half']".
        path = [part for part in fault["loc"] if not re.search(r"\[|^constrained-", str(part))]
        message = fault["msg"].removeprefix("Value error, ").replace("Input should", "must")
        if isinstance(fault["input"], _UnknownKey):
            message = f"unknown key; {fault['input'].suggestion}"
        elif fault["type"] == "union_tag_invalid":
            message = "{discriminator} is {tag!r}; choose from {expected_tags}".format_map(fault["ctx"])
        elif fault["type"] == "union_tag_not_found":
            message = f"{fault['ctx']['discriminator']} is required; add it"
        elif fault["type"] == "missing":
            message = "is required; add it"
        elif not isinstance(fault["input"], dict):
            message = f"is {fault['input']!r}; {message}"
        key = ".".join(map(str, path))
        lines[key] = f"{lines[key]}, or {message.split('; ', 1)[-1]}" if key in lines else message
    return [f"{key}: {message}" if key else message for key, message in lines.items()]


class LossWeights(Settings):
    def applied(self, terms: Mapping[str, Any]) -> dict[str, Any]:
        """The terms times the weights of their names, leaving out those whose weight is 0."""
        return {name: getattr(self, name) * term for name, term in terms.items() if getattr(self, name)}


class StyleEncoding(Settings):
    width: Width = 32
    channels: Width = 512
    norm: bool = False  # Instance norm, as in SEAN. It discards the picture's overall colour.


class Validation(Settings):
    every: Count = 1000
    pictures: Count = 128
    patience: Natural = 5  # Collapsed readings in a row that stop a run. 0: never.
    choose: Literal["best", "last"] = "best"  # Which weights become the model


class Evaluation(Settings):
    weights: Literal["compact", "standard"] = "compact"  # Those that training needs anyway, or the literature's
    groups: dict[Name, Path] = Field(default_factory=dict)  # Files of photo names, each also scored alone
    batch_size: Count = 8


class PictureEvaluation(Evaluation):
    pictures: Count = 5000


class JudgeSettings(Settings):
    steps: Count | None = None  # None: five epochs, within bounds


def refuse_credentials(repository: str) -> None:
    if re.match(r"https?://[^/]*@", repository):  # It would go into git, and into the model.
        raise DranError("repository must not hold a user or a token; leave those to git's credential helper")


class Start(Settings):
    """A model to fine-tune, as `python -m pipelines start-from` writes it."""

    model: Annotated[str, Field(pattern=r"/$|^[\w-]+@v")]  # A folder, ending in a slash, or a registered version
    weights: Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]  # Their digest
    repository: str | None = None  # If the version is another team's

    @model_validator(mode="after")
    def _without_secret(self) -> Self:
        refuse_credentials(self.repository or "")
        return self

    @property
    def registered(self) -> bool:
        return not self.model.endswith("/")


class RunSettings(Settings):
    needs_face_masks: ClassVar[bool] = False
    needs_every_domain: ClassVar[bool] = False  # It needs at least two, and each in the training split.

    task: str
    dataset: Name
    eval_dataset: Name
    size: Count | None = None  # The model's height, if it is less than the dataset's
    steps: Count
    batch_size: Count = 1
    accumulation: Count = 1  # A batch goes through the networks in this many parts, to save memory.
    start_from: Start | None = None
    seed: Annotated[int, Field(ge=0, lt=2**32, strict=True)] = 0
    checkpoint_every: Count = 1000
    log_every: Count = 10
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    compile: Literal["auto"] | bool = "auto"
    cuda_graph: bool = True
    average_decay: Share = 0.999
    validation: Validation = Validation()
    evaluation: Evaluation = Evaluation()

    def experiment(self) -> str:
        """The settings that decide the weights at a given step, as JSON."""
        aside = ["steps", "checkpoint_every", "log_every", "dataset", "eval_dataset", "evaluation", "judge"]
        aside += ["compile", "cuda_graph"]
        parts = {"validation": {"patience", "choose"}, "start_from": {"model", "repository"}}
        return self.model_dump_json(exclude={**dict.fromkeys(aside, True), **parts})

    def compiles(self, on_gpu: bool) -> bool:
        return on_gpu and self.steps >= _WORTH_COMPILING if self.compile == "auto" else self.compile

    def is_adversarial(self) -> bool:
        """Whether the run trains discriminators."""
        return True

    def domains(self) -> tuple[str | None, ...]:
        """A batch draws `batch_size` samples from each of these. None is every domain together."""
        return (None,)

    def size_fault(self, height: int) -> str | None:
        """What this run's networks need of a picture's height, if this one does not give it."""
        return None

    def named_regions(self) -> Collection[str]:
        """The regions that the user's settings name, which the dataset's scheme must have."""
        return ()
