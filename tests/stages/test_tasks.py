"""Synthesis and translation through `dvc repro`."""

import json
import shutil

import pytest

import dranmodel
from dranmodel.store.folder import read_card
from tests.support import Workspace


@pytest.fixture(scope="module")
def one_worker(tmp_path_factory, pretrained):
    workspace = Workspace.fresh(tmp_path_factory.mktemp("tasks") / "workspace")
    workspace.keep(["celebamask_hq", "cityscapes"], ["streets", "gender"])
    changes = {"demo.celebamask_hq.photos": 30, "demo.cityscapes.photos": 14, "runs.streets.losses": {}}
    changes |= {"runs.gender.losses": {}, "runs.gender.network": {"width": 4, "style": {"width": 2, "channels": 8}}}
    for run in ("streets", "gender"):
        changes |= {f"runs.{run}.steps": 1, f"runs.{run}.precision": "fp32", f"runs.{run}.judge": {"steps": 2}}
        changes |= {f"runs.{run}.validation": {"pictures": 8}}
    workspace.set(changes)
    workspace.run("dvc", "repro", DRAN_CLUSTER_ADDRESS="none").succeeded()
    return workspace


def test_each_gives_a_model_and_scores(one_worker):
    streets, gender = (dranmodel.load(one_worker.root / "models" / run) for run in ("streets", "gender"))
    assert (streets.card.height, streets.card.width, gender.card.domains) == (64, 128, ("female", "male"))
    mask = next(one_worker.root.glob("data/demo/cityscapes/gtFine/val/*/*.png"))
    assert streets.synthesize(mask, labels="cityscapes").size == (128, 64)
    scores = {run: json.loads((one_worker.root / f"metrics/{run}.json").read_text()) for run in ("streets", "gender")}
    assert scores["streets"]["pictures"] == 2
    assert scores["streets"]["psnr"]["mean_colours"] > scores["streets"]["psnr"]["model"]
    assert list(scores["gender"]["edit_change"]) == gender.regions
    for run, task in (("streets", "parsing"), ("gender", "classification")):
        assert read_card(one_worker.root / "judges" / run).task == task
        assert 0 <= scores[run]["accuracy"]["real"] <= 1
        assert {"frechet_resnet18", "kernel_resnet18", "lpips_vgg"} <= scores[run].keys()
        assert not {"fid", "kid", "lpips"} & scores[run].keys()


def test_a_judge_outlasts_its_runs_settings_and_its_checkpoints_but_not_its_own(one_worker, tmp_path):
    workspace = one_worker.copy(tmp_path / "workspace")
    shutil.rmtree(workspace.root / "checkpoints")
    workspace.set({"runs.gender.learning_rate": 0.5})
    workspace.run("python", "-m", "stages.judge", "gender").succeeded()
    assert not (workspace.root / "checkpoints").exists()
    workspace.set({"runs.gender.judge": {"steps": 3}})
    workspace.run("python", "-m", "stages.judge", "gender").succeeded()
    assert read_card(workspace.root / "judges/gender").step == 3


def test_translation_with_one_domain_is_refused(one_worker, tmp_path):
    workspace = one_worker.copy(tmp_path / "workspace")
    (workspace.root / "data/demo/celebamask_hq/CelebAMask-HQ-attribute-anno.txt").unlink()
    workspace.run("python", "-m", "stages.shard", "celebamask_hq").succeeded()
    workspace.run("python", "-m", "stages.train", "gender").refused("has only 'face'")
