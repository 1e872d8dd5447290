"""Score two models of a run on the same test pictures, with the same judge, and say whether the first is better."""

import argparse
import json
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch

from dranmodel.errors import DranError, exit_on_error
from dranmodel.files import replacing
from dranmodel.metrics.scores import Score
from dranmodel.store.folder import read_card
from stages import paths
from stages.evaluate import score
from stages.params.load import entry, load_params
from stages.params.schema import Params, Promotion, Run
from stages.scoring import REPLICATES
from stages.summary import aligned, figure
from stages.versions import PRODUCTION, Registry

Replicates = Mapping[str, Sequence[float]]  # Each of the model's scores, then its bootstrap replicates
_HIGHER_IS_BETTER = {"psnr", "ssim", "ssim_range_2", "miou", "accuracy", "pixel_accuracy", "mean_iou", "mean_f1"}
_HIGHER_IS_BETTER |= {"f1", "identity"}


class Difference(NamedTuple):
    name: str
    candidate: float | None
    incumbent: float | None
    low: float | None  # The 95% interval of the candidate's gain
    high: float | None


def _usual(run: Run) -> tuple[str, dict[str, float]]:
    standard = run.evaluation.weights == "standard"
    return {
        "makeup": ("look_error.total", {"self_augmented.total": 0.0, "change.bare_skin": 2.0}),
        "synthesis": ("lpips" if standard else "lpips_vgg", {"miou": 0.0, "swapped.colour_error": 0.0}),
        "translation": ("accuracy", {"kid" if standard else "kernel_resnet18": 0.0}),
        "parsing": ("mean_iou", {"pixel_accuracy": 0.0}),
    }[run.task]


def difference(name: str, candidate: Replicates, incumbent: Replicates) -> Difference:
    """A replicate weighs the same people alike for both models, so the interval is a paired one."""
    if name not in candidate.keys() & incumbent.keys():
        raise DranError(f"promotion names the score {name!r}; choose from {', '.join(candidate)}")
    new, old = (torch.tensor(own[name], dtype=torch.float64) for own in (candidate, incumbent))
    gain = Score.estimated(name, "", new - old if _HIGHER_IS_BETTER & set(name.split(".")) else old - new, len(new))
    values = (Score.estimated(name, "", own, 1).value for own in (new, old))
    return Difference(name, next(values), next(values), gain.low, gain.high)


def obstacle(main: Difference, guarded: Mapping[Difference, float], least_gain: float) -> str | None:
    """Why the candidate is not to be promoted."""
    if main.low is None or main.high is None:
        return f"the test split is too small to tell {main.name} from noise"
    if main.high < 0:
        return f"{main.name} is worse"
    if main.low <= least_gain:
        return f"{main.name} is not better beyond noise"
    for own, tolerance in guarded.items():
        if own.high is None or own.high < -tolerance:
            return f"{own.name}, which is guarded, {'cannot be measured' if own.high is None else 'is worse'}"
    return None


def _replicates(params: Params, key: str, model: Path) -> Replicates:
    with tempfile.TemporaryDirectory() as folder:
        score(params, key, model, Path(folder))
        return json.loads(Path(folder, REPLICATES).read_bytes())


def verdict(params: Params, key: str, models: Sequence[Path]) -> dict[str, Any]:
    run, rule = entry(params.runs, key), params.promotion.get(key, Promotion())
    new, old = (read_card(model, run.task) for model in models)
    if (new.height, new.width, new.scheme, new.domains) != (old.height, old.width, old.scheme, old.domains):
        return {"obstacle": "the models differ in size, regions or domains, so a person must choose", "scores": []}
    metric, guards = _usual(run)
    candidate, incumbent = (_replicates(params, key, model) for model in models)
    main, tolerances = (
        difference(rule.metric or metric, candidate, incumbent),
        guards if rule.guards is None else rule.guards,
    )
    guarded = {difference(name, candidate, incumbent): tolerance for name, tolerance in tolerances.items()}
    return {"obstacle": obstacle(main, guarded, rule.least_gain), "scores": [own._asdict() for own in (main, *guarded)]}


def compare(key: str, candidate: str | None, incumbent: str | None) -> None:
    params, registry = load_params(), Registry()
    entry(params.runs, key)
    versions = [own and registry.find(own) for own in (candidate, incumbent or f"{key}#{PRODUCTION}")]
    paths.COMPARISONS.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=paths.COMPARISONS) as folder:  # A cluster is sent relative paths only.
        models = [paths.COMPARISONS / Path(folder).name / str(own) if own else paths.MODELS / key for own in versions]
        for version, model in zip(versions, models, strict=True):
            if version:
                registry.fetch(version, model)
        found = verdict(params, key, models)
    with replacing(paths.COMPARISONS / f"{key}.json") as draft:
        draft.write_text(json.dumps(found, indent=2) + "\n", encoding="utf-8")
    new, old = (str(own or paths.MODELS / key) for own in versions)
    rows = [[name, *map(figure, values)] for name, *values in map(dict.values, found["scores"])]
    print("", *aligned([["", new, old, "gain from", "to"], *rows]), sep="\n")
    print(
        f"{new} is not to replace {old}: {found['obstacle']}." if found["obstacle"] else f"{new} is better than {old}."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m stages.compare", description=__doc__)
    parser.add_argument("run", help="an entry of params.yaml")
    parser.add_argument("--candidate", help="a version, such as makeup@v1.1.0 (default: the workspace's model)")
    parser.add_argument("--against", help="a version (default: production)")
    arguments = parser.parse_args()
    with exit_on_error():
        compare(arguments.run, arguments.candidate, arguments.against)
