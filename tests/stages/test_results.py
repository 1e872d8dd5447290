"""Validation, groups, the report and ablations, through the real commands."""

import base64
import json
import re
import shutil
from html.parser import HTMLParser

import pytest
from dvc.utils.hydra import apply_overrides

import dranmodel
from stages.ablate import ablations_of
from stages.experiments import varied
from stages.page.published import comparisons
from stages.params.load import load_params
from stages.shards.read import ShardSet
from tests.support import ROOT, contents


def metrics_of(workspace):
    return json.loads((workspace.root / "metrics/makeup.json").read_text())


class Page(HTMLParser):
    def __init__(self, workspace):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed((workspace.root / "reports/index.html").read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_validation_is_shown_live_and_the_last_weights_lie_beside_the_best(reproduced):
    workspace, outcome = reproduced
    shown = re.findall(r"step (\d+): validation color_error (\S+) ", outcome.output)
    assert [step for step, _ in shown] == ["4", "6"]
    assert dranmodel.load(workspace.root / "models/makeup/last").card.step == 6
    assert dranmodel.load(workspace.root / "models/makeup").card.step == metrics_of(workspace)["step"]


def test_the_page_is_whole_offline_and_marks_what_is_not_comparable(reproduced):
    workspace, _ = reproduced
    page, result = Page(workspace), metrics_of(workspace)["results"][0]
    addresses = [own[key] for _, own in page.tags for key in ("src", "href") if key in own]
    assert all(address.startswith(("#", "data:image/png;base64,")) for address in addresses)
    pictures = {base64.b64decode(address.partition(",")[2]) for address in addresses if address[0] == "d"}
    assert pictures == {path.read_bytes() for path in workspace.root.glob("reports/makeup/*/*.png")}
    assert f"{result['low']:.4f} to {result['high']:.4f}, n={result['samples']}" in page.text
    for words in ("demo, on drawn data", "0.056", "Not comparable: drawn data; the paper does not give PFDM's formula"):
        assert words in page.text


@pytest.mark.unit
def test_a_figure_is_comparable_only_under_the_papers_protocol():
    params = load_params(ROOT / "params.yaml")
    results = [{"name": name, "group": None, "of": "model", "value": 1} for name in ("psnr", "miou", "lpips_vgg")]

    def obstacles(**facts):
        metrics = {"demo": False, "size": 256, "pictures": 2824, "results": results} | facts
        return {
            row.score: row.obstacles
            for row in comparisons(params.runs["faces"], params.datasets["celebamask_hq"], metrics)
        }

    assert obstacles()["psnr"] == []
    assert obstacles()["miou"] == ["the paper does not name its judge"]
    assert obstacles()["lpips"] == ["it needs evaluation.weights: standard"]
    assert obstacles(size=128, pictures=9)["psnr"] == ["size 128, not 256", "9 test samples, not 2,824"]


def test_groups_divide_the_score_and_a_changed_list_is_noticed(workspace):
    whole, shards = metrics_of(workspace), ShardSet(workspace.root / "data/shards/mt")
    first, *others = (row.source for row in shards.select("test", "makeup").rows)
    (workspace.root / "splits/complex.txt").write_bytes(f"\ufeff{first.upper()}\r\n\r\n".encode())
    (workspace.root / "splits/simple.txt").write_text("\n".join(others))
    groups = {name: f"splits/{name}.txt" for name in ("complex", "simple")}
    workspace.set({"runs.makeup.evaluation": {"groups": groups, "batch_size": 3}})
    workspace.run("dvc", "repro").succeeded()
    parts = metrics_of(workspace)["groups"].values()
    assert [own["pairs"] * (1 + len(others)) for own in parts] == [whole["pairs"], whole["pairs"] * len(others)]
    mean = sum(own["pairs"] * own["pfdm"]["total"]["model"] for own in parts) / whole["pairs"]
    assert mean == pytest.approx(whole["pfdm"]["total"]["model"], abs=1e-4)
    assert "Scores of the group complex" in Page(workspace).text

    (workspace.root / "splits/simple.txt").write_text(shards.select("train", None).rows[0].source)
    workspace.run("dvc", "repro").refused("splits/simple.txt names no test photo")
    workspace.set({"runs.makeup.evaluation": {"groups": {"simple": "params.yaml"}}})
    workspace.run("python", "-m", "stages.check").refused("groups.simple", "within splits/")


@pytest.mark.slow
def test_ablations_are_experiments_that_leave_the_workspace_alone(workspace):
    def ablate(*names):
        return workspace.run("python", "-m", "stages.ablate", "makeup", *names, DRAN_CLUSTER_ADDRESS="none")

    ablate("none").refused("one_level, two_levels, no_gate")
    ablate("one_level").refused("there is none", "git commit")
    workspace.commit()
    before = contents(workspace.root / "models"), (workspace.root / "params.yaml").read_bytes()
    ablate("one_level").succeeded()
    assert (contents(workspace.root / "models"), (workspace.root / "params.yaml").read_bytes()) == before

    header, total, *_ = json.loads((workspace.root / "metrics/ablations/makeup.json").read_text())["table"]
    assert (header, total[0]) == (["score", "as_listed", "one_level"], "look_error.total")
    assert total[1].startswith(f"{metrics_of(workspace)['look_error']['total']['model']:.4f}")
    assert total[1] != total[2]
    shown = workspace.run("dvc", "exp", "show", "--csv").succeeded().output
    (name,) = re.findall(r"makeup-one_level-seed0-\w+", shown)
    assert "pfdm.total.model" in shown
    assert "pfdm.total.model" in workspace.run("dvc", "metrics", "diff", name).succeeded().output
    assert "Running stage" not in ablate("one_level").succeeded().output

    ablations = workspace.root / "metrics/ablations/makeup.json"
    ablations.write_text(ablations.read_text().replace("one_level", "<script>one</script>"))
    workspace.run("dvc", "repro", "report").succeeded()
    assert total[2] in Page(workspace).text
    assert "<script>one</script>" in Page(workspace).text
    workspace.set({"runs.makeup.seed": 5})
    workspace.run("python", "-m", "stages.report").succeeded()
    assert total[2] not in Page(workspace).text


@pytest.mark.unit
def test_every_ablation_of_the_demo_changes_its_own_run_alone(tmp_path):
    listed, copy = load_params(ROOT / "params.yaml").runs, tmp_path / "params.yaml"
    for key in ("makeup", "faces", "age"):
        for changes in filter(None, ablations_of(listed[key]).values()):
            shutil.copy(ROOT / "params.yaml", copy)
            apply_overrides(copy, [f"++runs.{key}.{setting}={value}" for setting, value in changes.items()])
            assert [name for name, run in load_params(copy).runs.items() if run != listed[name]] == [key]


@pytest.mark.unit
def test_an_ablation_that_an_anchor_would_swallow_is_refused(tmp_path):
    shared = (ROOT / "params.yaml").read_text().replace("{<<: *rft_losses}", "*rft_losses")
    (tmp_path / "params.yaml").write_text(shared)
    with pytest.raises(dranmodel.DranError, match="YAML anchor"):
        varied("age", {"losses.region_matching": "0"}, tmp_path / "params.yaml")


def test_another_dataset_without_either_domain_is_refused(workspace):
    for kind, name in (("images", "own"), ("segs", "own/masks")):
        shutil.copytree(workspace.root / "data/demo/mt" / kind / "makeup", workspace.root / name)
    own = {"layout": "folder", "path": "own", "labels": "mt", "test_list": "splits/default.txt", "size": 32}
    workspace.set({"datasets.own": own, "runs.makeup.eval_dataset": "own"})
    workspace.run("python", "-m", "stages.shard", "own").succeeded()
    workspace.run("python", "-m", "stages.evaluate", "makeup").refused("dataset own has no non-makeup photo in test")
