"""`dvc repro` on two Ray nodes that have only a network and an S3 server in common."""

import json
import os
import re
import signal

import pytest

from dranmodel.store.folder import read_card
from tests.network import BUCKET, ENDPOINT, HEAD, OWN_HOST, OWN_NETWORK, Network
from tests.support import contents, require

CLUSTER = {"address": f"http://{HEAD}:8265", "workers": 2, "endpoint": ENDPOINT}


class Cluster(Network):
    def run(self, workspace, *command, **options):
        return workspace.run(*self.inside, *command, **self.keys | options)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, reproduced):
    require("weed", "version")
    require(*OWN_NETWORK, *OWN_HOST, "ip", "link", "add", "hub", "type", "bridge")
    with Cluster(tmp_path_factory.mktemp("network")) as cluster:
        cluster.open()
        cluster.start_s3()
        cluster.hidden = reproduced[0].root.parent.parent  # Every workspace lies in it.
        cluster.start_node(cluster.hidden)
        cluster.worker = cluster.start_node(cluster.hidden)
        yield cluster


@pytest.fixture
def remote(workspace, tmp_path):
    own = workspace.copy(tmp_path / "remote")
    own.set({"cluster": CLUSTER | {"storage": f"s3://{BUCKET}/{tmp_path.name}"}})
    return own


def validated(workspace, step):
    return f"step {step}: validation" in workspace.log.read_text()


def test_short_job_trains_on_both_nodes_and_returns_the_model(cluster, remote):
    remote.set({"runs.makeup.steps": 8})
    previous_weights = (remote.root / "models/makeup/last/model.safetensors").read_bytes()
    output = cluster.run(remote, "dvc", "repro", "train@makeup").succeeded().output
    assert output.count("Submitted job") == 1
    assert "Continuing from step 6." in output
    assert "Workers: 2, " in output  # Each node has one CPU, so each runs one worker.
    assert "Starting again" not in output
    assert read_card(remote.root / "models/makeup/last").step == 8
    assert (remote.root / "models/makeup/last/model.safetensors").read_bytes() != previous_weights
    assert any("short_job" in name and name.endswith("step-00000008.safetensors") for name in cluster.stored())


@pytest.mark.slow
def test_a_run_outlives_a_node_and_its_own_stage_and_ends_like_an_unbroken_one(cluster, remote, workspace):
    for own in (remote, workspace):
        own.set({"runs.makeup.steps": 100, "runs.makeup.checkpoint_every": 20, "cluster.workers": 2})
    remote.set({"cluster.evaluate_from": 0})

    def kill_a_node_then_the_stage(process):
        if validated(remote, 20):
            cluster.worker.kill()
        if "Waiting: cluster.workers asks for 2 CPUs, and the cluster has 1." in remote.log.read_text():
            os.killpg(process.pid, signal.SIGKILL)

    def replace_the_node(process):
        if cluster.worker.poll() is not None and "Following job" in remote.log.read_text():
            cluster.worker = cluster.start_node(cluster.hidden)

    # The first six steps were taken on one worker, here.
    cluster.run(remote, "dvc", "repro", meanwhile=kill_a_node_then_the_stage).refused("from step 6.", "Starting again")
    assert not (remote.root / "models/makeup").exists()
    output = cluster.run(remote, "dvc", "repro", meanwhile=replace_the_node).succeeded().output
    assert 20 <= int(re.search(r"Continuing from step (\d+)", output)[1]) < 100
    assert output.count("Submitted job") == 1  # The evaluation

    assert "Running in this process" in workspace.run("dvc", "repro").succeeded().output
    for name in ("models", "reports/makeup/training"):
        assert contents(remote.root / name) == contents(workspace.root / name)
    shared, alone = (
        json.loads((own.root / "metrics/makeup.json").read_text())["results"] for own in (remote, workspace)
    )
    assert len(alone) > 10
    for one, other in zip(shared, alone, strict=True):
        assert one == other | {key: pytest.approx(other[key], rel=2e-3, abs=5e-4) for key in ("value", "low", "high")}
    stored = cluster.stored()
    assert [name[-15:-12] for name in stored if name.endswith(".safetensors")] == ["080", "100"]
    assert not [name for name in stored if "/results/" in name]


@pytest.mark.slow
def test_lost_storage_and_ctrl_c_end_the_job_and_keep_its_checkpoint(cluster, remote):
    remote.set({"runs.makeup.steps": 100_000, "runs.makeup.checkpoint_every": 20, "cluster.workers": 1})
    done = []

    def cut_off(process):
        if validated(remote, 20) and not done:
            done.append(cluster.cut_off_s3())

    def press_ctrl_c(process):
        if len(done) == 1 and "Continuing from" in remote.log.read_text():
            done.append(os.killpg(process.pid, signal.SIGINT))

    try:
        outcome = cluster.run(remote, "python", "-m", "stages.train", "makeup", meanwhile=cut_off)
    finally:
        if done:
            cluster.cut_off_s3(False)
    outcome.refused("error: on node 10.77.0.", f"cluster.storage, s3://{BUCKET}/", "Earlier checkpoints are intact")
    assert "Starting again" not in outcome.output
    last = max(int(name[-20:-12]) for name in cluster.stored() if "lost_storage" in name and "safetensors" in name)
    outcome = cluster.run(remote, "dvc", "repro", "train@makeup", meanwhile=press_ctrl_c)
    outcome.refused(f"Continuing from step {last}.", "interrupted")
    job = re.search(r"Submitted job (\S+)", outcome.output)[1]
    status = cluster.run(remote, "ray", "job", "status", "--address", CLUSTER["address"], job, RAY_AUTH_MODE="token")
    assert "stopped" in status.output.lower()


@pytest.mark.slow
def test_preflight_checks_each_node_and_times_real_steps(cluster, remote):
    remote.set({"runs.makeup.steps": 100_000, "runs.makeup.checkpoint_every": 100_000})
    remote.set({"runs.makeup.validation": {"every": 100_000}})
    before = contents(remote.root / "checkpoints")
    output = cluster.run(remote, "python", "-m", "stages.preflight", "makeup").succeeded().output
    assert (
        len(set(re.findall(r"Node (\S+): Python .*torch .*\n  storage can be .*\n  pretrained weights", output))) == 2
    )
    assert 0.2 < float(re.search(r"Peak memory of a worker: (\S+) GiB on cpu", output)[1]) < 4
    hours, minutes, seconds = map(int, re.search(r"100,000 steps: (\d+):(\d+):(\d+)", output).groups())
    step = float(re.search(r"A step of 2: (\S+) s", output)[1])
    assert 3600 * hours + 60 * minutes + seconds == pytest.approx(100_000 * step, rel=0.02)
    assert contents(remote.root / "checkpoints") == before


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"DRAN_CLUSTER_WORKERS": "4"}, ["asks for 4 CPUs, and the cluster has 2"]),
        pytest.param(
            {"DRAN_CLUSTER_DEVICE": "cuda"}, ["asks for 2 GPUs, and the cluster has 0"], marks=pytest.mark.slow
        ),
        pytest.param(
            {"DRAN_CLUSTER_DEVICE": "cuda", "DRAN_CLUSTER_WAIT": "3"},
            ["Waiting", "has 0, even after waiting"],
            marks=pytest.mark.slow,
        ),
        pytest.param(
            {"RAY_AUTH_TOKEN": "", "HOME": "/nonexistent"}, ["refuses this machine's token"], marks=pytest.mark.slow
        ),
        ({"RAY_AUTH_TOKEN": "0" * 64}, ["refuses this machine's token"]),
        ({"DRAN_CLUSTER_ADDRESS": f"http://{HEAD}:1"}, [f"cannot reach the cluster at http://{HEAD}:1"]),
        ({"AWS_SECRET_ACCESS_KEY": "wrong"}, ["cannot list cluster.storage", "the keys"]),
    ],
)
def test_what_cannot_work_is_refused(cluster, remote, variables, words):
    remote.set({"runs.makeup.batch_size": 4})
    cluster.run(remote, "python", "-m", "stages.train", "makeup", **variables).refused(*words)
