"""Curves as pictures, which need no browser or network to show."""

import csv
from pathlib import Path

from matplotlib.figure import Figure

from dranmodel.files import replacing

_COLUMNS = 4


def _columns(table: Path) -> dict[str, list[float]]:
    with table.open(newline="", encoding="utf-8") as file:
        return {name: list(map(float, values)) for name, *values in zip(*csv.reader(file), strict=True)}


def _save(figure: Figure, table: Path) -> None:
    with replacing(table.with_suffix(".png")) as draft:
        figure.savefig(draft, dpi=90)


def draw_validation(table: Path, title: str) -> None:
    (_, steps), (_, baseline), (name, errors) = _columns(table).items()
    figure = Figure(figsize=(6.4, 3), layout="constrained")
    axes = figure.add_subplot(title=title, xlabel="step", ylabel=f"validation {name}")
    axes.plot(steps, errors, marker=".", label="model")
    axes.axhline(baseline[0], color="grey", linestyle="--", label="trivial baseline")
    axes.set_ylim(bottom=0)
    axes.legend()
    _save(figure, table)


def draw_losses(table: Path, title: str) -> None:
    columns = _columns(table)
    steps = columns.pop("step")
    rows = -(-len(columns) // _COLUMNS)
    figure = Figure(figsize=(3.2 * _COLUMNS, 2.3 * rows))
    figure.subplots_adjust(left=0.05, right=0.98, hspace=0.45, wspace=0.28)
    figure.suptitle(title)
    for number, (name, values) in enumerate(columns.items(), start=1):
        axes = figure.add_subplot(rows, _COLUMNS, number)
        axes.plot(steps, values, linewidth=1, marker="." if len(steps) < 20 else None)
        axes.set_title(name, fontsize=10)
    figure.supxlabel("step")
    _save(figure, table)
