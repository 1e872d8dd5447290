import json
import os
import re
import shutil
from contextlib import nullcontext
from functools import cache
from types import SimpleNamespace

import pytest
import torch
from filelock import FileLock
from hypothesis import settings

from dranmodel.backbones.catalogue import CATALOGUE
from dranmodel.parsing.config import ParsingRun
from infra.templates import FOLDER
from stages.cluster.processes import alive
from stages.draw import draw_dataset
from stages.params.schema import Demo
from stages.pretrained import fetch
from tests.support import Workspace, job_of, sharded, tiny_job, tiny_run, trained
from tests.unit_guard import enforce_unit_rules

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """One process trains the shared models while the other runs the shared pipeline, so neither waits for `once`."""
    items.sort(key=lambda item: item.path.name != "test_export.py")


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_runtest_call(item):
    with enforce_unit_rules(item.fixturenames) if item.get_closest_marker("unit") else nullcontext():
        return (yield)


pytest_runtest_setup = pytest_runtest_call  # The same rules apply to a unit test's fixtures.


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """Gives a folder that `fill` has filled, in whichever of the test processes asked first."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def folder(name, fill):
        with FileLock(base / f"{name}.lock"):
            if not (done := base / f"{name}.done").exists():
                shutil.rmtree(base / name, ignore_errors=True)
                (base / name).mkdir()
                fill(base / name)
                done.touch()
        return base / name

    return folder


@pytest.fixture(scope="session")
def pretrained(once):
    """The real weights. The first run downloads them into the hub's cache."""
    return once("pretrained", lambda folder: [fetch(weights, folder) for weights in CATALOGUE])


@pytest.fixture(scope="session")
def makeup_model(once, pretrained):
    """The folder of a small model, trained just long enough to transfer colours."""
    run = tiny_run(recipe="fast", steps=500, network={"width": 12, "atlas_width": 64})
    return once("makeup", lambda folder: trained(tiny_job(run, pretrained, folder, size=96, faces=60), 96)) / "model"


@pytest.fixture(scope="session")
def drawn(tmp_path_factory):
    """Gives a folder of demo data in a native layout. Tests that change one copy it first."""

    @cache
    def folder(layout, photos):
        target = tmp_path_factory.mktemp(layout) / layout
        draw_dataset(Demo(layout=layout, photos=photos), target)
        return target

    return folder


@pytest.fixture(scope="session")
def celebrities(drawn, tmp_path_factory):
    settings = {"layout": "celebamask_hq", "labels": "celebamask_hq", "size": 96}
    return sharded(tmp_path_factory.mktemp("shards") / "celebrities", path=drawn("celebamask_hq", 200), **settings)


@pytest.fixture(scope="session")
def parser_model(once, pretrained, celebrities):
    """The folder of a parser that is good enough for drawn faces."""
    run = ParsingRun(task="parsing", dataset="faces", eval_dataset="faces", steps=250, network={"width": 32})
    samples = celebrities.select("train", None)
    return once("parser", lambda folder: trained(job_of(run, samples, pretrained, folder), 96)) / "model"


def _reproduce(folder):
    workspace = Workspace.fresh(folder / "my project")
    workspace.keep(["mt"], ["makeup"])
    workspace.set(
        {
            "demo.mt.photos": 30,
            "datasets.mt.size": 32,
            "datasets.mt.test_share": 0.3,
            "datasets.mt.validation_share": 0.2,
            "runs.makeup.validation": {"every": 100, "pictures": 8},
            "runs.makeup.steps": 6,
            "runs.makeup.losses": {"removal": 0},
            "runs.makeup.batch_size": 2,
            "runs.makeup.checkpoint_every": 4,
            "runs.makeup.network": {"width": 4, "atlas_width": 32},
        }
    )
    outcome = workspace.run("dvc", "repro").succeeded()
    facts = {"output": outcome.output, "running": [alive(process) for process in outcome.processes]}
    (folder / "outcome.json").write_text(json.dumps(facts))


@pytest.fixture(scope="session")
def reproduced(once, pretrained):
    """A workspace after a tiny `dvc repro`, and that command's outcome. Tests that change it take `workspace`."""
    folder = once("reproduced", _reproduce)
    return Workspace(folder / "my project"), SimpleNamespace(**json.loads((folder / "outcome.json").read_text()))


@pytest.fixture
def workspace(reproduced, tmp_path):
    return reproduced[0].copy(tmp_path / "workspace")


@pytest.fixture
def filled_blanks(monkeypatch):
    """The environment has a value for every blank in infra/'s files."""
    for path in FOLDER.rglob("*.yaml"):
        for name in re.findall(r"\$\{(\w+)\}", path.read_text()):
            monkeypatch.setenv(name, f"my-{name.lower()}")
