import json
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

import dranmodel
from dranmodel.files import replacing


@pytest.fixture
def folder(makeup_model, tmp_path):
    return shutil.copytree(makeup_model, tmp_path / "model")


def test_the_path_alone_gives_a_model_of_non_default_size(folder):
    card = dranmodel.load(str(folder)).card
    assert (card.network["width"], card.height, card.scheme.name, card.format) == (12, 96, "celebamask_hq", 4)


def test_weights_are_as_readable_as_any_other_file(folder):
    assert (folder / "model.safetensors").stat().st_mode == (folder / "model.json").stat().st_mode


def test_missing_and_truncated_files_are_refused_by_name(folder):
    weights = folder / "model.safetensors"
    for damage, message in (
        (lambda: weights.write_bytes(weights.read_bytes()[:-100]), r"model\.safetensors"),
        (weights.unlink, r"model\.safetensors"),
        (lambda: (folder / "model.json").write_text("{"), r"model\.json is damaged"),
        (lambda: shutil.rmtree(folder), "not a model folder"),
    ):
        damage()
        with pytest.raises(dranmodel.DranError, match=message):
            dranmodel.load(folder)


def test_partly_matching_weights_are_refused_by_tensor(folder):
    tensors = {name: tensor.clone() for name, tensor in load_file(folder / "model.safetensors").items()}
    tensors["extra"] = tensors.pop("head.weight")
    tensors["transfer.gate.bias"] = torch.zeros(1)
    tensors["encoder.stem.bias"][0] = torch.nan
    save_file(tensors, folder / "model.safetensors")
    faults = r"missing \(head.weight\).*unexpected \(extra\).*shape \(transfer.gate.*not finite \(encoder.stem"
    with pytest.raises(dranmodel.DranError, match=faults):
        dranmodel.load(folder)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format": 5}, "format 5.*upgrade"), ({"task": "other"}, "'other'"), ({"network": {"width": 0}}, "width")],
)
def test_a_card_that_this_release_cannot_use_is_refused(folder, change, message):
    card = folder / "model.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | change))
    with pytest.raises(dranmodel.DranError, match=message):
        dranmodel.load(folder)


def test_a_failed_write_leaves_the_old_folder_and_no_litter(folder):
    def fail_midway():
        with replacing(folder) as draft:
            draft.mkdir()
            raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        fail_midway()
    assert list(folder.parent.iterdir()) == [folder]
    assert dranmodel.load(folder).card.task == "makeup"
