"""The flows' tasks. DVC does the caching and Ray the recovery, so only transfers are retried."""

import base64
import json
from collections.abc import Sequence
from typing import Any

from prefect import get_run_logger, task
from prefect.artifacts import create_image_artifact, create_table_artifact
from prefect.cache_policies import NO_CACHE

from pipelines.git import git
from pipelines.notices import notify
from pipelines.workplace import Workplace, link_raw_folders, params_in, refresh_clone, refresh_tags
from stages import paths
from stages.params.load import entry
from stages.params.schema import Promotion
from stages.versions import PRODUCTION, SHARDS, Registry

_ONCE: dict[str, Any] = {"cache_policy": NO_CACHE}
_TRANSFER: dict[str, Any] = _ONCE | {"retries": 3, "retry_delay_seconds": [5, 30, 120]}


def chosen_runs(place: Workplace, runs: Sequence[str] | None) -> list[str]:
    listed = params_in(place.folder).runs
    return [key for key in dict.fromkeys(runs or listed) if entry(listed, key)]


def built_datasets(place: Workplace, runs: Sequence[str]) -> list[str]:
    """Those that the runs use, apart from imported ones."""
    params = params_in(place.folder)
    used = {name for key in runs for name in (params.runs[key].dataset, params.runs[key].eval_dataset)}
    return [name for name in params.datasets if name in used]


def _metrics(place: Workplace, key: str) -> dict[str, Any]:
    return json.loads((place.folder / paths.METRICS / f"{key}.json").read_bytes())


def _artifact_key(*words: str) -> str:
    return "-".join(words).lower().replace("_", "-")


def _show_picture(place: Workplace, key: str, path: str) -> None:
    content = base64.b64encode((place.folder / paths.REPORTS / path).read_bytes()).decode()
    create_image_artifact(f"data:image/png;base64,{content}", key=key)


@task(**_TRANSFER)
def pull(place: Workplace, runs: Sequence[str] | None) -> None:
    refresh_clone(place.folder)
    link_raw_folders(place.folder)
    targets = [f"evaluate@{key}" for key in chosen_runs(place, runs)]
    place.run("dvc", "pull", "--force", "--allow-missing", "--with-deps", *targets)


@task(**_ONCE)
def is_stale(place: Workplace, *stages: str) -> bool:
    return place.run("dvc", "status", "--json", "--with-deps", *stages, log=False).splitlines()[-1] != "{}"


@task(task_run_name="shard {key}", **_ONCE)
def shard(place: Workplace, key: str) -> None:
    place.on_cluster("dvc", "repro", f"shard@{key}")  # Its parser may have to be trained first.
    _show_picture(place, _artifact_key(key, "masks"), f"{paths.CARDS}/{key}/contact_sheet.png")


@task(task_run_name="train {key}", **_ONCE)
def train(place: Workplace, key: str, from_production: bool = False) -> None:
    starting = from_production and Registry(place.folder).holders(key, PRODUCTION)
    if starting and is_stale.fn(place, f"train@{key}"):  # Asked first, or every promotion would call for another run.
        place.run("pipelines", "start-from", key, f"{key}#{PRODUCTION}")
    place.on_cluster("dvc", "repro", f"train@{key}")
    _show_picture(place, _artifact_key(key, "losses"), f"{key}/training/losses.png")


@task(task_run_name="evaluate {key}", **_ONCE)
def evaluate(place: Workplace, key: str) -> None:
    place.on_cluster("dvc", "repro", f"evaluate@{key}")
    metrics = _metrics(place, key)
    note = "Demo, on drawn data" if metrics["demo"] else None
    create_table_artifact(metrics["results"], key=_artifact_key(key, "scores"), description=note)
    _show_picture(place, _artifact_key(key, "pictures"), f"{key}/evaluation/grid.png")


def is_new(place: Workplace, key: str) -> bool:
    """No version has the run's weights."""
    weights = _metrics(place, key)["inputs"][0]["version"]
    return all(version.card.get("content") != weights for version in Registry(place.folder).versions(key))


@task(**_TRANSFER)
def pull_versions(place: Workplace) -> None:
    """Production may have moved during the training."""
    refresh_tags(place.folder)


@task(task_run_name="compare {key}", **_ONCE)
def compare(place: Workplace, key: str) -> str | None:
    """Why the run's model is not to be promoted. The first one needs to beat nothing."""
    if not Registry(place.folder).holders(key, PRODUCTION):
        return None
    place.on_cluster("stages.compare", key)
    found = json.loads((place.folder / paths.COMPARISONS / f"{key}.json").read_bytes())
    description = found["obstacle"] or "Better than production"
    create_table_artifact(found["scores"], key=_artifact_key(key, "comparison"), description=description)
    return found["obstacle"]


@task(**_ONCE)
def register(place: Workplace, runs: Sequence[str]) -> None:
    place.run("pipelines", "register", *(key + SHARDS for key in built_datasets(place, runs)), *runs)


@task(task_run_name="promote {key}", **_ONCE)
def promote(place: Workplace, key: str, obstacle: str | None) -> str | None:
    """Gives a request for approval, if the run's promotion waits for a person."""
    version = Registry(place.folder).find(key)
    if obstacle:
        get_run_logger().info("%s stays a candidate: %s.", version, obstacle)
    elif params_in(place.folder).promotion.get(key, Promotion()).approval:
        return f"{version} has passed, and awaits approval: python -m pipelines promote {version}"
    else:
        place.run("pipelines", "promote", str(version))
    return None


@task(**_TRANSFER)
def push(place: Workplace) -> None:
    place.run("pipelines", "push", "--commit")
    get_run_logger().info("The team's branch is at %s.", git("rev-parse", "--short", "HEAD", folder=place.folder))


@task(**_TRANSFER)
def ask(request: str) -> None:
    get_run_logger().warning("%s", request)
    notify(request)
