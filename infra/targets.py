"""The places where a cluster can stand."""

import base64
import os
import signal
import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

from dranmodel.errors import DranError
from infra.templates import render, write
from stages import paths
from stages.cluster import standing
from stages.cluster.processes import await_listening, free_port

Variables = dict[str, str]
_RAY = (sys.executable, "-m", "ray.scripts.scripts")
_SPOT: dict[str, dict[str, Any]] = {
    "aws": {"InstanceMarketOptions": {"MarketType": "spot"}},
    "gcp": {
        "scheduling": [
            {"onHostMaintenance": "TERMINATE", "provisioningModel": "SPOT", "instanceTerminationAction": "DELETE"}
        ]
    },
}


def _call(*command: str | Path, capture: bool = False) -> str:
    done = subprocess.run(command, stdout=subprocess.PIPE if capture else None, text=True)
    if done.returncode:
        raise DranError(f"`{' '.join(map(str, command))}` failed, as shown above")
    return done.stdout


@contextmanager
def _tunnel(command: Sequence[str | Path], port: int) -> Iterator[Variables]:
    # In its own session, so that it outlasts a Ctrl-C for as long as the stage needs to stop its job.
    tunnel = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, start_new_session=True)
    try:
        if not await_listening(tunnel, port):
            raise DranError("no tunnel to the cluster's head opens; check that the cluster is up")
        yield {"DRAN_CLUSTER_ADDRESS": f"http://127.0.0.1:{port}"}
    finally:
        with suppress(ProcessLookupError):
            os.killpg(tunnel.pid, signal.SIGTERM)
        tunnel.wait()


class Target(ABC):
    grows = False  # Its GPU nodes start when they are asked for.

    @abstractmethod
    def exists(self) -> bool:
        """Whoever started it, and even if it does not answer. Raises if that cannot be told."""

    @abstractmethod
    def up(self) -> None: ...

    @abstractmethod
    def down(self) -> None: ...

    @abstractmethod
    def connected(self) -> AbstractContextManager[Variables]:
        """The environment in which stages use it."""


class Local(Target):
    def __init__(self, nodes: int) -> None:
        self.nodes = nodes

    def exists(self) -> bool:
        return bool(standing.variables())

    def up(self) -> None:
        if self.exists():
            raise DranError("the local cluster is already up; `python -m infra down local` stops it")
        standing.start(self.nodes)

    def down(self) -> None:
        standing.stop()

    @contextmanager
    def connected(self) -> Iterator[Variables]:
        if not (variables := standing.variables()):
            raise DranError("the local cluster is not up; run `python -m infra up local`")
        yield variables


class Launched(Target):
    """By Ray's cluster launcher, which also gives the nodes this machine's token, and makes one if there is none."""

    def __init__(self, name: str, spot: bool) -> None:
        self.name, self.spot, self.grows = name, spot, name in _SPOT
        os.environ["RAY_TMPDIR"] = str(paths.INFRA.resolve())  # It notes there which on-premises machines are up.

    def documents(self) -> list[Any]:
        config = render(f"{self.name}.yaml")
        for name, kind in config["available_node_types"].items() if self.spot else ():
            if name != config["head_node_type"]:
                kind["node_config"] |= _SPOT[self.name]
        return [config]

    def _as_launched(self) -> Path:
        path = paths.INFRA / f"{self.name}.yaml"
        return path if path.exists() else write(self.name, self.documents())

    def exists(self) -> bool:
        (config,) = self.documents()
        provider, login = config["provider"], config["auth"]
        if provider["type"] == "local":  # The launcher knows only of the machines that it started from here.
            ssh = "ssh", "-oBatchMode=yes", "-oStrictHostKeyChecking=accept-new", "-i", login["ssh_private_key"]
            head = "-l", login["ssh_user"], provider.get("external_head_ip", provider["head_ip"])
            return "gcs_server" in _call(*ssh, *head, "ps -A -o comm=", capture=True).split()
        from ray.autoscaler._private.providers import _get_node_provider

        return bool(_get_node_provider(provider, config["cluster_name"]).non_terminated_nodes({}))

    def up(self) -> None:
        _call(
            *_RAY,
            "up",
            "--yes",
            "--no-restart",
            "--no-config-cache",
            "--disable-usage-stats",
            write(self.name, self.documents()),
        )

    def down(self) -> None:
        _call(*_RAY, "down", "--yes", self._as_launched())

    def connected(self) -> AbstractContextManager[Variables]:
        port = free_port()
        return _tunnel([*_RAY, "dashboard", "--port", str(port), self._as_launched()], port)


class Kubernetes(Target):
    """In kubectl's current context and namespace, with the KubeRay operator installed."""

    grows = True
    _NAME = "dran"

    def documents(self) -> list[Any]:
        return [render("kubernetes/network-policy.yaml"), render("kubernetes/cluster.yaml")]

    def job_documents(self) -> list[Any]:
        (policy, cluster), job = self.documents(), render("kubernetes/job.yaml")
        job["spec"]["rayClusterSpec"] = cluster["spec"]
        return [policy, job]

    def exists(self) -> bool:
        self.documents()  # Unfilled blanks are named now, as `up` would name them.
        return bool(_call("kubectl", "get", "--ignore-not-found", f"raycluster/{self._NAME}", capture=True))

    def up(self) -> None:
        _call("kubectl", "apply", "--filename", write("kubernetes", self.documents()))
        ready = "--for=condition=HeadPodReady", "--timeout=20m"
        _call("kubectl", "wait", *ready, f"raycluster/{self._NAME}")

    def down(self) -> None:
        # The network policy stays, since jobs rely on it too.
        _call("kubectl", "delete", "--ignore-not-found", f"raycluster/{self._NAME}")

    @contextmanager
    def connected(self) -> Iterator[Variables]:
        token = _call("kubectl", "get", f"secret/{self._NAME}", "--output=jsonpath={.data.auth_token}", capture=True)
        port = free_port()
        with _tunnel(["kubectl", "port-forward", f"service/{self._NAME}-head-svc", f"{port}:8265"], port) as variables:
            yield variables | {"RAY_AUTH_TOKEN": base64.b64decode(token).decode()}
