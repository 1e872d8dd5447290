import math

import numpy as np
import pytest
import torch
from PIL import Image

import dranmodel
from dranmodel.api.parsing import ParserModel
from dranmodel.metrics.scores import nested
from dranmodel.parsing.config import ParsingRun
from dranmodel.parsing.objective import ParsingObjective, parsing_losses
from dranmodel.photos.align import Frame
from dranmodel.regions.schemes import FACE
from dranmodel.store.folder import WEIGHTS, ModelCard, save_model
from dranmodel.training.objective import Data
from stages.held_out import HeldOut
from tests.support import ROOT, dran, drawn_faces, run_cli_in_process, scored

RUN = ParsingRun(task="parsing", dataset="faces", eval_dataset="faces", steps=1)
PHOTO, MASK = drawn_faces(1, 256, made_up=True)[0]


def overlap(mask, truth, *names):
    one, other = (np.isin(own, FACE.ids(*names)) for own in (mask, truth))
    return 2 * (one & other).sum() / (one.sum() + other.sum())


@pytest.mark.unit
def test_losses_worked_by_hand_leave_out_void():
    scores = torch.tensor([[0.8, 0.4, 0.1], [0.2, 0.6, 0.9]]).log().view(1, 2, 1, 3)
    masks = torch.tensor([[[0, 1, 255]]], dtype=torch.uint8)
    losses = {name: loss.item() for name, loss in parsing_losses(scores, masks, masks < 255).items()}
    expected = {"cross_entropy": -math.log(0.8 * 0.6) / 2, "dice": 1 - 0.8 / 2.2 - 0.6 / 1.8}
    assert losses == pytest.approx(expected, abs=1e-5)
    assert list(parsing_losses(scores, masks, masks < 0).values()) == [0, 0]


@pytest.mark.unit
def test_it_never_starts_from_random_weights(tmp_path):
    with pytest.raises(dranmodel.DranError, match=r"resnet18\.safetensors"):
        ParsingObjective(RUN, Data(FACE), tmp_path)


@pytest.fixture
def stub(tmp_path):
    """A parser's folder, whose weights are one stray tensor."""
    save_model(tmp_path / "parser", ModelCard.of(RUN, 64, 64, FACE, (), "drawn", True), {"stray": torch.zeros(64)})
    return tmp_path / "parser"


def test_damaged_weights_are_refused_and_no_picture_is_written(stub, tmp_path):
    with pytest.raises(dranmodel.DranError, match=r"parser/model\.safetensors.* missing \(.*unexpected \(stray\)"):
        dranmodel.load(stub)
    (stub / WEIGHTS).write_bytes((stub / WEIGHTS).read_bytes()[:-100])
    stored = ROOT / "tests/formats/first"
    command = "makeup", stored / "source.png", stored / "reference.png", "--model", stored / "makeup", "-o", "out.png"
    run_cli_in_process(*command, "--parser", "parser", cwd=tmp_path).refused(
        "cannot read parser/model.safetensors", "dvc checkout"
    )
    assert list(tmp_path.iterdir()) == [stub]
    (stub / WEIGHTS).unlink()
    with pytest.raises(dranmodel.DranError, match=r"cannot read .*parser/model\.safetensors"):
        dranmodel.load(stub)


@pytest.mark.unit
def test_a_conflicting_scheme_is_refused_with_both_names(stub):
    with pytest.raises(dranmodel.DranError, match="gives 'celebamask_hq' masks, not 'bisenet'"):
        ParserModel.open(stub, "bisenet")


def test_a_short_run_parses_held_out_faces(parser_model, celebrities):
    scores = nested(scored(RUN, parser_model, HeldOut(celebrities, celebrities), None).scores)
    assert scores["pixel_accuracy"]["model"] > 0.93 > 0.85 > scores["pixel_accuracy"]["usual_mask"] > 0.5
    assert min(scores["f1"][name]["model"] for name in ("left_eye", "right_brow", "lower_lip", "hair")) > 0.45


def test_the_command_writes_a_mask_of_the_whole_photo(parser_model, tmp_path):
    margins = ((0, 200), (0, 0))
    Image.fromarray(np.pad(PHOTO, (*margins, (0, 0)), "edge")).save(tmp_path / "tall.png")
    dran("parse", "tall.png", "--parser", parser_model, "-o", "mask.png", cwd=tmp_path).succeeded()
    mask, truth = np.asarray(Image.open(tmp_path / "mask.png")), np.pad(MASK, margins)
    assert overlap(mask, truth, "skin") > 0.9
    assert overlap(mask, truth, "upper_lip", "lower_lip") > 0.75
    assert np.array_equal(dranmodel.load(parser_model).parse(tmp_path / "tall.png"), mask)


def test_the_command_refuses_a_lossy_output_another_model_and_no_face(parser_model, makeup_model, tmp_path):
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (300, 300, 3), np.uint8)).save(tmp_path / "noise.png")
    for model, output, message in (
        (parser_model, "mask.jpg", "must end in .png"),
        (makeup_model, "mask.png", "a 'parsing' one is needed"),
        (parser_model, "mask.png", "noise.png: no face was found"),
    ):
        run_cli_in_process("parse", "noise.png", "--parser", model, "-o", output, cwd=tmp_path).refused(message)
    assert not list(tmp_path.glob("mask*"))


@pytest.mark.unit
@pytest.mark.parametrize("degrees", [-40, 0, 25])
def test_alignment_undoes_a_turn_and_a_shift(degrees):
    mask = np.pad(MASK, ((60, 200), (150, 110)))
    turned = np.asarray(Image.fromarray(mask).rotate(degrees))
    aligned = [Frame.around_face(own).cut_mask(own, 128) for own in (MASK, turned)]
    assert overlap(*aligned, "left_eye", "nose", "lower_lip") > 0.9


@pytest.mark.unit
def test_cutting_a_photo_and_its_mask_agree():
    frame = Frame(np.array([120.0, 140.0]), np.array([170.0, 60.0]))
    hair = np.dstack([(FACE.regions["hair"] == MASK) * np.uint8(255)] * 3)
    assert ((frame.cut(hair, 96)[..., 0] > 127) == (frame.cut_mask(MASK, 96) == FACE.regions["hair"])).mean() > 0.985
