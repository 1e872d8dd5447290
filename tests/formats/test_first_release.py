"""Files that the first release stored, all from drawn data, with the pictures that it made from them."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import dranmodel
from dranmodel.training.checkpoints import checkpoint_path, read_checkpoint
from dranmodel.training.loop import train
from dranmodel.translation.config import TranslationRun
from stages.shards.read import Selection, ShardSet
from tests.support import drawn_faces, job_of

STORED = Path(__file__).with_name("first")


@pytest.mark.unit
@pytest.mark.parametrize(
    ("run", "method"), [("makeup", "transfer"), ("faces", "synthesize"), ("expression", "translate")]
)
def test_its_models_give_the_same_pictures(run, method):
    model, masks = (
        dranmodel.load(STORED / run),
        {STORED / f"{n}.png": STORED / f"{n}-mask.png" for n in ("source", "reference")},
    )
    first = STORED / ("source-mask.png" if run == "faces" else "source.png")
    tone = {"skin_tone": "reference"} if run == "makeup" else {}  # The network's own colours
    picture = getattr(model, method)(first, STORED / "reference.png", masks=masks, labels="celebamask_hq", **tone)
    assert model.card.format == 1
    assert np.abs(np.asarray(picture, float) - Image.open(STORED / f"{run}.png")).mean() < 1.5  # bf16 or fp32


def test_its_checkpoint_continues(tmp_path):
    shutil.copy(checkpoint_path(STORED, 2), tmp_path)
    run, reports = TranslationRun(**dranmodel.load(STORED / "expression").card.run | {"steps": 3}), []
    train(
        job_of(run, drawn_faces(4, 32, True), None, tmp_path, ("a", "b"), [0, 1] * 2),
        torch.device("cpu"),
        reports.append,
    )
    old, new = (read_checkpoint(checkpoint_path(tmp_path, step)) for step in (2, 3))
    assert [report.step for report in reports] == [2, 3]
    assert all(torch.equal(new[key][:2], old[key]) for key in old if key.startswith("history."))


@pytest.mark.unit
def test_its_shards_read_by_offset_and_as_a_stream():
    shards = ShardSet(STORED / "shards")
    samples = Selection(shards.folder, shards.rows)
    assert len(samples) == 3
    for position, (photo, mask) in enumerate(samples):
        assert np.array_equal(photo, samples[position][0])
        assert np.bincount(mask.ravel(), minlength=19).tolist() == shards.rows[position].areas


@pytest.mark.unit
def test_a_card_of_version_2_opens_with_the_same_weights(tmp_path):
    shutil.copytree(STORED / "makeup", tmp_path / "model")
    shutil.copy(STORED.with_name("model-2.json"), tmp_path / "model/model.json")
    old, new = (dranmodel.load(folder).card for folder in (STORED / "makeup", tmp_path / "model"))
    assert (new.format, new.network, new.step, new.terms) == (2, old.network, old.run["steps"], ())
