"""A cluster of several nodes on this machine, as private as a run's own Ray. It stands until it is stopped."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from dranmodel.errors import DranError
from dranmodel.files import replacing
from stages import paths
from stages.cluster.processes import await_end, free_port

_STATE, _LOG = paths.CLUSTER / "state.json", paths.CLUSTER / "log.txt"
_START_SECONDS = 180


def _standing() -> tuple[psutil.Process, dict[str, str]] | None:
    with suppress(FileNotFoundError, psutil.NoSuchProcess):
        state = json.loads(_STATE.read_bytes())
        # The number may since have gone to another process.
        if (keeper := psutil.Process(state["pid"])).cmdline()[1:3] == ["-m", __spec__.name]:
            return keeper, state["variables"]
    return None


def variables() -> dict[str, str] | None:
    """The environment that sends stages to it, if it is up."""
    return (standing := _standing()) and standing[1]


def start(nodes: int) -> dict[str, str]:
    (paths.CLUSTER / "storage").mkdir(parents=True, exist_ok=True)
    paths.CLUSTER.chmod(0o700)  # It holds the token.
    _STATE.unlink(missing_ok=True)
    with _LOG.open("w") as log:
        command = [sys.executable, "-m", __spec__.name, str(nodes)]
        keeper = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True)
    deadline, found = time.monotonic() + _START_SECONDS, None
    try:
        while not (found := variables()):
            if keeper.poll() is not None or time.monotonic() > deadline:
                raise DranError(f"the local cluster did not start; {_LOG} says why")
            time.sleep(0.2)
        return found
    finally:
        if not found:
            keeper.terminate()


def stop() -> None:
    """`ray stop` would end every Ray on the machine."""
    if standing := _standing():
        standing[0].terminate()
        await_end([standing[0]], seconds=60)
    _STATE.unlink(missing_ok=True)


def _keep(nodes: int) -> None:
    from stages.cluster.local import OBJECT_STORE_BYTES, private_home  # isort: skip
    from ray._private.resource_and_label_spec import ResourceAndLabelSpec
    from ray.cluster_utils import Cluster

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder, port = paths.CLUSTER.resolve(), free_port()
    with suppress(KeyboardInterrupt), private_home() as home:
        # Jobs start with plain `python`.
        search = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        os.environ.update(DRAN_CACHE=str(folder / "cache"), PATH=search)
        machine, cluster = ResourceAndLabelSpec().resolve(is_head=False), Cluster()
        head: dict[str, Any] = {"include_dashboard": True, "no_monitor": True}
        # The agent picks its own port. If a given one is taken by then, it lives on and takes no jobs.
        head |= {"dashboard_host": "127.0.0.1", "dashboard_port": port, "dashboard_agent_listen_port": 0}
        for number in range(nodes):
            cluster.add_node(
                num_cpus=max(1, int(machine.num_cpus or 1) // nodes),
                num_gpus=0 if number else machine.num_gpus,  # Each node would number its own from 0.
                # Nodes that share a folder delete each other's copy of a job's code. Ray looks for the head in `ray`.
                temp_dir=str(home / f"ray{number or ''}"),
                object_store_memory=OBJECT_STORE_BYTES,
                **({} if number else head),
            )
            # Ray's own handler would end the raylets first, and their workers could then not be found.
            signal.signal(signal.SIGTERM, signal.default_int_handler)
        found = {"DRAN_CLUSTER_ADDRESS": f"http://127.0.0.1:{port}", "DRAN_CLUSTER_STORAGE": str(folder / "storage")}
        found |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": os.environ["RAY_AUTH_TOKEN"]}
        with replacing(_STATE) as draft:
            draft.write_text(json.dumps({"pid": os.getpid(), "variables": found}), encoding="utf-8")
        while True:
            signal.pause()


if __name__ == "__main__":
    _keep(int(sys.argv[1]))
