"""A recipe is a set of defaults, which a run's own keys and its parent model override."""

import shutil

import pytest

import dranmodel
from dranmodel.makeup.config import MakeupRun
from stages.params.load import load_params
from tests.support import ROOT

STORED = ROOT / "tests/formats/0.2.0"
REQUIRED = {"task": "makeup", "dataset": "mt", "eval_dataset": "mt", "steps": 1}


@pytest.mark.unit
def test_params_of_release_0_2_0_stay_valid_and_their_unused_keys_are_listed():
    run = load_params(STORED / "params.yaml").runs["makeup"]
    assert (run.recipe, run.network.width, run.losses.lips, run.betas) == ("fast", 16, 4, (0.9, 0.99))
    assert {"network.eye_margin", "discriminator_width", "losses.cycle"} < set(run.list_unused_keys())
    assert run.inherit_recipe("paper").list_unused_keys() == []


@pytest.mark.unit
def test_inherited_recipe_replaces_defaults_but_no_explicit_key():
    run = MakeupRun(**REQUIRED, network={"residual_blocks": 2}).inherit_recipe("paper")
    assert (run.recipe, run.network.width, run.network.residual_blocks, run.learning_rate) == ("paper", 64, 2, 2e-4)
    assert MakeupRun(**REQUIRED, recipe="fast").inherit_recipe("paper").recipe == "fast"


def test_run_takes_its_recipe_from_the_model_that_it_starts_from(workspace):
    shutil.copytree(STORED / "makeup", workspace.root / "parent")
    stored = dranmodel.load(STORED / "makeup").card.run
    settings = {"network": stored["network"], "discriminator_width": stored["discriminator_width"]}
    settings |= {"steps": 1, "losses": {"perceptual": 0}}
    workspace.set({f"runs.makeup.{key}": value for key, value in settings.items()} | {"cluster.address": "none"})
    script = "python -m pipelines start-from makeup parent; python -m stages.train makeup"
    assert "warning" not in workspace.run("sh", "-ec", script).succeeded().output
    model = dranmodel.load(workspace.root / "models/makeup")
    assert (model.card.run["recipe"], model.card.parent.model) == ("paper", "parent/")
    assert model.regions == ["eyes", "lips", "skin"]
