"""What release 0.2.0 stored in short runs on synthetic faces, and the images that it made from those models in fp32."""

import lzma
import shutil
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import dranmodel
from dranmodel.makeup.config import DOMAINS, MakeupRun
from dranmodel.makeup.paper.objective import MakeupObjective
from dranmodel.training.checkpoints import checkpoint_path, read_checkpoint
from dranmodel.training.inheritance import inherit
from dranmodel.training.learner import adversaries
from dranmodel.training.loop import train
from dranmodel.training.objective import Data
from dranmodel.training.validation import Watch
from stages.parents import weights_version
from stages.shards.read import Selection, ShardSet
from stages.versions import Registry
from tests.support import tiny_job

STORED, FACES = Path(__file__).with_name("0.2.0"), Path(__file__).with_name("first")


@pytest.mark.unit
def test_its_model_gives_the_same_picture():
    masks = {FACES / f"{name}.png": FACES / f"{name}-mask.png" for name in ("source", "reference")}
    model = dranmodel.load(STORED / "makeup")
    picture = np.asarray(model.transfer(*masks, masks=masks, labels="celebamask_hq", skin_tone="reference"), float)
    assert (model.card.format, dranmodel.load(STORED / "makeup/last").card.step) == (3, 4)
    assert np.abs(picture - Image.open(STORED / "makeup.png")).mean() < 1.5  # bf16 or fp32
    assert np.abs(picture - Image.open(FACES / "source.png")).mean() > 5


@pytest.fixture
def fp32(monkeypatch):
    """Hide the CPU's bf16 instructions, so that outputs can be compared pixel by pixel."""
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)


@pytest.mark.unit
@pytest.mark.parametrize(
    ("run", "method", "inputs", "options", "output"),
    [
        ("makeup", "transfer", ["source", "reference"], {}, "makeup-default"),
        ("faces", "synthesize", ["source-mask", "reference"], {}, "faces"),
        ("faces", "synthesize", ["source-mask"], {}, "faces-mean"),
        ("expression", "translate", ["source", "reference"], {"skin_tone": "reference"}, "expression"),
        ("expression", "translate", ["source"], {"skin_tone": "reference", "domain": "b"}, "expression-domain"),
    ],
)
def test_stored_generator_reproduces_its_output(fp32, run, method, inputs, options, output):
    masks = {FACES / f"{name}.png": FACES / f"{name}-mask.png" for name in ("source", "reference")}
    generate = getattr(dranmodel.load(STORED / run, "cpu"), method)
    actual = generate(*(FACES / f"{name}.png" for name in inputs), masks=masks, labels="celebamask_hq", **options)
    expected = np.asarray(Image.open(STORED / f"{output}.png"), float)
    assert np.abs(expected - actual).max() <= 1
    assert np.abs(expected - Image.open(FACES / "source.png")).max() > 5


@pytest.mark.unit
def test_stored_parser_reproduces_its_mask(fp32, tmp_path):
    """Only ten channels of each backbone layer are nonzero, so the 45 MB file compresses to a small fixture."""
    shutil.copy(STORED / "parser/model.json", tmp_path)
    (tmp_path / "model.safetensors").write_bytes(lzma.decompress((STORED / "parser/model.safetensors.xz").read_bytes()))
    image = np.asarray(Image.open(FACES / "source.png").resize((64, 64), Image.Resampling.NEAREST))
    expected = np.asarray(Image.open(STORED / "parser.png"))
    assert (dranmodel.load(tmp_path, "cpu").scorer.scores(image).argmax(2) != expected).sum() <= 1
    assert len(np.unique(expected)) > 8


@pytest.mark.unit
def test_its_discriminators_are_inherited():
    card = dranmodel.load(STORED / "makeup").card
    objective = MakeupObjective(MakeupRun(**card.run, recipe="paper"), data := Data(card.scheme, DOMAINS), None)
    inherit(objective, data, "makeup", STORED / "makeup")
    stored = adversaries(read_checkpoint(checkpoint_path(STORED, 4)))
    assert stored
    assert all(torch.equal(objective.networks.state_dict()[name], tensor) for name, tensor in stored.items())


def test_its_checkpoint_continues_with_its_readings(tmp_path):
    shutil.copy(checkpoint_path(STORED, 4), tmp_path)
    run, reports = MakeupRun(**dranmodel.load(STORED / "makeup").card.run | {"steps": 5}, recipe="paper"), []
    train(tiny_job(run, None, tmp_path), torch.device("cpu"), reports.append)
    old, new = (Watch(run.validation, read_checkpoint(checkpoint_path(tmp_path, step))) for step in (4, 5))
    assert [report.step for report in reports] == [4, 5]
    assert [reading.step for reading in old.readings] == [2, 4]
    assert new.readings == old.readings


@pytest.mark.unit
def test_its_shards_read_whole():
    shards = ShardSet(STORED / "shards")
    areas = [np.bincount(mask.ravel(), minlength=19).tolist() for _, mask in Selection(shards.folder, shards.rows)]
    assert (len(areas), shards.header.terms) == (12, "Drawn by this project; it shows no real person")
    assert areas == [row.areas for row in shards.rows]


def test_its_version_card_names_that_model_and_those_shards(tmp_path):
    git = partial(subprocess.run, cwd=tmp_path, check=True)
    tagging = "tag", "--annotate", "--file", STORED / "version.json", "makeup@v1.0.0"
    for arguments in (("init", "--quiet"), ("commit", "--quiet", "--allow-empty", "--message", "start"), tagging):
        git(["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments])
    version = Registry(tmp_path).find("makeup")
    assert version.card["content"] == weights_version(STORED / "makeup")
    assert version.data_version == ShardSet(STORED / "shards").header.version
