"""Open a model folder."""

from pathlib import Path

import torch

from dranmodel.api.makeup import MakeupModel
from dranmodel.api.parsing import ParserModel
from dranmodel.api.synthesis import SynthesisModel
from dranmodel.api.translation import TranslationModel
from dranmodel.errors import DranError
from dranmodel.photos.given import File
from dranmodel.precision import parse_device
from dranmodel.store.folder import read_card


def load(
    path: File, device: str | torch.device | None = None
) -> MakeupModel | SynthesisModel | TranslationModel | ParserModel:
    """The model in a folder such as `models/makeup`, on the GPU if there is one and `device` is not given."""
    folder, device = Path(path), None if device is None else parse_device(device)
    match read_card(folder).task:
        case "makeup":
            return MakeupModel(folder, device)
        case "synthesis":
            return SynthesisModel(folder, device)
        case "translation":
            return TranslationModel(folder, device)
        case "parsing":
            return ParserModel.open(folder, device=device)
        case "classification":
            raise DranError(f"{folder} holds a judge, which only scores translations; name a folder in models/")
        case task:
            raise DranError(f"{folder} holds a {task!r} model, which this release cannot apply; upgrade dranmodel")
