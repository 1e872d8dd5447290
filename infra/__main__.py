"""Start a Ray cluster, look at it, run the pipeline on it, and stop it."""

import argparse
import os
import sys
from collections.abc import Sequence

from dranmodel.errors import DranError, exit_on_error
from infra.targets import Kubernetes, Launched, Local, Target
from infra.templates import write
from stages.cluster.capacity import total
from stages.command import run_to_end
from stages.params.load import OVERRIDE, load_params

_FILES = ("aws", "gcp", "on-premises", "kubernetes")
_GROWING = {"device": "cuda", "wait": "1800"}


def _status(target: Target) -> None:
    with target.connected() as variables:
        os.environ.update(variables)
        from stages.cluster.connection import Connection  # Ray reads the token when it is imported.

        connection = Connection(variables[f"{OVERRIDE}ADDRESS"])
        nodes = connection.nodes()
        print(f"Nodes: {len(nodes)}, with {total(nodes, 'CPU')} CPUs and {total(nodes, 'GPU')} GPUs")
        for name, job in connection.jobs().items():
            if not job.status.is_terminal():
                print(name, job.status, *(f"{key} {value}" for key, value in (job.metadata or {}).items()), sep=", ")


def _submit(target: Target, command: Sequence[str]) -> None:
    chosen = load_params().cluster.model_dump(exclude_defaults=True)
    usual = {OVERRIDE + key.upper(): value for key, value in _GROWING.items() if target.grows and key not in chosen}
    with target.connected() as variables:
        os.environ.update(usual | variables)
        status = run_to_end(command or ["dvc", "repro"])
    sys.exit(status)


def _target(name: str, nodes: int | None, spot: bool) -> Target:
    if spot and name not in ("aws", "gcp"):
        raise DranError("--spot is for aws and gcp; on Kubernetes, select a spot node pool in cluster.yaml")
    if nodes is not None and (name != "local" or not 1 <= nodes <= 16):
        raise DranError("--nodes is for the local cluster, from 1 to 16; the others' sizes are in their files")
    return Local(nodes or 2) if name == "local" else Kubernetes() if name == "kubernetes" else Launched(name, spot)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m infra", description=__doc__)
    parser.set_defaults(nodes=None, spot=False)
    actions = parser.add_subparsers(dest="action", required=True)
    summaries = {
        "up": "start the cluster",
        "exists": "print yes if anyone has started it, or else no",
        "status": "show its nodes and running jobs",
        "submit": "run a command here whose stages work there",
        "down": "stop it; the storage keeps the checkpoints",
        "render": "write its files, filled in, to build/infra/",
    }
    own = {name: actions.add_parser(name, help=summary, description=summary) for name, summary in summaries.items()}
    for name, action in own.items():
        action.add_argument("target", choices=(*_FILES, "kubernetes-job") if name == "render" else ("local", *_FILES))
    for name in ("up", "render"):
        own[name].add_argument("--spot", action="store_true", help="spot instances for the workers")
    own["up"].add_argument("--nodes", type=int, help="of the local cluster (default: 2)")
    own["submit"].add_argument("command", nargs=argparse.REMAINDER, help="by default, dvc repro")
    return parser


def main(arguments: argparse.Namespace) -> None:
    name = arguments.target
    target = _target(name.removesuffix("-job"), arguments.nodes, arguments.spot)
    if arguments.action == "up":
        target.up()
        print(f"It is up. Use it with `python -m infra submit {name}`, and end it with `python -m infra down {name}`.")
    elif arguments.action == "exists":
        print("yes" if target.exists() else "no")
    elif arguments.action == "status":
        _status(target)
    elif arguments.action == "submit":
        _submit(target, arguments.command)
    elif arguments.action == "down":
        target.down()
    else:
        assert isinstance(target, Launched | Kubernetes)
        print(write(name, Kubernetes().job_documents() if name.endswith("-job") else target.documents()))


if __name__ == "__main__":
    with exit_on_error():
        main(_parser().parse_args())
