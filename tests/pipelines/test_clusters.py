"""A flow ends only a cluster that it started. `kubectl` and `ssh` are stand-ins, which note how they were called."""

import os
import subprocess
import sys

import pytest

from tests.support import ROOT

# In a process of its own, since importing `pipelines` changes the environment
FLOW = """
import pathlib, sys
from prefect.logging import disable_run_logger
from pipelines.workplace import Workplace, locked
with locked("workspace") as lock, disable_run_logger(), Workplace(pathlib.Path(), lock).with_cluster(sys.argv[1]):
    print("work")
"""


@pytest.fixture
def flow_on(filled_blanks, tmp_path):
    variables = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "PYTHONPATH": str(ROOT)}

    def run(target, answer):
        for tool in (tmp_path / "kubectl", tmp_path / "ssh"):
            tool.write_text(f'#!/bin/sh\necho "$1" >> calls\n{answer}\n')
            tool.chmod(0o755)
        command = [sys.executable, "-c", FLOW, target]
        done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
        assert not (tmp_path / "build/flows/cluster").exists()
        return done, (tmp_path / "calls").read_text().split()

    return run


def test_an_absent_cluster_is_started_and_ended(flow_on):
    done, calls = flow_on("kubernetes", "true")
    assert (done.stdout, calls) == ("work\n", ["get", "apply", "wait", "delete"])


@pytest.mark.parametrize(("target", "answer"), [("kubernetes", "echo dran"), ("on-premises", "echo sshd gcs_server")])
def test_someone_elses_cluster_is_used_and_left_up(target, answer, flow_on):
    done, calls = flow_on(target, answer)
    assert (done.stdout, done.returncode, len(calls)) == ("work\n", 0, 1)


@pytest.mark.parametrize("target", ["kubernetes", "on-premises"])
def test_a_cluster_that_cannot_be_reached_is_not_taken_for_the_flows_own(target, flow_on):
    done, calls = flow_on(target, "echo timed out >&2; exit 1")
    assert (done.stdout, len(calls)) == ("", 1)
    assert "timed out" in done.stderr
