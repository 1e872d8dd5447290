"""Switch params.yaml to the papers' sizes, splits and schedules, for the datasets that the user has."""

import argparse
import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ruamel.yaml import YAML

from dranmodel.errors import DranError, exit_on_error
from dranmodel.files import digest, replacing
from dranmodel.makeup.config import BARE, MAKEUP
from dranmodel.recipes import Recipe
from stages import paths
from stages.check import missing_inputs
from stages.page.published import PAPER_STYLES
from stages.params.load import parse_params, refuse
from stages.params.rewrite import dumped, save_params
from stages.params.schema import Dataset, Params
from stages.shards.splits import assign_splits
from stages.sources.readers import read_records
from stages.sources.record import Record

_EPOCHS, _RFT_STEPS, _PARSER_STEPS, _FAST_MAKEUP_STEPS = 50, 100_000, 20_000, 4000
_STATED_LOSSES = {"forms": "paper", "cycle": 10, "identity": 0, "perceptual": 10, "skin": 1}
_NO_LIST = paths.SPLITS / "default.txt"


class _Set(NamedTuple):
    raw: str  # The key of the dataset whose files it reads
    size: int
    test_shares: dict[str | None, float] | None = None  # By domain, if the paper draws its own test set


_SETS = {
    "mt": _Set("mt", 256, {BARE: 100 / 1115, MAKEUP: 250 / 2719}),
    "mc": _Set("mc", 256),
    "celebamask_hq": _Set("celebamask_hq", 256),
    "celebamask_hq_128": _Set("celebamask_hq", 128, {None: 5000 / 30_000}),
    "cityscapes": _Set("cityscapes", 256),
    "morph": _Set("morph", 128, {None: 4925 / 54_945}),
    "rafd": _Set("rafd", 128, {None: 7 / 67}),
}
_RFT = {"task": "translation", "batch_size": 4}
_TASKS_WITH_RECIPES = ("makeup", "translation")
_RUNS: dict[str, dict[str, Any]] = {
    "makeup": {"task": "makeup", "dataset": "mt", "batch_size": 1},
    "faces": {"task": "synthesis", "dataset": "celebamask_hq", "batch_size": 4},
    "streets": {"task": "synthesis", "dataset": "cityscapes", "batch_size": 4},
    "age": {**_RFT, "dataset": "morph", "network": {"regions": "face_hair"}},
    "expression": {**_RFT, "dataset": "rafd", "network": {"regions": "eyes_mouth"}},
    "gender": {**_RFT, "dataset": "celebamask_hq_128", "network": {"regions": "parts"}},
    "parser": {"task": "parsing", "dataset": "celebamask_hq", "batch_size": 8},
}


def drawn_test_set(records: Sequence[Record], shares: dict[str | None, float]) -> list[str]:
    """Neither paper lists its files, so this is a fixed draw of the same size. A subject's photos stay together."""
    chosen: list[str] = []
    for domain, share in shares.items():
        own = [record for record in records if domain in (None, record.domain)]
        sizes, units, count = Counter(record.subject or record.source for record in own), set(), 0
        for unit in sorted(sizes, key=lambda unit: digest([unit])):
            if count >= max(1, round(share * len(own))):
                break
            units.add(unit)
            count += sizes[unit]
        chosen += [record.source for record in own if (record.subject or record.source) in units]
    return sorted(chosen)


def _steps(run: dict[str, Any], records: Sequence[Record], dataset: Dataset) -> int:
    if run["task"] in ("translation", "parsing"):
        return _RFT_STEPS if run["task"] == "translation" else _PARSER_STEPS
    if run.get("recipe") == "fast":
        return _FAST_MAKEUP_STEPS
    splits = zip(records, assign_splits(records, dataset), strict=True)
    photos = sum(split == "train" and (run["task"] != "makeup" or record.domain == BARE) for record, split in splits)
    return max(1, math.ceil(_EPOCHS * photos / run["batch_size"]))


def _owned(file: Any, given: Sequence[str]) -> list[str]:
    """Applies the command's `dataset=path` pairs, and gives the built-in datasets that are not drawn."""
    raw = dict.fromkeys(own.raw for own in _SETS.values())
    for pair in given:
        key, _, path = pair.partition("=")
        if key not in raw or not path:
            raise DranError(f"{pair!r} is not like mt=data/raw/MT; the datasets are {', '.join(raw)}")
        labels = key if key in ("mt", "celebamask_hq", "cityscapes") else "parser"
        listed = file["datasets"].setdefault(key, {"layout": key, "labels": labels, "test_list": str(_NO_LIST)})
        listed["path"] = path
    owned = [
        key
        for key in raw
        if key in file["datasets"] and not Path(file["datasets"][key]["path"]).is_relative_to(paths.DEMO)
    ]
    if not owned:
        raise DranError("every dataset is still the demo's; say where yours are, like mt=data/raw/MT")
    return owned


def _restrict(file: Any, owned: Sequence[str]) -> dict[str, dict[str, Any]]:
    """Leaves the owned datasets at the papers' sizes, and the user's own entries. Gives the runs to add."""
    datasets, parsers = file["datasets"], file["parsers"]
    for key, own in _SETS.items():
        if own.raw in owned:
            datasets[key] = {
                **datasets.get(key, datasets[own.raw]),
                "path": datasets[own.raw]["path"],
                "size": own.size,
            }
        else:
            datasets.pop(key, None)
    if "celebamask_hq" in owned:
        parsers.setdefault("parser", {"path": str(paths.MODELS / "parser")})
    drawn = {str(dataset["path"]) for dataset in datasets.values()}
    file["demo"] = {key: demo for key, demo in file["demo"].items() if str(paths.DEMO / key) in drawn}
    # The demo's runs merge an anchor. One that does not was written here before, and may since have been edited.
    kept = (key for key, run in file["runs"].items() if key not in _RUNS or not run.merge)
    file["runs"] = {key: file["runs"][key] for key in kept}
    runs = {key: run for key, run in _RUNS.items() if run["dataset"] in datasets}
    if "parser" not in runs and "parser" in parsers and Path(parsers["parser"]["path"]) == paths.MODELS / "parser":
        del parsers["parser"]  # It would be the demo's.
    needing = [name for name, dataset in datasets.items() if dataset["labels"] == "parser"]
    if needing and "parser" not in parsers:
        raise DranError(
            f"{needing[0]} needs a parser of real faces; add celebamask_hq, or name a ready one in parsers.parser"
        )
    return runs


def _test_lists(file: Any, params: Params, records: dict[str, list[Record]]) -> None:
    for key, listed in records.items():
        path, shares = _NO_LIST.with_name(f"{key}-paper.txt"), _SETS[key].test_shares
        if shares and params.datasets[key].test_list == _NO_LIST:  # The user's own list stands.
            if not path.exists():
                with replacing(path) as draft:
                    draft.write_text("".join(f"{name}\n" for name in drawn_test_set(listed, shares)), encoding="utf-8")
            file["datasets"][key]["test_list"] = str(path)


def switch(given: Sequence[str], stated_losses: bool, compact_weights: bool, recipe: Recipe) -> None:
    if stated_losses and recipe != "paper":
        raise DranError("--stated-losses sets the losses of --recipe paper; leave one of the two out")
    parse_params(before := paths.PARAMS.read_bytes())
    file = YAML().load(before)
    runs = _restrict(file, _owned(file, given))
    params = parse_params(dumped(file))
    refuse([fault for fault in missing_inputs(params) if fault.startswith("datasets.")])
    datasets = {key: dataset for key, dataset in params.datasets.items() if key in _SETS}
    records = {key: read_records(dataset, parsed=dataset.labels in params.parsers) for key, dataset in datasets.items()}
    _test_lists(file, params, records)
    datasets = parse_params(dumped(file)).datasets
    notes = []
    for key, settings in runs.items():
        run = settings | {"recipe": recipe} if settings["task"] in _TASKS_WITH_RECIPES else settings
        name = run["dataset"]
        if key in file["runs"]:
            notes.append(f"runs.{key}: kept as it was; delete it to have it written again")
        elif run["task"] == "translation" and len({record.domain for record in records[name] if not record.fault}) < 2:
            notes.append(f"runs.{key}: left out, because {name} has one domain; see docs/datasets.md")
        else:
            file["runs"][key] = {**run, "eval_dataset": name, "steps": _steps(run, records[name], datasets[name])}
            if run["task"] != "parsing":
                styles = {"styles": PAPER_STYLES} if run["task"] == "translation" else {}
                file["runs"][key]["evaluation"] = {"weights": "compact" if compact_weights else "standard", **styles}
            notes.append(f"runs.{key}: {file['runs'][key]['steps']:,} steps on {name}")
    if stated_losses and "makeup" in runs:
        file["runs"]["makeup"]["losses"] = _STATED_LOSSES
    print(*notes, save_params(file), sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m stages.paper", description=__doc__)
    parser.add_argument(
        "datasets", nargs="*", metavar="DATASET=PATH", help="those that params.yaml does not yet point at"
    )
    parser.add_argument(
        "--stated-losses", action="store_true", help="the DRAN paper's makeup losses instead of SCGAN's"
    )
    parser.add_argument("--compact-weights", action="store_true", help="score without the standard weights' downloads")
    parser.add_argument(
        "--recipe", choices=["paper", "fast"], default="paper", help="the papers' networks, or the default, faster ones"
    )
    arguments = parser.parse_args()
    with exit_on_error():
        switch(arguments.datasets, arguments.stated_losses, arguments.compact_weights, arguments.recipe)
