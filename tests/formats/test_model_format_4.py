"""A `recipe: fast` makeup model of format 4, trained briefly on synthetic faces, and the image that it made."""

from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import dranmodel

pytestmark = pytest.mark.unit
STORED, FACES = Path(__file__).with_name("model-4"), Path(__file__).with_name("first")


def test_stored_aligned_generator_reproduces_its_output(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)  # Without bf16, pixels can be compared one by one.
    masks = {FACES / f"{name}.png": FACES / f"{name}-mask.png" for name in ("source", "reference")}
    model, expected = dranmodel.load(STORED / "makeup", "cpu"), np.asarray(Image.open(STORED / "makeup.png"), float)
    assert (model.card.format, model.card.run["recipe"]) == (4, "fast")
    assert np.abs(expected - model.transfer(*masks, masks=masks, labels="celebamask_hq")).max() <= 1
    assert np.abs(expected - Image.open(FACES / "source.png")).max() > 10
