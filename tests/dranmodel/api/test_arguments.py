"""Unusual arguments of the Python API work, or raise `DranError`."""

import io
import shutil

import pytest
import torch
from PIL import Image

import dranmodel
from dranmodel import DranError
from tests.support import ROOT

pytestmark = pytest.mark.unit

STORED = ROOT / "tests/formats/first"
SOURCE, SOURCE_MASK = STORED / "source.png", STORED / "source-mask.png"
REFERENCE, REFERENCE_MASK = STORED / "reference.png", STORED / "reference-mask.png"


@pytest.fixture(scope="module")
def transfer():
    model = dranmodel.load(STORED / "makeup")
    defaults = {"reference_mask": REFERENCE_MASK, "labels": "celebamask_hq"}
    return lambda source, **options: model.transfer(source, REFERENCE, **defaults | options)


def test_a_mask_key_may_be_any_path_to_the_image(transfer, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(SOURCE, "me.png")
    (tmp_path / "symlink.png").symlink_to("me.png")
    (tmp_path / "hard-link.png").hardlink_to("me.png")
    expected = transfer("me.png", source_mask=SOURCE_MASK)
    for key in (tmp_path / "me.png", f"../{tmp_path.name}/me.png", "symlink.png", "hard-link.png"):
        assert transfer("me.png", masks={key: SOURCE_MASK}) == expected


@pytest.mark.parametrize("key", ["misspelled.png", STORED, 0])
def test_a_mask_key_that_names_no_image_is_rejected(transfer, key):
    with pytest.raises(DranError, match=r"masks has the key .*, which names no image"):
        transfer(SOURCE, source_mask=SOURCE_MASK, masks={key: SOURCE_MASK})


def test_two_masks_for_one_image_are_rejected(transfer):
    with pytest.raises(DranError, match="two different masks"):
        transfer(SOURCE, masks={SOURCE: SOURCE_MASK, str(SOURCE): REFERENCE_MASK})


def test_file_objects_give_the_same_result_as_paths(transfer):
    with SOURCE.open("rb") as file:
        actual = transfer(file, source_mask=io.BytesIO(SOURCE_MASK.read_bytes()))
        assert not file.closed
    assert actual == transfer(SOURCE, source_mask=SOURCE_MASK)
    model, options = dranmodel.load(STORED / "expression"), {"source_mask": SOURCE_MASK, "labels": "celebamask_hq"}
    reference, mask = (io.BytesIO(path.read_bytes()) for path in (REFERENCE, REFERENCE_MASK))
    expected = model.translate(SOURCE, REFERENCE, reference_mask=REFERENCE_MASK, **options)
    assert model.translate(SOURCE, reference, reference_mask=mask, **options) == expected


def test_closed_images_and_closed_or_text_files_are_rejected(transfer):
    with Image.open(SOURCE) as unloaded_image, SOURCE.open("rb") as closed_file:
        closed_image = Image.new("RGB", (8, 8))
        closed_image.close()
    for source in (unloaded_image, closed_image, closed_file):
        with pytest.raises(DranError, match="is closed"):
            transfer(source, source_mask=SOURCE_MASK)
    with SOURCE.open() as text_file, pytest.raises(DranError, match='mode "rb"'):
        transfer(text_file, source_mask=SOURCE_MASK)


@pytest.mark.parametrize(
    "options", [{"strength": "0.5"}, {"strength": {"lips": "0.5"}}, {"strength": None}, {"mix": "0.5"}]
)
def test_a_fraction_that_is_not_a_number_is_rejected(transfer, options):
    with pytest.raises(DranError, match=f"{next(iter(options))} is .*must be a number between 0 and 1"):
        transfer(SOURCE, source_mask=SOURCE_MASK, **options)


@pytest.mark.parametrize("device", ["gpu", "cuda:99", *([] if torch.cuda.is_available() else ["cuda"])])
def test_an_unavailable_device_is_rejected(device):
    with pytest.raises(DranError, match=f"device is '{device}'.*'cpu'"):
        dranmodel.load(STORED / "makeup", device)
