"""The `train` stage."""

import json
import shutil
from pathlib import Path
from typing import Any

from dranmodel.files import replacing
from dranmodel.recipes import RecipeRun, get_stored_recipe
from dranmodel.store.folder import ADVERSARIES, read_card
from dranmodel.training.checkpoints import read_checkpoint
from dranmodel.training.history import History
from dranmodel.training.learner import adversaries, averaged_weights
from dranmodel.training.loop import LOSSES, SAMPLES, VALIDATION, sample_path
from dranmodel.training.validation import Watch
from dranmodel.weights import write_tensors
from stages import paths
from stages.charts import draw_losses, draw_validation
from stages.cluster.dispatch import perform
from stages.command import run_stage
from stages.jobs import Training, require_even_split, require_fit, require_photos, save_trained
from stages.live import Live
from stages.params.load import entry
from stages.params.schema import Params
from stages.parents import obtain, parent_folder
from stages.shards.read import ShardSet

LAST = "last"  # Within the model's folder
ORIGIN = "continued-from.txt"  # Within the checkpoints' folder, if `stages.resume` filled it


def planned(params: Params, key: str) -> tuple[Training, ShardSet]:
    run = entry(params.runs, key)
    if run.start_from:
        obtain(run.start_from)
        name, parent = run.start_from.model, parent_folder(run.start_from)
        if isinstance(run, RecipeRun):
            run = run.inherit_recipe(get_stored_recipe(read_card(parent, run.task).run))
        if run.is_adversarial() and not (parent / ADVERSARIES).exists():
            print(f"{name} has no discriminators, so those start afresh.")
    if isinstance(run, RecipeRun) and (unused := run.list_unused_keys()):
        print(
            f"warning: runs.{key} has recipe {run.recipe}, which ignores {', '.join(unused)}; "
            "set `recipe`, or remove those keys."
        )
    require_even_split(key, run, params.cluster)
    require_fit(key, run)
    require_photos(key, run, shards := ShardSet(paths.SHARDS / run.dataset, run.size))
    return Training.planned(key, run, shards, validated=True), shards


def _write_metrics(key: str, watch: Watch, step: int, origin: Path) -> None:
    facts: dict[str, Any] = {"step": step}
    for reading in (own for own in watch.readings if own.step == step):
        facts |= {"measure": watch.name, "error": round(reading.error, 5), "baseline": round(reading.baseline, 5)}
    if origin.exists():
        facts["continued_from"] = origin.read_text(encoding="utf-8").strip()
    with replacing(paths.METRICS / paths.VALIDATION / f"{key}.json") as draft:
        draft.write_text(json.dumps({"validation": facts}, indent=2) + "\n", encoding="utf-8")


def _publish(training: Training, shards: ShardSet, title: str) -> None:
    """Make the stage's outputs from the final checkpoint, the model last."""
    key, run, history = training.key, training.run, History()
    state = read_checkpoint(training.last_checkpoint)
    history.restore(state)
    watch = Watch(run.validation, state)
    with replacing(paths.REPORTS / key / "training") as folder:
        history.write_csv(folder / LOSSES)
        draw_losses(folder / LOSSES, title)
        if watch.readings:
            watch.write_csv(folder / VALIDATION)
            draw_validation(folder / VALIDATION, title)
        (folder / SAMPLES).mkdir()
        for picture in (training.folder / SAMPLES).glob("step-*"):
            if picture <= sample_path(training.folder, run.steps):
                shutil.copyfile(picture, folder / SAMPLES / picture.name)
    step, weights = watch.chosen(state)
    _write_metrics(key, watch, step, training.folder / ORIGIN)
    with replacing(paths.MODELS / key) as folder:
        save_trained(folder, run, shards, step, weights)
        save_trained(folder / LAST, run, shards, run.steps, averaged_weights(state))
        if discriminators := adversaries(state):
            write_tensors(folder / ADVERSARIES, discriminators)
    if not watch.readings:
        print(f"The validation split of {run.dataset} cannot score this run, so the model has the last weights.")
    elif step < run.steps:
        print(f"The model has the weights of step {step}, the best on validation; the last are in its {LAST}/.")


def train(params: Params, key: str) -> None:
    """Train a run, continuing from the latest checkpoint of the same data, settings and code."""
    training, shards = planned(params, key)
    title = f"{key} (demo)" if shards.header.demo else key
    if not training.last_checkpoint.exists():
        print(f"Checkpoints, curves and samples go to {training.folder}.", flush=True)
        with Live(training, title) as listen:
            perform(training, params.cluster, training.folder, listen)
    _publish(training, shards, title)


if __name__ == "__main__":
    run_stage(train)
