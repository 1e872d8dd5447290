import json
import re

import pytest

from stages.cluster.processes import alive
from tests.support import ISOLATED, TRACED, foreign_calls, require

SESSION = """
set -e
trap 'python -m infra down local' EXIT
python -m infra up local
python -m infra up local || true
python -m infra status local
DRAN_CLUSTER_WORKERS=2 python -m infra submit local dvc repro judge@streets
python -m infra submit local sh -c 'exit 7' || echo "status $?"
"""


@pytest.mark.slow
def test_a_local_cluster_trains_a_judge_on_loopback_alone_and_goes(workspace, tmp_path):
    require(*ISOLATED, *TRACED, "true")
    streets = {"layout": "cityscapes", "labels": "cityscapes", "test_list": "splits/default.txt", "size": 32}
    run = {"task": "synthesis", "dataset": "streets", "eval_dataset": "streets", "steps": 1, "judge": {"steps": 2}}
    workspace.set({"demo.streets": {"layout": "cityscapes", "photos": 14}, "cluster.device": "cpu"})
    workspace.set({"datasets.streets": streets | {"path": "data/demo/streets"}})
    workspace.set({"runs.streets": run | {"network": {"widths": [4, 4, 4]}}})
    outcome = workspace.run(*ISOLATED, *TRACED, "-o", tmp_path / "trace", "sh", "-c", SESSION).succeeded()
    for words in ("already up", "Nodes: 2, with", "Submitted job", "Workers: 1, ", "status 7"):
        assert words in outcome.output
    assert json.loads((workspace.root / "judges/streets/model.json").read_text())["step"] == 2
    assert not re.search("[0-9a-f]{64}", outcome.output)  # The token
    assert foreign_calls(tmp_path / "trace") == []
    assert not [process for process in outcome.processes if alive(process)]
    workspace.run("python", "-m", "infra", "status", "local").refused("is not up")
