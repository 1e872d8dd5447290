"""`dvc repro` from raw files to scores, with real Ray."""

import csv
import json
import os
import re
import shutil
import signal
import sys
from contextlib import suppress

import psutil
import pytest
import torch
from safetensors.torch import load_file

import dranmodel
from stages.cluster.processes import alive, await_end
from stages.shards.read import ShardSet
from tests.support import Workspace, contents, draw_mt_folder


def checkpoints(workspace, pattern="*"):
    return sorted(workspace.root.glob(f"checkpoints/makeup/*/step-{pattern}.safetensors"))


def name_of(process):
    with suppress(psutil.NoSuchProcess):
        return " ".join(process.cmdline())
    return ""


def test_it_gives_a_model_scores_and_pictures_all_marked_as_demo(reproduced):
    workspace, outcome = reproduced
    shards, card = ShardSet(workspace.root / "data/shards/mt"), dranmodel.load(workspace.root / "models/makeup").card
    metrics = json.loads((workspace.root / "metrics/makeup.json").read_text())
    assert (card.demo, card.data_version, card.run["steps"]) == (True, shards.header.version, 6)
    assert metrics["demo"] is True
    assert metrics["pairs"] == len(shards.select("test", "makeup")) * len(shards.select("test", "non-makeup"))
    assert f"{metrics['pfdm']['lips']['source']:.4f}" in outcome.output
    assert "6/6" in outcome.output
    assert {str(path) for path in contents(workspace.root / "reports/makeup")} == {
        "evaluation/gates.png",
        "evaluation/grid.png",
        "evaluation/looks.png",
        "evaluation/scores.csv",
        "training/losses.csv",
        "training/losses.png",
        "training/validation.csv",
        "training/validation.png",
        "training/samples/step-00000004.jpg",
        "training/samples/step-00000006.jpg",
    }


def test_it_leaves_no_process_behind(reproduced):
    _, outcome = reproduced
    assert len(outcome.running) > 10
    assert not any(outcome.running)
    assert "Warning" not in outcome.output


def test_dvc_shows_the_metrics_and_plots(workspace):
    assert "pfdm.lips.source" in workspace.run("dvc", "metrics", "show").succeeded().output
    plots = json.loads(workspace.run("dvc", "plots", "show", "--json").succeeded().output)
    assert not plots.get("errors")
    assert {"reports/makeup/evaluation/grid.png", "reports/makeup/training/losses.csv"} <= set(plots["data"])


def test_a_second_repro_runs_nothing_despite_bytecode(workspace):
    workspace.run(sys.executable, "-m", "compileall", "-q", "dranmodel", "stages").succeeded()
    assert json.loads(workspace.run("dvc", "status", "--json").output) == {}
    output = workspace.run("dvc", "repro").succeeded().output
    assert "Running stage" not in output
    assert "up to date" in output


def test_git_would_take_no_picture_shard_or_weights(workspace):
    untracked = workspace.run("git", "ls-files", "--others", "--exclude-standard").output.splitlines()
    assert "metrics/makeup.json" in untracked
    assert [name for name in untracked if name.endswith((".png", ".jpg", ".tar", ".safetensors", ".parquet"))] == []


@pytest.mark.slow
def test_an_interrupted_stage_fails_cleans_up_and_continues_to_the_unbroken_result(workspace, tmp_path):
    workspace.set({"runs.makeup.steps": 100, "runs.makeup.checkpoint_every": 20})
    unbroken, pressed = workspace.copy(tmp_path / "unbroken"), []
    shutil.rmtree(unbroken.root / "checkpoints")

    def press_ctrl_c(process):
        if not pressed and checkpoints(workspace, "*0"):
            pressed.append(os.killpg(process.pid, signal.SIGINT))

    interrupted = workspace.run("dvc", "repro", "train@makeup", meanwhile=press_ctrl_c)
    interrupted.refused("Continuing from step 6.", "interrupted")
    assert not (workspace.root / "models/makeup").exists()
    assert [process for process in interrupted.processes if alive(process)] == []

    step = int(checkpoints(workspace)[-1].stem.removeprefix("step-"))
    assert f"Continuing from step {step}." in workspace.run("dvc", "repro", "train@makeup").succeeded().output
    tars = list(unbroken.root.glob("data/shards/mt/test-*.tar"))
    assert [tar.unlink() for tar in tars]  # Training, and choosing the best weights, never open the test split.
    unbroken.run(sys.executable, "-m", "stages.train", "makeup", DRAN_CLUSTER_ADDRESS="none").succeeded()  # No Ray
    assert contents(workspace.root / "models") == contents(unbroken.root / "models")


@pytest.mark.slow
def test_a_killed_worker_is_replaced_and_a_killed_stage_takes_its_workers_with_it(workspace):
    workspace.set({"runs.makeup.steps": 10_000, "runs.makeup.checkpoint_every": 10})
    killed = []

    def kill_a_worker_then_the_stage(stage):
        if not killed and checkpoints(workspace, "*0"):
            killed.extend(own.kill() for own in stage.children(recursive=True) if "RayTrainWork" in name_of(own))
        if workspace.log.read_text().count("Continuing from step") == 2:
            stage.kill()

    outcome = workspace.run(sys.executable, "-m", "stages.train", "makeup", meanwhile=kill_a_worker_then_the_stage)
    assert re.search(r"Starting again \(1 of 3\).*Continuing from step \d+0\.", outcome.output, re.DOTALL)
    assert outcome.status == -signal.SIGKILL
    # Ray's idle agents take a minute to go, trying to report their parent's death.
    agents = {process for process in outcome.processes if alive(process) and "Agent" in process.name()}
    for agent in agents:
        agent.kill()
    await_end(outcome.processes, seconds=30)
    assert [process for process in outcome.processes if alive(process)] == []


def test_other_settings_start_afresh_unless_a_checkpoint_is_chosen(workspace):
    def resume(*arguments):
        return workspace.run("python", "-m", "stages.resume", "makeup", *arguments, DRAN_CLUSTER_ADDRESS="none")

    chosen = checkpoints(workspace, "*4")[0].relative_to(workspace.root)
    workspace.set({"runs.makeup.network.width": 6})
    resume().refused("name the checkpoint", str(chosen))
    resume(chosen).refused("does not fit", "generator")

    changes = {"learning_rate": 1e-12, "losses": {"removal": 1, "real": 0}, "network.width": 4}
    workspace.set({f"runs.makeup.{key}": value for key, value in changes.items()})
    with (workspace.root / "dranmodel/layers/pyramid.py").open("a") as file:
        file.write("# edited\n")
    assert "Continuing from step 4." in resume(chosen).succeeded().output
    (last,) = (path for path in checkpoints(workspace, "*6") if path.parent.name != chosen.parent.name)
    before, after = load_file(workspace.root / chosen), load_file(last)
    for name in (name for name in before if name.startswith("networks.generator.")):
        torch.testing.assert_close(after[name], before[name], atol=1e-9, rtol=0)  # So the new rate applied
    rows = list(csv.DictReader((workspace.root / "reports/makeup/training/losses.csv").read_text().splitlines()))
    assert [row["generator/removal"] == "nan" for row in rows] == [True] * 4 + [False] * 2
    facts = json.loads((workspace.root / "metrics/validation/makeup.json").read_text())["validation"]
    assert (facts["continued_from"], facts["step"]) == (str(chosen), 6)
    assert "train@makeup" not in json.loads(workspace.run("dvc", "status", "--json").output)


def test_a_change_that_leaves_the_experiment_alone_does_not_retrain(workspace):
    before = (workspace.root / "models/makeup/model.safetensors").read_bytes()
    workspace.set({"runs.makeup.evaluation": {"sources": 1, "references": 2}})
    assert "Checkpoints, curves" not in workspace.run("dvc", "repro").succeeded().output
    assert (workspace.root / "models/makeup/model.safetensors").read_bytes() == before
    assert json.loads((workspace.root / "metrics/makeup.json").read_text())["pairs"] == 2


def test_mts_bare_faces_are_scored_with_mcs_references_that_training_did_not_see(workspace):
    for kind, name in (("images", "mc"), ("segs", "mc/masks")):
        shutil.copytree(workspace.root / "data/demo/mt" / kind / "makeup", workspace.root / name)
    mc = {"layout": "mc", "path": "mc", "labels": "mt", "test_list": "splits/default.txt", "size": 48}
    workspace.set({"datasets.mc": mc, "runs.makeup.eval_dataset": "mc"})
    workspace.run("dvc", "repro").succeeded()
    mt = ShardSet(workspace.root / "data/shards/mt")
    bare, unseen = (len(mt.select("test", domain)) for domain in ("non-makeup", "makeup"))
    assert len(ShardSet(workspace.root / "data/shards/mc").select("test", None)) == 18 > unseen
    assert json.loads((workspace.root / "metrics/makeup.json").read_text())["pairs"] == unseen * bare


def test_an_empty_domain_is_refused_at_training_with_the_counts(workspace, tmp_path):
    (workspace.root / "test.txt").write_text("drawn-00000\ndrawn-00001\ndrawn-00002\n")
    raw = draw_mt_folder(tmp_path / "outside the repository", range(5))
    workspace.set({"datasets.mt.path": str(raw), "datasets.mt.test_list": "test.txt"})
    workspace.run("dvc", "repro", "evaluate@makeup").refused(
        "no non-makeup photo in train", "0 non-makeup", "test: 1 makeup, 2 non-makeup", "train@makeup"
    )
    assert not ShardSet(workspace.root / "data/shards/mt").header.demo


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"cluster.workers": 4096, "runs.makeup.batch_size": 4096}, ["asks for 4096", "this machine has"]),
        pytest.param(
            {"runs.makeup.batch_size": 3, "cluster.workers": 2},
            ["batch_size is 3", "cluster.workers = 2"],
            marks=pytest.mark.slow,
        ),
        ({"runs.makeup.accumulation": 2, "cluster.workers": 2}, ["batch_size is 2", "accumulation = 2", "of 4"]),
    ],
)
def test_faults_found_in_training_come_back_as_one_message(workspace, changes, words):
    workspace.set(changes)
    workspace.run("dvc", "repro", "train@makeup").refused(*words)


def test_without_the_pretrained_weights_the_stage_fails(tmp_path):
    workspace = Workspace.fresh(tmp_path / "fresh")
    outcome = workspace.run("dvc", "repro", "pretrained", HF_HUB_CACHE=str(tmp_path / "empty"))
    outcome.refused("cannot download timm/vgg16.tv_in1k", "HF_ENDPOINT")
    assert not (workspace.root / "pretrained").exists()
