"""The `report` stage."""

import base64
import json
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from dranmodel.errors import exit_on_error
from dranmodel.files import replacing
from stages import paths
from stages.page.published import comparisons
from stages.params.load import load_params
from stages.params.schema import Params
from stages.summary import facts_of, figure, read_metrics, results_version, tables

_PICTURES = {
    "Test pictures": "evaluation/grid.png",
    "Held-out looks": "evaluation/looks.png",
    "Gate maps": "evaluation/gates.png",
    "Validation": "training/validation.png",
    "Losses": "training/losses.png",
}


def _section(params: Params, key: str) -> dict[str, Any]:
    run, metrics, table = params.runs[key], read_metrics(key), paths.METRICS / paths.ABLATIONS / f"{key}.json"
    ablations = json.loads(table.read_bytes()) if table.exists() else {}
    dataset = params.datasets.get(run.eval_dataset)  # An imported one is not listed.
    pictures = {caption: paths.REPORTS / key / name for caption, name in _PICTURES.items()}
    return {
        "key": key,
        "settings": run,
        "metrics": metrics,
        "facts": facts_of(metrics),
        "tables": tables(metrics["results"]),
        "comparisons": comparisons(run, dataset, metrics) if dataset else [],
        "ablations": ablations if ablations.get("version") == results_version(key, run) else None,
        "pictures": {
            caption: f"data:image/png;base64,{base64.b64encode(path.read_bytes()).decode()}"
            for caption, path in pictures.items()
            if path.exists()
        },
    }


def page(params: Params) -> str:
    templates = FileSystemLoader(Path(__file__).with_name("page"))
    environment = Environment(loader=templates, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters["figure"] = figure
    return environment.get_template("page.html").render(runs=[_section(params, key) for key in params.runs])


if __name__ == "__main__":
    with exit_on_error(), replacing(paths.PAGE) as draft:
        draft.write_text(page(load_params()), encoding="utf-8")
    print(f"Wrote {paths.PAGE}.")
