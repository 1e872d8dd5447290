"""Retraining, against a real Prefect server. The tests build on one another."""

import json
import os
import signal
import subprocess

import pytest

from stages.cluster.processes import alive, await_end
from tests.network import until
from tests.support import BIN, contents, draw_mt_folder

API, HOOK = "http://127.0.0.1:4200/api", 4300
RECEIVER = f"""
from http.server import *
class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        print(self.rfile.read(int(self.headers["Content-Length"])).decode(), flush=True)
        self.send_response(200)
        self.end_headers()
HTTPServer(("127.0.0.1", {HOOK}), Hook).serve_forever()
"""
ASK = """
import httpx, json, os, sys
login = tuple(os.environ["PREFECT_API_AUTH_STRING"].split(":"))
print(httpx.post(os.environ["PREFECT_API_URL"] + sys.argv[1], json=json.loads(sys.argv[2]), auth=login).text)
"""


def ask(team, path, body=None, **variables):
    command = [*team.network.inside, BIN / "python", "-c", ASK, path, json.dumps(body or {})]
    return json.loads(subprocess.run(command, env=os.environ | team.variables | variables, capture_output=True).stdout)


def share(team, changes):
    """A teammate's commit."""
    team.shell("git pull --quiet --tags").succeeded()
    team.set(changes)
    team.shell("git commit --quiet -m change params.yaml; git push --quiet").succeeded()


def stages_of(team):
    registry = team.published()
    return [str(registry.find(f"makeup#{stage}")).removeprefix("makeup@") for stage in ("production", "candidate")]


def retrain(team, *arguments, **options):
    return team.run("python", "-m", "pipelines", "retrain", *arguments, **options)


@pytest.fixture(scope="module")
def team(new_team, network):
    own = new_team("flows", {"runs.makeup.steps": 2, "runs.makeup.learning_rate": 1e-9})
    own.follow("Register and push")
    share(own, {"runs.makeup.steps": 100, "runs.makeup.learning_rate": 0.003})
    draw_mt_folder(own.root / "data/raw/mt", range(30, 45))
    with (own.root / "dranmodel/layers/gate.py").open("a") as file:
        file.write("raise SystemExit('half-done work')\n")
    own.before = contents(own.root / "models"), own.run("git", "diff", "HEAD").output

    own.variables["DRAN_WEBHOOK_URL"] = f"http://127.0.0.1:{HOOK}/secret"
    network.start("hook", [*network.inside, "python", "-c", RECEIVER])
    script = f'cd "$0"; exec {own.commands("On a schedule", "retraining")[0]}'
    variables = own.environment() | own.variables | {"CRON": "* * * * *", "PREFECT_RUNNER_POLL_FREQUENCY": "2"}
    (network.folder / "runner_storage").touch()  # As unusable as another user's
    variables["TMPDIR"] = str(network.folder)
    own.serving = network.start("serve", [*network.inside, "sh", "-c", script, own.root], **variables)
    until(lambda: "being served" in (network.folder / "serve.log").read_text())
    own.variables |= {"PREFECT_API_URL": API, "PREFECT_API_AUTH_STRING": (own.root / "build/prefect/login").read_text()}
    own.variables["PREFECT_HOME"] = str(network.folder / "home")
    yield own
    own.serving.terminate()
    own.serving.wait(60)


def test_the_schedule_fires_and_promotes_a_better_model_without_touching_the_workspace(team):
    log = team.network.folder / "serve.log"
    until(lambda: "Running stage" in log.read_text(), 240)
    (deployment,) = ask(team, "/deployments/filter")
    assert deployment["schedules"][0]["schedule"]["timezone"] == "Europe/Berlin"
    ask(team, f"/deployments/{deployment['id']}/pause_deployment")
    retrain(team).refused("Another run is still at work")
    until(lambda: "New versions of" in log.read_text() or "Failed(" in log.read_text(), 400)
    assert "New versions of: makeup" in log.read_text(), log.read_text()

    assert stages_of(team) == ["v1.1.0", "v1.1.0"]
    assert team.published().find("mt-shards").card["photos"] == 45
    assert (contents(team.root / "models"), team.run("git", "diff", "HEAD").output) == team.before
    ran = {line.split("'")[-2] for line in log.read_text().splitlines() if "Running stage" in line}
    assert ran == {"check", "shard@mt", "judge@makeup", "train@makeup", "evaluate@makeup"}
    tasks = {own["name"].split("-")[0] for own in ask(team, "/task_runs/filter")}
    assert {"pull", "shard mt", "train makeup", "compare makeup", "register", "promote makeup", "push"} <= tasks
    artifacts = {own["key"]: own for own in ask(team, "/artifacts/filter")}
    assert artifacts["makeup-pictures"]["data"].startswith("data:image/png;base64,")
    assert json.loads(artifacts["makeup-comparison"]["data"])[0]["low"] > 0
    assert "Unauthorized" in str(ask(team, "/deployments/filter", PREFECT_API_AUTH_STRING="some:one"))
    team.shell("git checkout dranmodel").succeeded()


def test_when_nothing_has_changed_nothing_is_done(team):
    before = team.run("git", "ls-remote").output
    output = retrain(team, "--cluster", "local", "--from-production").succeeded().output
    assert "Nothing has changed." in output
    assert (team.root / "build/flows/clone/build/infra").samefile(team.root / "build/infra")  # The same clusters
    assert ("Running stage" in output, "It is up" in output, team.run("git", "ls-remote").output) == (
        False,
        False,
        before,
    )


@pytest.mark.slow
def test_neither_a_kill_nor_a_lost_remote_publishes_anything_and_noise_is_not_promoted(team):
    share(team, {"runs.makeup.steps": 1, "runs.makeup.learning_rate": 1e-7})
    before, cut = team.run("git", "ls-remote").output, []

    def kill_after_registering(process):
        if "v1.2.0 is candidate" in team.log.read_text():
            process.kill()

    def cut_off_while_pushing(process):
        if not cut and "stays a candidate" in team.log.read_text():
            cut.append(team.network.cut_off_hub())
        if len(cut) == 1 and "Retry 1/3" in team.log.read_text():
            assert subprocess.check_output(["git", "ls-remote"], cwd=team.root, text=True) in before
            cut.append(team.network.cut_off_hub(False))

    killed = retrain(team, "--from-production", meanwhile=kill_after_registering)
    await_end(killed.processes, seconds=60)
    assert (killed.status, team.run("git", "ls-remote").output) == (-signal.SIGKILL, before)
    output = retrain(team, "--from-production", meanwhile=cut_off_while_pushing).succeeded().output
    assert len(cut) == 2
    assert "Checkpoints, curves" not in output  # It did not train again.
    assert "makeup@v1.2.0 stays a candidate: look_error.total is not better beyond noise" in output
    assert stages_of(team) == ["v1.1.0", "v1.2.0"]
    assert team.published().find("makeup").card["parent"]["model"] == "makeup@v1.1.0"
    team.shell('python -m pipelines fetch makeup build/candidate --from "$REPOSITORY"').succeeded()


@pytest.mark.slow
def test_a_worse_model_is_not_promoted_and_rollback_restores_the_first(team):
    share(team, {"runs.makeup.start_from": None})
    assert "stays a candidate: look_error.total is worse" in retrain(team).succeeded().output
    assert stages_of(team) == ["v1.1.0", "v1.3.0"]
    team.shell("git pull --quiet --tags; python -m pipelines rollback makeup; python -m pipelines push").succeeded()
    assert stages_of(team)[0] == "v1.0.0"


def test_a_failure_reaches_the_webhook(team):
    team.run("python", "-m", "pipelines", "prepare", "tm").refused("lists no 'tm'")
    assert (
        "prepare flow has failed" in json.loads((team.network.folder / "hook.log").read_text().splitlines()[0])["text"]
    )


def test_a_mistyped_cluster_leaves_nothing_behind(team):
    team.run("python", "-m", "pipelines", "train", "--cluster", "awz").refused("awz", "on-premises")
    assert not (team.root / "build/flows/cluster").exists()


@pytest.mark.slow
def test_cancelling_stops_dvc_and_the_cluster_and_keeps_the_checkpoint(team):
    team.set({"runs.makeup.steps": 100_000, "runs.makeup.checkpoint_every": 10, "cluster.device": "cpu"})
    cancelled = []

    def cancel(process):  # As Prefect's runner does
        if not cancelled and "step 10: validation" in team.log.read_text():
            cancelled.append(process.terminate())

    outcome = team.run("python", "-m", "pipelines", "train", "--cluster", "local", meanwhile=cancel)
    assert cancelled, outcome.output
    assert outcome.status != 0
    assert not [process.cmdline() for process in outcome.processes if alive(process)]
    assert list(team.root.glob("build/cluster/storage/checkpoints/makeup/*/step-*0.safetensors"))


def test_the_work_pools_deployment_is_accepted(team):
    commands = team.commands("On a schedule", "retraining")[1]
    team.shell(commands.replace("--pool dran", "--pool dran --run-once")).succeeded()
    (weekly,) = (own for own in ask(team, "/deployments/filter") if own["name"] == "weekly")
    assert (weekly["work_pool_name"], weekly["concurrency_options"]["collision_strategy"]) == ("dran", "CANCEL_NEW")
