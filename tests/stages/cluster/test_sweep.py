import csv
import re

import pytest

from dranmodel.errors import DranError
from stages.cluster.processes import alive
from stages.sweep import grid
from tests.support import ISOLATED, contents, require


@pytest.mark.slow
def test_a_sweep_survives_a_failed_trial_and_ranks_the_rest_on_validation(workspace):
    def sweep(*settings):
        return workspace.run(*ISOLATED, "python", "-m", "stages.sweep", "makeup", *settings, DRAN_CLUSTER_CPUS="")

    require(*ISOLATED, "true")
    workspace.set({"cluster.device": "cpu"})
    sweep("learning_rat=1,2").refused("did you mean learning_rate")
    workspace.commit()
    before = contents(workspace.root / "models"), (workspace.root / "params.yaml").read_bytes()
    outcome = sweep("learning_rate=1e-9,1e30,0.003,0.001", "--jobs=2").succeeded()
    assert (contents(workspace.root / "models"), (workspace.root / "params.yaml").read_bytes()) == before
    assert not [process for process in outcome.processes if alive(process)]
    assert re.search(r"Failed: learning_rate=1e\+30: .*training stopped at step", outcome.output)
    assert "Starting again" not in "".join(log.read_text() for log in workspace.root.glob("build/sweeps/*"))

    ranked = re.findall(r"^  (makeup-\w+) +(\S+) +(\S+)", outcome.output, re.MULTILINE)
    shown = csv.DictReader(workspace.run("dvc", "exp", "show", "--csv").succeeded().output.splitlines())
    rows = {row["Experiment"]: row for row in shown if row["Experiment"]}
    assert sorted(float(row["runs.makeup.learning_rate"]) for row in rows.values()) == [1e-9, 0.001, 0.003]
    assert [name for name, *_ in ranked] == sorted(rows, key=lambda name: float(rows[name]["validation.error"]))
    assert len({row["pfdm.total.model"] for row in rows.values()}) == 3
    assert "Started" not in sweep("learning_rate=0.003,1e-9").succeeded().output


@pytest.mark.unit
def test_a_grid_takes_dvcs_syntax():
    assert grid(["a=1,2", "b.c=[1],[1,half]", "d=x"]) == [
        {"a": a, "b.c": levels, "d": "x"} for a in "12" for levels in ("[1]", "[1,half]")
    ]
    assert [own["seed"] for own in grid(["seed=range(0,3)"])] == ["0", "1", "2"]


@pytest.mark.unit
@pytest.mark.parametrize(
    "axes", [["seed"], ["seed=1,"], ["seed=range(0,1000000000000)"], ["a=1", "a=2"], ["~seed"], ["a=interval(0,1)"]]
)
def test_a_faulty_grid_is_refused(axes):
    with pytest.raises(DranError):
        grid(axes)
