"""The instruments with which a run is validated and scored."""

from functools import partial
from pathlib import Path

import torch

from dranmodel.errors import DranError
from dranmodel.metrics.instruments import Instruments, Judge
from dranmodel.store.folder import CARD, read_card
from stages import paths


def open_judge(folder: Path, device: torch.device) -> Judge:
    from dranmodel.classification.apply import DomainScorer
    from dranmodel.parsing.apply import TrainedScorer

    if not (folder / CARD).exists():
        raise DranError(f"{folder} holds no judge; run `dvc repro judge@{folder.name}`")
    card = read_card(folder)
    return (TrainedScorer if card.task == "parsing" else DomainScorer)(folder, card, device, "fp32")


def instruments_of(key: str, standard: bool, device: torch.device) -> Instruments:
    return Instruments(paths.PRETRAINED, standard, device, partial(open_judge, paths.JUDGES / key))
