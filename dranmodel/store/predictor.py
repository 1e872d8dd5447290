"""A stored network, made ready to run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from types import MethodType
from typing import Any, cast

import torch
from torch import nn
from torch.nn.utils import parametrize

from dranmodel.precision import Precision, autocast, compute_dtype, default_device
from dranmodel.replay import Replay
from dranmodel.store.folder import ModelCard, restore_network


class Predictor:
    def __init__(
        self, folder: Path, card: ModelCard, network: nn.Module, device: torch.device | None, precision: Precision
    ) -> None:
        self.card = card
        self.device = device or default_device()
        self.dtype = compute_dtype(precision, self.device)
        self.replay = Replay(self.device) if self.device.type == "cuda" else None
        restore_network(folder, network)
        network.eval().requires_grad_(False)
        network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        for layer in list(network.modules()):
            if parametrize.is_parametrized(layer):
                parametrize.remove_parametrizations(layer, "weight")  # Spectral norm, worked out once
            if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
                layer.to(self.dtype)  # Once, or autocast would convert the weights on every call.

    @contextmanager
    def running(self) -> Iterator[None]:
        if torch.compiler.is_exporting():
            yield
        else:
            with torch.inference_mode(), autocast(self.device, self.dtype):
                yield


def replayed[Method: Callable[..., Any]](method: Method) -> Method:
    """For a predictor's method that `Replay` can take. Its arguments are given by position."""

    @wraps(method)
    def call(predictor: Predictor, *arguments: object) -> object:
        if predictor.replay is None:
            return method(predictor, *arguments)
        with torch.inference_mode():
            return predictor.replay(MethodType(method, predictor), *arguments)

    return cast(Method, call)
