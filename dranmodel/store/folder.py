"""A model folder: `model.safetensors`, and in `model.json` all that is needed to use it."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError
from torch import Tensor, nn

from dranmodel.errors import DranError, check_format
from dranmodel.files import replacing
from dranmodel.regions.schemes import Scheme
from dranmodel.settings import Count, Positive, RunSettings, Settings, Start, describe
from dranmodel.weights import load_weights, write_tensors

FORMAT = 4  # Earlier ones lack the fields and settings added since, whose defaults are what they had.
WEIGHTS, CARD = "model.safetensors", "model.json"
ADVERSARIES = "discriminators.safetensors"  # Only fine-tuning reads it.
REMEDY = "restore the folder with `dvc checkout` or `dvc pull`, or train the model with `dvc repro`"


class Parent(Start):
    data_versions: tuple[str, ...]  # Its own, and its ancestors'


class ModelCard(Settings):
    format: int = FORMAT
    task: str
    network: dict[str, Any]  # The task's network settings
    height: Count
    width: Count
    scheme: Scheme  # The numbering of the masks that the network takes or gives
    domains: tuple[str, ...] = ()  # Of the training data
    aligned: bool = True  # Its training faces were framed as in CelebA-HQ.
    skin_share: Positive = 0.25  # Of a typical training picture, if it shows a face
    pixels: Literal["RGB in [-1, 1]"] = "RGB in [-1, 1]"
    data_version: str
    step: Count | None = None  # Of the run, when it had these weights
    demo: bool  # Trained on drawn data
    terms: tuple[str, ...] = ()  # Of its data, and of its ancestors'
    pretrained: dict[str, str] = Field(default_factory=dict)  # The source of the weights at hand in training, by name
    parent: Parent | None = None
    run: dict[str, Any]  # Every setting of the run, defaults included

    @classmethod
    def of(
        cls,
        run: RunSettings,
        height: int,
        width: int,
        scheme: Scheme,
        domains: Sequence[str],
        data_version: str,
        demo: bool,
        aligned: bool = True,
        step: int | None = None,
    ) -> "ModelCard":
        settings = run.model_dump()
        facts = {"height": height, "width": width, "scheme": scheme, "domains": domains, "data_version": data_version}
        facts |= {"demo": demo, "aligned": aligned, "step": step or run.steps}
        return cls.model_validate(facts | {"task": run.task, "network": settings["network"], "run": settings})


def locate_default_parser(model_directory: Path) -> Path:
    return model_directory.absolute().parent / "parser"


def save_model(folder: Path, card: ModelCard, weights: Mapping[str, Tensor]) -> None:
    with replacing(folder) as draft:
        write_tensors(draft / WEIGHTS, weights)
        (draft / CARD).write_text(card.model_dump_json(indent=2) + "\n", encoding="utf-8")


def read_card(folder: Path, task: str | None = None) -> ModelCard:
    """With `task`, a model for any other is refused."""
    path = folder / CARD
    if not path.is_file():
        raise DranError(f"{folder} is not a model folder: it has no {CARD}; {REMEDY}")
    try:
        fields = dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise DranError(f"{path} is damaged ({error}); {REMEDY}") from error
    card = card_of(fields, folder)
    if task not in (None, card.task):
        raise DranError(f"{folder} holds a {card.task!r} model, and a {task!r} one is needed")
    return card


def card_of(fields: dict[str, Any], model: Path) -> ModelCard:
    check_format(model, fields.get("format"), FORMAT)
    return validated(ModelCard, fields, model)


def validated[SettingsT: Settings](settings: type[SettingsT], fields: dict[str, Any], folder: Path) -> SettingsT:
    """Part of a folder's card, as typed settings."""
    try:
        return settings.model_validate(fields)
    except ValidationError as error:
        raise DranError(f"{folder / CARD} is damaged ({describe(error)[0]}); {REMEDY}") from error


def restore_network(folder: Path, network: nn.Module) -> None:
    load_weights(network, folder / WEIGHTS, REMEDY)
