"""Run a run's ablations as DVC experiments, and tabulate them. The workspace's own models stay as they are."""

import argparse
import json
import statistics
from collections.abc import Mapping, Sequence
from typing import Any

from dranmodel.errors import DranError, exit_on_error
from dranmodel.files import replacing
from dranmodel.synthesis.config import SynthesisRun
from stages import paths
from stages.command import dvc
from stages.experiments import experiment_arguments, finished, metrics_at, require_commit, varied
from stages.params.load import entry, load_params
from stages.params.schema import Run
from stages.summary import aligned, figure, read_metrics, results_version

AS_LISTED = "as_listed"
# In the syntax of `dvc exp run --set-param`
_LAYER = {
    "no_gate": {"network.gate": "false"},
    "bilinear": {"network.resizing": "bilinear"},
    "bicubic": {"network.resizing": "bicubic"},
}
_ABLATIONS = {
    "makeup": {
        "one_level": {"network.levels": "{eyes:[1],lips:[1],skin:[1],cheeks:[1],brows:[1]}"},
        "two_levels": {"network.levels.eyes": "[1,half]"},
        **_LAYER,
    },
    "synthesis": {"no_guard": {"guard.warp": "0", "guard.flatten": "0"}, **_LAYER},
    "translation": {"sean_blocks": {"network.norm": "sean"}, "no_region_matching": {"losses.region_matching": "0"}},
}
_TABULATED = (
    "look_error",
    "self_augmented",
    "pfdm",
    "identity.removal",
    "psnr",
    "lpips",
    "fid",
    "frechet",
    "miou",
    "swapped.miou",
    "accuracy",
    "change_",
)


def ablations_of(run: Run) -> dict[str, dict[str, str]]:
    found: dict[str, dict[str, str]] = {AS_LISTED: {}}
    if isinstance(run, SynthesisRun):  # An override is merged into a mapping, so it must name each of its keys.
        found["one_level"] = {"network.levels": f"{{{','.join(f'{name}:[1]' for name in run.network.levels or ())}}}"}
    return found | _ABLATIONS.get(run.task, {})


def _experiment(key: str, name: str, overrides: Sequence[str]) -> dict[str, Any]:
    """Its metrics. One that has been run before is not run again."""
    if not overrides:
        return read_metrics(key)
    if name not in finished():
        dvc(*experiment_arguments(key, name, overrides))
    return metrics_at(name, paths.METRICS / f"{key}.json")


def tabulate(outcomes: Mapping[str, Sequence[Mapping[str, Any]]]) -> list[list[str]]:
    """A row per score and a column per ablation, from each one's metrics for each seed."""
    cells: dict[str, dict[str, list[Mapping[str, Any]]]] = {}
    for ablation, seeds in outcomes.items():
        for own in (result for metrics in seeds for result in metrics["results"]):
            if (own["group"], own["of"]) == (None, "model") and own["name"].startswith(_TABULATED):
                cells.setdefault(own["name"], {}).setdefault(ablation, []).append(own)

    def cell(results: Sequence[Mapping[str, Any]]) -> str:
        values = [own["value"] for own in results if own["value"] is not None]
        low, high = (min(values), max(values)) if len(values) > 1 else (results[0]["low"], results[0]["high"])
        return f"{figure(statistics.fmean(values))} ({figure(low)} to {figure(high)})" if values else "-"

    return [["score", *outcomes], *([name, *map(cell, row.values())] for name, row in cells.items())]


def ablate(key: str, chosen: Sequence[str], seeds: int) -> None:
    run = entry(load_params().runs, key)
    known = ablations_of(run)
    if len(known) == 1 or set(chosen) - known.keys():
        raise DranError(f"the ablations of runs.{key} are: {', '.join(list(known)[1:]) or 'none'}")
    if seeds < 1:
        raise DranError(f"--seeds is {seeds}; it must be at least 1")
    require_commit()
    reseedings = {seed: {"seed": str(seed)} if seed > run.seed else {} for seed in range(run.seed, run.seed + seeds)}
    plan = {
        ablation: {seed: varied(key, known[ablation] | reseeding)[0] for seed, reseeding in reseedings.items()}
        for ablation in dict.fromkeys([AS_LISTED, *(chosen or known)])
    }
    dvc("repro", f"evaluate@{key}")
    version = results_version(key, run)
    outcomes = {
        ablation: [_experiment(key, f"{key}-{ablation}-seed{seed}-{version}", own) for seed, own in overrides.items()]
        for ablation, overrides in plan.items()
    }
    spread = (
        f"the lowest and highest of {seeds} seeds" if seeds > 1 else "the 95% interval over test pictures; one seed"
    )
    demo = "Demo, on drawn data. " if outcomes[AS_LISTED][0]["demo"] else ""
    note = f"{demo}{run.steps} steps. In brackets: {spread}. The experiments' names end in -{version}."
    table = tabulate(outcomes)
    with replacing(paths.METRICS / paths.ABLATIONS / f"{key}.json") as draft:
        content = json.dumps({"version": version, "note": note, "table": table}, indent=2)
        draft.write_text(content + "\n", encoding="utf-8")
    print("", *aligned(table), note, "`dvc repro report` adds the table to the report.", sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m stages.ablate", description=__doc__)
    parser.add_argument("run", help="an entry of params.yaml")
    parser.add_argument("ablations", nargs="*", help="by default, all of the task's")
    parser.add_argument("--seeds", type=int, default=1, help="how many seeds to train each with")
    arguments = parser.parse_args()
    with exit_on_error():
        ablate(arguments.run, arguments.ablations, arguments.seeds)
