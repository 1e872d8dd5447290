"""Give runs a batch that fills many GPUs, with the learning rates and the schedule to match."""

import argparse
import math
from collections.abc import Sequence
from typing import Any

from ruamel.yaml import YAML

from dranmodel.errors import DranError, exit_on_error
from stages import paths
from stages.params.load import entry, parse_params
from stages.params.rewrite import save_params
from stages.params.schema import Run


def scaled(run: Run, batch_size: int) -> dict[str, Any]:
    """Adam's rate grows with the root of the batch (Malladi et al., 2022), and the steps shrink by as much."""
    root = math.sqrt(batch_size / run.batch_size)

    def fewer(steps: int) -> int:
        return max(1, round(steps / root))

    rates = {name: float(f"{value * root:.3g}") for name, value in run if name.endswith("learning_rate")}
    every = run.validation.model_dump(exclude_unset=True) | {"every": fewer(run.validation.every)}
    schedule = {"steps": fewer(run.steps), "checkpoint_every": fewer(run.checkpoint_every), "validation": every}
    return {"batch_size": batch_size, **rates, **schedule, "average_decay": round(run.average_decay**root, 6)}


def switch(batch_size: int, keys: Sequence[str]) -> None:
    if batch_size < 1:
        raise DranError(f"--size is {batch_size}; it must be at least 1")
    runs, file = parse_params(content := paths.PARAMS.read_bytes()).runs, YAML().load(content)
    changes = {key: scaled(entry(runs, key), batch_size) for key in keys or runs}
    for key, own in changes.items():
        for setting, value in own.items():
            file["runs"][key][setting] = value
    notes = [
        f"runs.{key}: {own['steps']:,} steps of {batch_size}, at {own['learning_rate']}" for key, own in changes.items()
    ]
    print(*notes, save_params(file), sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m stages.large_batch", description=__doc__)
    parser.add_argument("runs", nargs="*", help="by default, all")
    parser.add_argument("--size", type=int, default=32, help="the batch over all workers (default: 32)")
    arguments = parser.parse_args()
    with exit_on_error():
        switch(arguments.size, arguments.runs)
