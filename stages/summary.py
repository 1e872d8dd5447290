"""Print every run's scores, and where its pictures are."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from dranmodel.errors import exit_on_error
from dranmodel.files import digest
from stages import paths
from stages.params.load import load_params
from stages.params.schema import Run

Result = Mapping[str, Any]  # An entry of a metrics file's `results`


class Table(NamedTuple):
    columns: list[str]
    rows: dict[str, dict[str, Result]]  # By score, then by column


def read_metrics(key: str) -> dict[str, Any]:
    return json.loads((paths.METRICS / f"{key}.json").read_bytes())


def results_version(key: str, run: Run) -> str:
    """Changes with the run's settings, model, test data and scores."""
    return digest([run.model_dump_json(), paths.METRICS / f"{key}.json"])[:6]


def facts_of(metrics: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} {value}" for name, value in metrics.items() if type(value) is int)


def tables(results: Iterable[Result]) -> dict[str | None, Table]:
    """One for all test pictures, under None, and one for each group."""
    found: dict[str | None, Table] = {}
    for result in results:
        table = found.setdefault(result["group"], Table([], {}))
        table.rows.setdefault(result["name"], {})[result["of"]] = result
        if result["of"] not in table.columns:
            table.columns.append(result["of"])
    return found


def figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.4f}"


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    return ["  " + "  ".join([name.ljust(first), *map(str.rjust, cells, others)]) for name, *cells in rows]


def summary(key: str) -> str:
    metrics = read_metrics(key)
    lines = [f"\n{key}{' (demo, on drawn data)' if metrics['demo'] else ''}: {facts_of(metrics)}"]
    for group, (columns, rows) in tables(metrics["results"]).items():
        cells = [[name, *(figure(row.get(of, {}).get("value")) for of in columns)] for name, row in rows.items()]
        cells = [row for row in cells if not row[0].startswith("by_")]  # Breakdowns are in the file and the report.
        lines += aligned([[f"group {group}" if group else "", *columns], *cells])
    reports = paths.REPORTS / key
    lines.append(f"  with intervals: {paths.METRICS / key}.json")
    lines.append(f"  pictures: {reports / 'evaluation/grid.png'}, {reports / 'training'}/")
    return "\n".join(lines)


if __name__ == "__main__":
    with exit_on_error():
        for run in load_params().runs:
            print(summary(run))
        print(f"\nAll on one page: {paths.PAGE}")
