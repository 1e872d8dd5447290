"""The `evaluate` stage."""

import os
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tqdm import tqdm

from dranmodel.files import replacing
from dranmodel.progress import progress_bar
from stages import paths
from stages.cluster.dispatch import perform, perform_here
from stages.command import run_stage
from stages.params.load import entry
from stages.params.schema import Params
from stages.scoring import METRICS, PLOTS, Scoring
from stages.summary import summary


def score(params: Params, key: str, model: Path, folder: Path) -> None:
    """A model as that of run `key`, into `folder`."""
    run, cluster = entry(params.runs, key), params.cluster
    dataset = params.datasets.get(run.eval_dataset)
    some_skipped = not dataset or dataset.skip_faulty or bool(dataset.exclude)
    # A cluster's nodes know the workspace's files by their relative paths.
    groups = {name: Path(os.path.relpath(path)) for name, path in run.evaluation.groups.items()}
    run = run.model_copy(update={"evaluation": run.evaluation.model_copy(update={"groups": groups})})
    scoring = Scoring(key=key, run=run, model=model, some_skipped=some_skipped)
    large = len(scoring.held_out()[None].shards.select("test", None)) >= cluster.evaluate_from
    on_ray = large and (cluster.workers > 1 or not cluster.is_local)
    with ExitStack() as shown:
        bars: dict[str | None, tqdm] = {}

        def listen(news: tuple[str | None, int, int]) -> None:
            group, done, total = news
            if group not in bars:
                shown.close()
                title = ", ".join(filter(None, [f"evaluate {key}", group]))
                bars[group] = shown.enter_context(progress_bar(title, total, "picture"))
            bars[group].update(done - bars[group].n)

        (perform if on_ray else perform_here)(scoring, cluster, folder, listen)


def evaluate(params: Params, key: str) -> None:
    """Score a run's model on the test split, and on each of the user's groups."""
    with tempfile.TemporaryDirectory() as folder:
        score(params, key, paths.MODELS / key, Path(folder))
        with replacing(paths.REPORTS / key / "evaluation") as draft:
            shutil.copytree(Path(folder, PLOTS), draft)
        with replacing(paths.METRICS / f"{key}.json") as draft:
            shutil.copyfile(Path(folder, METRICS), draft)
    print(summary(key))


if __name__ == "__main__":
    run_stage(evaluate)
