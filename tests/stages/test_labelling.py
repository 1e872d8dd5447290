"""Masks made by a parser, and the data card, through `dvc repro`."""

import json
import shutil
import warnings

import numpy as np
import pytest
import torch
from huggingface_hub.constants import HF_HUB_CACHE
from PIL import Image

import dranmodel
from dranmodel.backbones.catalogue import CATALOGUE
from dranmodel.regions.schemes import FACE, SCHEMES
from stages.shards.read import ShardSet
from tests.support import Workspace, contents, run_cli_in_process


@pytest.fixture(scope="module")
def labelled(tmp_path_factory, drawn, parser_model):
    workspace = Workspace.fresh(tmp_path_factory.mktemp("labelled") / "workspace")
    workspace.keep(["rafd"], [])
    shutil.copytree(drawn("rafd", 16), workspace.root / "raw")
    shutil.copytree(parser_model, workspace.root / "ready")
    workspace.set({"demo": {}, "runs": {}, "parsers": {"parser": {"path": "ready"}}, "datasets.rafd.path": "raw"})
    workspace.run("dvc", "repro", "shard@rafd").succeeded()
    return workspace


@pytest.fixture
def workspace(labelled, tmp_path):
    return labelled.copy(tmp_path / "workspace")


def rows(workspace):
    return {row.source: row for row in ShardSet(workspace.root / "data/shards/rafd").rows}


def card(workspace):
    return json.loads((workspace.root / "metrics/datasets/rafd.json").read_text())


def test_faces_are_aligned_and_the_manifest_and_card_name_the_model(labelled):
    shards = ShardSet(labelled.root / "data/shards/rafd")
    version = json.loads((labelled.root / "labels/parser.json").read_text())["version"]
    assert card(labelled)["labelled_by"] == {f"model parser@{version}": 16}
    assert sum(split["happy"] for split in card(labelled)["splits"].values()) == 2
    assert card(labelled)["coverage"]["nose"]["photos"] == 1
    for _, mask in shards.select(shards.rows[0].split, None):
        eyes = np.argwhere(np.isin(mask, FACE.ids("left_eye", "right_eye"))).mean(0) / len(mask)
        assert eyes == pytest.approx([0.47, 0.5], abs=0.05)


def test_one_core_gives_the_same_bytes(labelled, workspace):
    shutil.rmtree(workspace.root / "data/shards")
    workspace.run("taskset", "-c", "0", "python", "-m", "stages.shard", "rafd").succeeded()
    assert contents(workspace.root / "data/shards/rafd") == contents(labelled.root / "data/shards/rafd")


def test_a_corrected_mask_overrides_the_parsers(workspace, parser_model):
    before = rows(workspace)
    source = min(before)
    mask = dranmodel.load(parser_model).parse(workspace.root / "raw" / source)
    mask[mask == FACE.regions["hair"]] = FACE.regions["hat"]
    (workspace.root / "raw/masks").mkdir()
    Image.fromarray(mask).save(workspace.root / "raw/masks/misnamed.png")
    workspace.run("dvc", "repro", "shard@rafd").refused("misnamed.png", "match no photo")
    (workspace.root / "raw/masks/misnamed.png").rename((workspace.root / "raw/masks" / source).with_suffix(".png"))
    workspace.run("dvc", "repro", "shard@rafd").succeeded()
    after = rows(workspace)
    assert [name for name in after if after[name].content != before[name].content] == [source]
    assert (after[source].labelled_by, after[source].areas[FACE.regions["hair"]]) == ("correction", 0)


def test_the_card_counts_skipped_photos_and_duplicates_across_splits(workspace):
    raw, name = workspace.root / "raw", "Rafd090_{}_Drawn_male_sad_frontal.jpg"
    Image.new("RGB", (200, 300), "grey").save(raw / name.format(98))
    workspace.run("dvc", "repro", "shard@rafd").refused(f"{name.format(98)}: no face was found", "skip_faulty")
    shutil.copy(raw / min(rows(workspace)), raw / name.format(99))
    (workspace.root / "test.txt").write_text(name.format(99))
    workspace.set({"datasets.rafd.skip_faulty": True, "datasets.rafd.test_list": "test.txt"})
    workspace.run("dvc", "repro", "shard@rafd").succeeded()
    assert [card(workspace)[key] for key in ("photos", "skipped", "duplicates_across_splits")] == [17, 1, 2]
    assert f"duplicate: {name.format(99)} (test)" in (workspace.root / "reports/datasets/rafd/notes.txt").read_text()
    shards = ShardSet(workspace.root / "data/shards/rafd")
    used = {row.source for split in ("train", "validation", "test") for row in shards.select(split, None).rows}
    assert rows(workspace).keys() - used == {min(rows(workspace))}  # Its twin is a test photo.


class InBisenetIds(torch.nn.Module):
    """A stand-in for someone else's parser: it takes pictures on 0-1, and has another numbering."""

    def __init__(self, network):
        super().__init__()
        self.network = network

    def forward(self, pictures):
        names = sorted(FACE.regions, key=SCHEMES["bisenet"].regions.get)
        return self.network(2 * pictures - 1)[:, FACE.ids(*names)]


@pytest.fixture(scope="module")
def onnx_parser(parser_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("onnx") / "model.onnx"
    with warnings.catch_warnings(action="ignore"):
        network = InBisenetIds(dranmodel.load(parser_model).scorer.network.float())
        torch.onnx.export(network, (torch.zeros(1, 3, 96, 96),), path, dynamo=False)
    return path


def test_an_onnx_parser_from_the_hubs_cache_gives_the_same_regions(workspace, onnx_parser, tmp_path, pretrained):

    snapshot = tmp_path / "hub/models--team--parser/snapshots" / ("a" * 40) / "onnx"
    snapshot.mkdir(parents=True)
    shutil.copy(onnx_parser, snapshot)
    for weights in CATALOGUE:
        name = f"models--{weights.source.replace('/', '--')}"
        (tmp_path / "hub" / name).symlink_to(f"{HF_HUB_CACHE}/{name}")
    before, hub = rows(workspace), {"repository": "team/parser", "revision": "a" * 40}
    wants = {"mean": [0, 0, 0], "deviation": [1, 1, 1]}
    workspace.set({"parsers.parser": {"path": "pretrained", "hub": hub, "labels": "bisenet", "input": wants}})
    workspace.run("dvc", "repro", "shard@rafd", HF_HUB_CACHE=str(tmp_path / "hub")).succeeded()
    for name, row in rows(workspace).items():
        assert row.labelled_by != before[name].labelled_by
        assert row.areas == pytest.approx(before[name].areas, abs=30, rel=0.1)


def test_an_onnx_parser_needs_its_own_scheme(onnx_parser, labelled, tmp_path):
    command = ("parse", labelled.root / "raw" / min(rows(labelled)), "-o", "mask.png", "--parser", onnx_parser)
    run_cli_in_process(*command, cwd=tmp_path).refused("declare its label scheme")
    run_cli_in_process(*command, "--parser-labels", "mt", cwd=tmp_path).refused("scores 19 ids", "'mt' scheme has 15")
