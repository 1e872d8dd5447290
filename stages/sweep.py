"""Run a grid of a run's settings as DVC experiments, side by side on one cluster, and rank them on validation."""

import argparse
import math
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice, product
from pathlib import Path
from typing import NamedTuple

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from dranmodel.errors import DranError, exit_on_error
from dranmodel.files import digest
from stages import paths
from stages.cluster import standing
from stages.cluster.capacity import place
from stages.command import dvc
from stages.experiments import experiment_arguments, finished, metrics_at, require_commit, varied
from stages.params.load import OVERRIDE, entry, load_params
from stages.shards.manifest import NAME as MANIFEST
from stages.summary import aligned, figure

_MOST_TRIALS = 256
_LOGS = Path("build/sweeps")


class Variant(NamedTuple):
    name: str
    changes: dict[str, str]
    overrides: list[str]

    @property
    def log(self) -> Path:
        return _LOGS / f"{self.name}.log"


def grid(axes: Sequence[str]) -> list[dict[str, str]]:
    """From settings like `learning_rate=0.001,0.002`, in the syntax of `dvc exp run --set-param`."""
    values: dict[str, list[str]] = {}
    for axis in axes:
        try:
            parsed = OverridesParser.create().parse_override(axis)
            if parsed.is_delete():
                raise HydraException
            own = parsed.sweep_string_iterator() if parsed.is_sweep_override() else [parsed.get_value_element_as_str()]
            if (setting := parsed.key_or_group) in values:
                raise DranError(f"{setting} is given twice; list its values once, like {setting}=1,2")
            values[setting] = list(dict.fromkeys(islice(own, _MOST_TRIALS + 1)))
        except HydraException:
            raise DranError(f"{axis!r} is not like learning_rate=0.001,0.002") from None
    if not 0 < math.prod(map(len, values.values())) <= _MOST_TRIALS:
        raise DranError(f"a sweep has from 1 to {_MOST_TRIALS} trials, and this grid does not")
    return [dict(zip(values, row, strict=True)) for row in product(*values.values())]


@contextmanager
def _shared_cluster(jobs: int) -> Iterator[None]:
    """Points the environment at a cluster that all trials share. For `local`, one stands for the time."""
    starting = load_params().cluster.is_local and not standing.variables()
    try:
        if load_params().cluster.is_local:
            os.environ.update(standing.variables() or standing.start(nodes=1))
        from stages.cluster.connection import Connection  # Ray reads the token when it is imported.

        cluster = load_params().cluster
        nodes = Connection(cluster.address).nodes()
        if not place(cluster, nodes).on_gpu:  # Or the first trial would take every CPU.
            together = cluster.model_copy(update={"workers": cluster.workers * jobs})
            os.environ[f"{OVERRIDE}CPUS"] = str(place(together, nodes).cpus)
        yield
    finally:
        if starting:
            standing.stop()


def _start(key: str, variant: Variant) -> subprocess.Popen:
    """Returns once DVC has its copy: until then it changes the workspace, so trials must start one by one."""
    arguments = experiment_arguments(key, variant.name, variant.overrides)
    command = [sys.executable, "-u", "-m", "dvc", "--wait-for-lock", *arguments]
    with variant.log.open("w") as log:
        # In its own session, so that Ctrl-C cannot catch it with the workspace changed.
        trial = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True)
    while trial.poll() is None and b"Reproducing experiment" not in variant.log.read_bytes():
        time.sleep(0.2)
    print(f"Started {variant.name}; its log is {variant.log}.", flush=True)
    return trial


def _run(key: str, variants: Sequence[Variant], jobs: int) -> None:
    waiting, trials, stopping = list(variants), list[subprocess.Popen](), list[int]()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, frame: stopping.append(number))
    while not stopping and (waiting or any(trial.poll() is None for trial in trials)):
        if waiting and sum(trial.poll() is None for trial in trials) < jobs:
            trials.append(_start(key, waiting.pop(0)))
        time.sleep(0.2)
    for trial in trials:
        if trial.poll() is None:
            os.killpg(trial.pid, signal.SIGINT)
    for trial in trials:
        trial.wait()
    if stopping:
        raise KeyboardInterrupt


def _ranking(key: str, variants: Sequence[Variant]) -> list[list[str]]:
    path = paths.METRICS / paths.VALIDATION / f"{key}.json"
    scored = [(variant, metrics_at(variant.name, path)["validation"]) for variant in variants]
    scored.sort(key=lambda pair: pair[1].get("error", math.inf))
    header = ["experiment", *variants[0].changes, f"validation {scored[0][1].get('measure', 'error')}", "at step"]
    return [header, *([own.name, *own.changes.values(), figure(f.get("error")), str(f["step"])] for own, f in scored)]


def _failure(variant: Variant) -> str:
    log = variant.log.read_text(encoding="utf-8", errors="replace")
    settings = " ".join(f"{setting}={value}" for setting, value in variant.changes.items())
    return f"Failed: {settings}: {[*re.findall(r'error: (.*)', log), 'no message'][0]} (see {variant.log})"


def sweep(key: str, axes: Sequence[str], jobs: int) -> None:
    entry(load_params().runs, key)
    if jobs < 1:
        raise DranError(f"--jobs is {jobs}; it must be at least 1")
    plan = [(changes, *varied(key, changes)) for changes in grid(axes)]
    require_commit()
    datasets = sorted({name for *_, run in plan for name in (run.dataset, run.eval_dataset)})
    dvc("repro", "pretrained", *(f"shard@{name}" for name in datasets), f"judge@{key}")
    # A name stands for all that decides a trial, so a sweep that is run again keeps those that have finished.
    code = [path for package in ("dranmodel", "stages") for path in sorted(Path(package).rglob("*.py"))]
    version = digest([*code, *(paths.SHARDS / name / MANIFEST for name in datasets)])
    named = [
        Variant(f"{key}-{digest([version, run.model_dump_json()])[:8]}", changes, sets) for changes, sets, run in plan
    ]
    variants, done = list({variant.name: variant for variant in named}.values()), finished()
    if waiting := [variant for variant in variants if variant.name not in done]:
        _LOGS.mkdir(parents=True, exist_ok=True)
        with _shared_cluster(min(jobs, len(waiting))):
            _run(key, waiting, jobs)
        done = finished()
    for variant in (own for own in variants if own.name not in done):
        print(_failure(variant))
    if not (ranked := [variant for variant in variants if variant.name in done]):
        raise DranError("every trial failed")
    print("", *aligned(_ranking(key, ranked)), "Best first. `dvc exp apply <experiment>` takes one over.", sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m stages.sweep", description=__doc__)
    parser.add_argument("run", help="an entry of params.yaml")
    parser.add_argument("settings", nargs="+", metavar="SETTING=A,B", help="such as losses.cycle=5,10")
    parser.add_argument("--jobs", type=int, default=4, help="how many trials run at once, where there is room")
    arguments = parser.parse_args()
    with exit_on_error():
        sweep(arguments.run, arguments.settings, arguments.jobs)
