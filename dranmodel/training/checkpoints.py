"""Checkpoints: one safetensors file per step, which appears only once it is complete."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path

import torch
from torch import Tensor

from dranmodel.errors import check_format
from dranmodel.files import remove_drafts
from dranmodel.weights import read_tensors, write_tensors

FORMAT = 1
_KEPT = 2
_PATTERN = "step-[0-9]*[0-9].safetensors"


def checkpoint_path(folder: Path, step: int) -> Path:
    return folder / f"step-{step:08}.safetensors"


def step_of(path: Path) -> int:
    return int(path.stem.removeprefix("step-"))


def checkpoints_among(paths: Iterable[Path], step: float = math.inf) -> list[Path]:
    """Oldest first. Those after `step` belong to a longer run of the same experiment, and are left alone."""
    return sorted((path for path in paths if path.match(_PATTERN) and step_of(path) <= step), key=step_of)


def checkpoints_up_to(folder: Path, step: float) -> list[Path]:
    return checkpoints_among(folder.glob(_PATTERN), step)


def outdated(paths: Iterable[Path], step: int) -> list[Path]:
    """The checkpoints to delete once that of `step` is saved."""
    return checkpoints_among(paths, step)[:-_KEPT]


def save_checkpoint(folder: Path, step: int, tensors: Mapping[str, Tensor]) -> None:
    remove_drafts(folder, _PATTERN)
    write_tensors(checkpoint_path(folder, step), {**tensors, "format": torch.tensor(FORMAT)})
    for path in outdated(folder.iterdir(), step):
        path.unlink()


def read_checkpoint(path: Path) -> dict[str, Tensor]:
    tensors = read_tensors(path, remedy="delete it to continue from the one before")
    check_format(path, int(tensors.pop("format", 0)), FORMAT)
    return tensors
