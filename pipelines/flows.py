"""The Prefect flows. Each is run from the workspace's root."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from prefect import flow
from prefect.states import Cancelled, Completed, State

from dranmodel.errors import DranError
from pipelines import steps
from pipelines.notices import notify_of_failure
from pipelines.workplace import FLOWS, Workplace, locked, params_in
from stages.params.load import entry

_NOTIFYING: dict[str, Any] = {"on_failure": [notify_of_failure], "on_crashed": [notify_of_failure]}


def _without_traceback(record: logging.LogRecord) -> bool:
    if record.exc_info and isinstance(record.exc_info[1], DranError):  # Its message says it all.
        record.exc_info = None
    return True


for name in ("prefect.flow_runs", "prefect.task_runs"):
    logging.getLogger(name).addFilter(_without_traceback)


@contextmanager
def _workspace() -> Iterator[Workplace]:
    with locked("workspace") as lock:
        if lock is None:
            raise DranError("another flow is at work in this workspace; wait for it to end")
        (place := Workplace(Path(), lock)).take_cluster_down()
        yield place


def _build(place: Workplace, runs: list[str], from_production: bool = False) -> None:
    for key in steps.built_datasets(place, runs):
        steps.shard(place, key)
    for key in runs:
        steps.train(place, key, from_production)
        steps.evaluate(place, key)


@flow(**_NOTIFYING)
def prepare(datasets: list[str] | None = None) -> None:
    """Build the datasets' shards."""
    with _workspace() as place:
        listed = params_in(place.folder).datasets
        for key in [key for key in datasets or listed if entry(listed, key)]:
            steps.shard(place, key)


@flow(**_NOTIFYING)
def train(runs: list[str] | None = None, cluster: str | None = None) -> None:
    """Train and evaluate the runs."""
    with _workspace() as here:
        runs = steps.chosen_runs(here, runs)
        with here.with_cluster(cluster) as place:
            _build(place, runs)


@flow(**_NOTIFYING)
def retrain(runs: list[str] | None = None, cluster: str | None = None, from_production: bool = False) -> State:
    """Bring the team's branch up to date with the data, in a clone, and promote the models that are better."""
    with locked("clone") as lock:
        if lock is None:
            return Cancelled(message="Another run is still at work.")
        (clone := Workplace(FLOWS / "clone", lock)).take_cluster_down()
        steps.pull(clone, runs)
        runs = steps.chosen_runs(clone, runs)
        stale = steps.is_stale(clone, *(f"evaluate@{key}" for key in runs))
        if not stale and not any(steps.is_new(clone, key) for key in runs):
            return Completed(message="Nothing has changed.")
        with clone.with_cluster(cluster) as place:
            _build(place, runs, from_production)
            steps.pull_versions(place)
            obstacles = {key: steps.compare(place, key) for key in runs if steps.is_new(place, key)}
        steps.register(clone, runs)
        requests = [steps.promote(clone, key, obstacle) for key, obstacle in obstacles.items()]
        steps.push(clone)
        for request in filter(None, requests):
            steps.ask(request)
        return Completed(message=f"New versions of: {', '.join(obstacles) or 'no model'}.")
