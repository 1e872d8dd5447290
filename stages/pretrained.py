"""Fetch the pretrained weights. No other stage downloads anything."""

import shutil
from http.client import HTTPException
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from safetensors.numpy import save

from dranmodel.backbones.catalogue import CATALOGUE, STANDARD, Pretrained
from dranmodel.errors import DranError, exit_on_error
from dranmodel.files import replacing, sha256
from stages import paths
from stages.check import wanted_weights
from stages.params.load import load_params
from stages.params.schema import Params


def _download(repository: str, file: str, revision: str) -> Path:
    try:
        return Path(hf_hub_download(repository, file, revision=revision))
    except Exception as error:  # The hub client raises its own errors, its HTTP library's and the system's.
        raise DranError(
            f"cannot download {repository} from the Hugging Face hub ({error}); "
            "check the connection, or set HF_ENDPOINT to a mirror or HF_HOME to a cache that holds them"
        ) from error


def _download_torch_file(url: str) -> Path:
    """Into torch's own cache, where a machine without the internet can be given the file."""
    import torch.hub

    path = Path(torch.hub.get_dir(), "checkpoints", Path(url).name)
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            torch.hub.download_url_to_file(url, str(path))
        except (OSError, HTTPException) as error:
            raise DranError(f"cannot download {url} ({error}); check the connection, or copy it to {path}") from error
    return path


def _arrays(path: Path, keep: tuple[str, ...]) -> dict[str, np.ndarray]:
    if path.suffix == ".pth":
        import torch

        # Its hash has been checked. From torch 2.16, `weights_only` refuses files in the old format.
        tensors = torch.load(path, "cpu", weights_only=False)
        return {name: tensor.detach().contiguous().numpy() for name, tensor in tensors.items() if name.startswith(keep)}
    with safe_open(path, "numpy") as file:
        return {name: file.get_tensor(name) for name in list(file.keys()) if name.startswith(keep)}


def fetch(weights: Pretrained, folder: Path) -> None:
    source, revision = weights.source, weights.revision
    download = _download_torch_file(source) if revision is None else _download(source, weights.file, revision)
    if sha256(download) != weights.sha256:
        raise DranError(f"{download.resolve()} is not the pinned {source}; delete it and run again")
    with replacing(weights.path(folder)) as draft:
        draft.write_bytes(
            download.read_bytes() if download.suffix == ".onnx" else save(_arrays(download, weights.keep))
        )


def _fetch_standard(params: Params) -> None:
    wanted = wanted_weights(params)
    try:
        for weights in dict.fromkeys(weights for own in STANDARD.values() for weights in own if weights.name in wanted):
            fetch(weights, paths.PRETRAINED)
    except DranError as error:
        raise DranError(f"{error}. To score without it, set the runs' evaluation.weights to compact") from error


if __name__ == "__main__":
    with exit_on_error():
        params = load_params()
        for key, parser in params.parsers.items():
            if parser.hub is not None:
                download = _download(parser.hub.repository, parser.hub.file, parser.hub.revision)
                with replacing(parser.location(key)) as copy:
                    shutil.copyfile(download, copy)
        for entry in CATALOGUE:
            fetch(entry, paths.PRETRAINED)
        _fetch_standard(params)
