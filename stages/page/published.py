"""The papers' figures, and whether a run's own can be set against them."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from dranmodel.translation.config import TranslationRun
from stages.params.schema import Dataset, Run


class _Table(NamedTuple):
    size: int
    pictures: int  # The fewest test pictures, or pairs, that match the paper's
    methods: Mapping[str, tuple[float, ...]]


_SCORES = {
    "makeup": ("pfdm.total", "identity.removal.verified"),
    "synthesis": ("miou", "accuracy", "fid", "lpips", "ssim", "rmse", "psnr"),
    "translation": ("accuracy", "fid", "lpips"),
}
# By task and test set. Percentages are written as shares. A short row lacks its last scores.
# fmt: off
_TABLES = {
    ("makeup", "mt"): _Table(256, 25_000, {"DRAN": (0.056, 0.9902), "SCGAN": (0.064,), "BeautyGAN": (0.071,)}),
    ("makeup", "mc"): _Table(256, 25_000, {"DRAN": (0.069, 1.0), "SCGAN": (0.093,), "BeautyGAN": (0.084,)}),
    ("synthesis", "celebamask_hq"): _Table(256, 2824, {
        "DRAN":  (0.7420, 0.9440, 15.84, 0.1490, 0.76, 0.10, 20.53),
        "SEAN":  (0.7594, 0.9503, 20.45, 0.2077, 0.70, 0.12, 18.48),
        "SPADE": (0.7694, 0.9528, 22.63, 0.3044, 0.63, 0.18, 15.17),
    }),
    ("synthesis", "cityscapes"): _Table(256, 500, {
        "DRAN":  (0.5138, 0.9165, 48.92, 0.2599, 0.73, 0.10, 19.97),
        "SEAN":  (0.5450, 0.9237, 52.88, 0.3360, 0.67, 0.13, 17.92),
        "SPADE": (0.5214, 0.9195, 60.96, 0.4010, 0.63, 0.17, 15.94),
    }),
    ("translation", "morph"): _Table(128, 4925, {"RFT": (0.6901, 23.34, 0.2512), "FUNIT": (0.3902, 26.14, 0.3152)}),
    ("translation", "rafd"): _Table(128, 504, {"RFT": (0.8832, 27.88, 0.2776), "FUNIT": (0.1272, 41.67, 0.2937)}),
    ("translation", "celebamask_hq"): _Table(128, 5000, {
        "RFT": (0.9706, 31.06, 0.3450), "FUNIT": (0.9330, 35.17, 0.3781),
    }),
}
# fmt: on
_OTHER_JUDGE = "the paper does not name its judge"
_NEVER = {
    ("makeup", "pfdm.total"): "the paper does not give PFDM's formula",
    ("makeup", "identity.removal.verified"): "the paper does not give its threshold",
    ("synthesis", "miou"): _OTHER_JUDGE,
    ("synthesis", "accuracy"): _OTHER_JUDGE,
    ("synthesis", "ssim"): "the paper's data range may be 2; see ssim_range_2",
}
PAPER_STYLES = 10


class Comparison(NamedTuple):
    score: str
    ours: float | None
    published: dict[str, float]
    obstacles: list[str]  # Empty if the figures are comparable


def _obstacles(run: Run, dataset: Dataset, metrics: Mapping[str, Any], table: _Table) -> Iterator[str]:
    if metrics["demo"]:
        yield "drawn data"
        return
    if run.dataset != run.eval_dataset and dataset.layout != "mc":
        yield "trained on another dataset"
    if metrics["size"] != table.size:
        yield f"size {metrics['size']}, not {table.size}"
    if (count := metrics.get("pairs") or metrics["pictures"]) < table.pictures:
        yield f"{count:,} test samples, not {table.pictures:,}"
    if isinstance(run, TranslationRun):
        if run.evaluation.styles != PAPER_STYLES:
            yield f"evaluation.styles is {run.evaluation.styles}, not {PAPER_STYLES}"
        if dataset.attribute.lower() != "male":
            yield "other domains"


def comparisons(run: Run, dataset: Dataset, metrics: Mapping[str, Any]) -> list[Comparison]:
    """Empty if neither paper has this task on this dataset."""
    if (table := _TABLES.get((run.task, dataset.layout))) is None:
        return []
    column_name = "model_reference_tone" if run.task == "makeup" else "model"  # The paper transfers skin tone too.
    ours = {row["name"]: row["value"] for row in metrics["results"] if (row["group"], row["of"]) == (None, column_name)}
    rows = []
    for column, score in enumerate(_SCORES[run.task]):
        obstacles = [*_obstacles(run, dataset, metrics, table), *filter(None, [_NEVER.get((run.task, score))])]
        obstacles += [] if score in ours else ["it needs evaluation.weights: standard"]
        published = {method: values[column] for method, values in table.methods.items() if column < len(values)}
        rows.append(Comparison(score, ours.get(score), published, obstacles))
    return rows
