"""Safetensors files. Nothing is unpickled, and weights load whole or not at all."""

from collections.abc import Mapping
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from dranmodel.errors import DranError
from dranmodel.files import replacing


def write_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    with replacing(path) as draft:
        draft.touch()
        mode = draft.stat().st_mode
        try:
            save_file({name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}, draft)
        except SafetensorError as error:
            raise OSError(f"cannot write {path.name}: {error}") from error
        draft.chmod(mode)  # safetensors ignores the umask, which would hide the file from teammates.


def read_tensors(path: Path, remedy: str) -> dict[str, Tensor]:
    try:
        return load_file(path)
    except (OSError, SafetensorError) as error:
        raise DranError(f"cannot read {path} ({error}); {remedy}") from error


def load_weights(network: nn.Module, path: Path, remedy: str) -> None:
    tensors, expected = read_tensors(path, remedy), network.state_dict()
    shared = sorted(expected.keys() & tensors.keys())
    faults = {
        "missing": sorted(expected.keys() - tensors.keys()),
        "unexpected": sorted(tensors.keys() - expected.keys()),
        "of another shape": [name for name in shared if tensors[name].shape != expected[name].shape],
        "not finite": [name for name in shared if not tensors[name].sum().isfinite()],
    }
    if any(faults.values()):
        listed = "; ".join(f"{len(names)} {fault} ({', '.join(names[:3])})" for fault, names in faults.items() if names)
        raise DranError(f"the tensors in {path} do not fit the network: {listed}; {remedy}")
    network.load_state_dict(tensors)
