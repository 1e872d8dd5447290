"""Every step's losses."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from torch import Tensor

from dranmodel.errors import DranError
from dranmodel.files import replacing

_PREFIX = "history."
_MOST_ROWS = 500


class History:
    def __init__(self) -> None:
        self.names: list[str] = []
        self.blocks: list[Tensor] = []  # Each [steps, names]

    def extend(self, steps: Sequence[Mapping[str, Tensor]], last_step: int) -> dict[str, float]:
        """Fetch the latest steps' values from the device, refuse any that is not finite, and give mean totals."""
        self._name_columns(list(steps[0]))
        block = torch.stack([value for step in steps for value in step.values()]).view(len(steps), -1).cpu()
        if not block.isfinite().all():
            row, column = (~block.isfinite()).nonzero()[0].tolist()
            raise DranError(
                f"training stopped at step {last_step - len(steps) + row + 1}: {self.names[column]} is "
                f"{block[row, column].item()}. No update was made from it, and earlier checkpoints are intact; "
                "lower learning_rate, or set precision to fp32"
            )
        self.blocks.append(block)
        means = zip(self.names, block.mean(0).tolist(), strict=True)
        return {name.removesuffix("/total"): mean for name, mean in means if name.endswith("/total")}

    def _name_columns(self, names: list[str]) -> None:
        """A run that continues from another's checkpoint may have other losses. A new one is NaN until then."""
        if self.blocks and names != self.names:
            table = torch.cat(self.blocks)
            columns, absent = dict(zip(self.names, table.T, strict=True)), torch.full((len(table),), torch.nan)
            self.blocks = [torch.stack([columns.get(name, absent) for name in names], dim=1)]
        self.names = names

    def state(self) -> dict[str, Tensor]:
        """The columns are numbered, because the file sorts its tensors by name."""
        columns = zip(self.names, torch.cat(self.blocks).T, strict=True)
        return {f"{_PREFIX}{number:03}.{name}": values.clone() for number, (name, values) in enumerate(columns)}

    def restore(self, tensors: Mapping[str, Tensor]) -> None:
        keys = sorted(key for key in tensors if key.startswith(_PREFIX))
        self.names = [key.split(".", 2)[2] for key in keys]
        self.blocks = [torch.stack([tensors[key] for key in keys], dim=1)]

    def write_csv(self, path: Path) -> None:
        """Means over windows of steps, few enough to plot."""
        table, step = torch.cat(self.blocks), 0
        with replacing(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(["step", *self.names])
            for window in table.split(-(-len(table) // _MOST_ROWS)):
                step += len(window)
                writer.writerow([step, *(f"{mean:.5g}" for mean in window.mean(0).tolist())])
