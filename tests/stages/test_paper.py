"""`python -m stages.paper`."""

from collections import Counter

import pytest

from stages.params.load import load_params
from tests.support import ROOT, Workspace


@pytest.fixture
def workspace(tmp_path):
    """With empty files under the real datasets' names and counts, since the command decodes nothing."""
    workspace = Workspace.fresh(tmp_path / "workspace")
    counts = {"non-makeup": 1115, "makeup": 2719}
    names = [
        f"MT/{top}/{d}/{d}{n}.png" for top in ("images", "segs") for d, count in counts.items() for n in range(count)
    ]
    names += [f"RaFD/Rafd090_{model:02}_Kid_male_{mood}_left.jpg" for model in range(67) for mood in ("sad", "happy")]
    names += [f"HQ/train_{kind}/{number}.png" for kind in ("img", "label") for number in range(60)]
    for name in names:
        (workspace.root / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace.root / name).touch()
    return workspace


def switch(workspace, *arguments):
    return workspace.run("python", "-m", "stages.paper", *arguments)


def test_mt_alone_gets_the_papers_run_and_keeps_the_users_settings(workspace):
    workspace.set({"cluster.device": "cpu", "datasets.mt.validation_share": 0, "datasets.mt.path": "MT"})
    before = (workspace.root / "params.yaml").read_bytes()
    switch(workspace, "--stated-losses").succeeded()
    params = load_params(workspace.root / "params.yaml")
    assert (list(params.datasets), list(params.runs), params.demo, params.cluster.device) == (
        ["mt"],
        ["makeup"],
        {},
        "cpu",
    )
    run, listed = params.runs["makeup"], (workspace.root / params.datasets["mt"].test_list).read_text().split()
    assert Counter(name.split("/")[1] for name in listed) == {"non-makeup": 100, "makeup": 250}
    assert (params.datasets["mt"].size, run.steps, run.network.width, run.losses.perceptual) == (256, 50 * 1015, 64, 10)
    assert (run.recipe, run.evaluation.weights) == ("paper", "standard")
    assert [path.read_bytes() for path in workspace.root.glob("build/params-*.yaml")] == [before]
    workspace.run("dvc", "repro", "check").succeeded()
    outcome = workspace.run("python", "-m", "stages.pretrained")
    if not (workspace.root / "pretrained/sface.onnx").exists():  # It is, if this machine's cache holds it.
        outcome.refused("opencv/face_recognition_sface", "evaluation.weights to compact")


def test_recipe_fast_points_the_default_recipe_at_the_dataset(workspace):
    switch(workspace, "mt=MT", "--recipe", "fast", "--stated-losses").refused("--stated-losses", "--recipe paper")
    switch(workspace, "mt=MT", "--recipe", "fast").succeeded()
    params = load_params(workspace.root / "params.yaml")
    run, benchmark = params.runs["makeup"], load_params(ROOT / "benchmarks/real_faces.yaml").runs["makeup"]
    assert (params.datasets["mt"].path.name, params.datasets["mt"].size, run.recipe) == ("MT", 256, "fast")
    assert (run.experiment(), run.steps) == (benchmark.experiment(), benchmark.steps)


def test_datasets_can_be_added_later_and_a_parser_is_needed(workspace):
    before = (workspace.root / "params.yaml").read_bytes()
    switch(workspace).refused("still the demo's")
    switch(workspace, "mt=absent").refused("no folder absent")
    switch(workspace, "rafd=RaFD").refused("rafd needs a parser", "celebamask_hq")
    assert (workspace.root / "params.yaml").read_bytes() == before
    switch(workspace, "mt=MT").succeeded()
    workspace.set({"runs.makeup.steps": 7})
    assert "runs.gender: left out" in switch(workspace, "rafd=RaFD", "celebamask_hq=HQ").succeeded().output
    params = load_params(workspace.root / "params.yaml")
    assert set(params.runs) == {"makeup", "faces", "expression", "parser"}
    assert (params.runs["expression"].steps, params.datasets["rafd"].size, params.runs["makeup"].steps) == (
        100_000,
        128,
        7,
    )
    assert (params.runs["expression"].network.width, params.runs["expression"].discriminator.kind) == (64, "funit")
    assert len((workspace.root / "splits/rafd-paper.txt").read_text().split()) == 7 * 2
    workspace.run("dvc", "repro", "check").succeeded()
