"""Torchmetrics' LPIPS network with the pinned weights. Its public class would download others while scoring."""

from importlib.resources import files
from pathlib import Path
from typing import Literal

import torch
from torch import nn
from torchmetrics.functional.image.lpips import _LPIPS

from dranmodel.backbones.catalogue import ALEXNET, REMEDY, VGG16
from dranmodel.weights import load_weights


def lpips_network(pretrained: Path, kind: Literal["alex", "vgg"]) -> nn.Module:
    """Takes two batches of pictures in [-1, 1]."""
    with torch.device("meta"):  # It builds a whole classifier, and drops all but the convolutions.
        network = _LPIPS(pretrained=False, net=kind, pnet_rand=True)
    convolutions = nn.ModuleDict(
        {name: layer for part in network.net.children() for name, layer in part.named_children()}
    )
    trunk = nn.ModuleDict({"features": convolutions}).to_empty(device="cpu")
    load_weights(trunk, (ALEXNET if kind == "alex" else VGG16).path(pretrained), REMEDY)
    with files("torchmetrics.functional.image").joinpath(f"lpips_models/{kind}.pth").open("rb") as file:
        # As trusted as the package's code. From torch 2.16, `weights_only` refuses its old format.
        weights = torch.load(file, "cpu", weights_only=False)
    for number, layer in enumerate(network.lins.to_empty(device="cpu")):  # type: ignore[attr-defined]
        layer.load_state_dict({"model.1.weight": weights[f"lin{number}.model.1.weight"]})
    return network
