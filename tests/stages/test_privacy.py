"""Trace every socket call of a whole run, inside a network namespace from which nothing can leave."""

from tests.support import ISOLATED, TRACED, foreign_calls, require


def test_a_local_run_connects_to_and_listens_on_loopback_only(workspace, tmp_path):
    require(*ISOLATED, *TRACED, "true")
    workspace.set({"cluster.workers": 2, "runs.makeup.seed": 1})
    trace = tmp_path / "trace"
    # Nothing that the tests' own environment turns off may hide what the project leaves on.
    switches = ("DVC_NO_ANALYTICS", "HF_HUB_OFFLINE", "RAY_USAGE_STATS_ENABLED", "DO_NOT_TRACK", "CI")
    plain = ["env", *(f"--unset={name}" for name in switches)]
    stages = ["check", "draw@mt", "shard@mt", "judge@makeup", "train@makeup", "evaluate@makeup", "report"]
    workspace.run(
        *ISOLATED, *TRACED, "-o", trace, *plain, "dvc", "repro", "--single-item", "--force", *stages
    ).succeeded()
    assert foreign_calls(trace) == []
