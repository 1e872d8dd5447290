"""`dran export`, and the example that uses its files without torch."""

import json
import shutil
import sys

import numpy as np
import onnx
import pytest
import torch
from PIL import Image

import dranmodel
from dranmodel.api.export import check, export, random_inputs
from dranmodel.api.graphs import GRAPHS
from dranmodel.api.parsing import ParserModel
from dranmodel.store.exported import open_session
from dranmodel.store.folder import read_card
from tests.dranmodel.api.test_photos import LOOK, MASK, PHOTO, wears_lipstick
from tests.support import ROOT, documented, dran

GUIDE = documented("docs/applying.md", "ONNX")[0].splitlines()
WITHOUT_TORCH = (
    "import sys, runpy; sys.modules.update(torch=None, dranmodel=None); del sys.argv[0]; "
    "runpy.run_path(sys.argv[0], run_name='__main__')"
)


@pytest.fixture(scope="module")
def exports(makeup_model, parser_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    card = shutil.copytree(makeup_model, folder / "models/makeup") / "model.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | {"terms": ["Research only"]}))
    shutil.copytree(parser_model, folder / "models/parser")
    for line in GUIDE[:-1]:
        assert "differs from PyTorch by at most" in dran(*line.split()[1:], cwd=folder).succeeded().output
    return folder


def graph_of(folder):
    return GRAPHS[(card := read_card(folder)).task](folder, card), card


def test_the_example_goes_from_photo_to_result_without_torch(exports):
    for name, photo in {"me.jpg": PHOTO, "look.jpg": LOOK}.items():
        Image.fromarray(photo).save(exports / name, quality=100, subsampling=0)
    _, example, *arguments = GUIDE[-1].split()
    outcome = dran(*arguments, cwd=exports, program=(sys.executable, "-c", WITHOUT_TORCH, ROOT / example))
    assert "Terms of its data: Research only" in outcome.succeeded().output
    assert wears_lipstick(Image.open(exports / "out.png"), PHOTO, MASK)


def test_the_file_has_no_path_and_no_operator_whose_threads_race(exports):
    assert str(ROOT).encode() not in (exports / "makeup.onnx").read_bytes()
    assert "ScatterND" not in {node.op_type for node in onnx.load(exports / "makeup.onnx").graph.node}


def test_the_check_notices_other_weights(exports):
    graph, card = graph_of(exports / "models/makeup")
    graph.network.head.weight.add_(0.01)
    with pytest.raises(dranmodel.DranError, match=r"differs from PyTorch by .* over 0\.001"):
        check(graph, card, exports / "makeup.onnx")
    dran("export", "makeup", "-o", "makeup.onnx", cwd=exports).refused("makeup.onnx exists")


def test_an_exported_parser_is_a_parser(exports, parser_model):
    masks = [ParserModel.open(path).parse(PHOTO) for path in (exports / "parser.onnx", parser_model)]
    assert np.mean(masks[0] == masks[1]) > 0.99
    with pytest.raises(dranmodel.DranError, match="gives 'celebamask_hq' masks, not 'bisenet'"):
        ParserModel.open(exports / "parser.onnx", "bisenet")
    with pytest.raises(dranmodel.DranError, match="a 'parsing' one is needed"):
        ParserModel.open(exports / "makeup.onnx")


@pytest.mark.parametrize(("run", "mask"), [("faces", "mask"), ("expression", "source_mask")])
def test_masks_are_real_inputs_at_any_batch_size(run, mask, tmp_path):
    folder = ROOT / "tests/formats/first" / run
    assert export(folder, tmp_path / "model.onnx") < 1e-3
    (graph, card), session = graph_of(folder), open_session(tmp_path / "model.onnx", "")
    inputs = random_inputs(graph, card, 5)
    results = []
    for own in (inputs, inputs | {mask: inputs[mask].roll(1, 0)}):
        results += session.run(None, {name: tensor.numpy() for name, tensor in own.items()})
        torch.testing.assert_close(torch.from_numpy(results[-1]), graph(**own), atol=1e-3, rtol=0)
    assert np.abs(results[0] - results[1]).max() > 0.004
