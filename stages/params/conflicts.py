"""Faults that lie between entries of params.yaml."""

from collections.abc import Iterator, Mapping

from dranmodel.errors import DranError
from dranmodel.regions.schemes import FACE, SCHEMES, STREET, Scheme, describe_extra_regions
from stages import paths
from stages.params.labels import mask_scheme
from stages.params.schema import Params, Run


def conflicts(params: Params) -> Iterator[str]:
    for key in params.parsers.keys() & SCHEMES.keys():
        yield f"parsers.{key}: has the name of a label scheme; rename it"
    schemes = {}
    for key, dataset in params.datasets.items():
        try:
            schemes[key] = mask_scheme(params, dataset.labels).standard()
        except DranError as error:
            yield f"datasets.{key}.labels: {error}"
            continue
        needed = {"cityscapes": STREET, "folder": schemes[key]}.get(dataset.layout, FACE)
        if schemes[key] != needed:
            fitting = ", ".join(name for name, scheme in SCHEMES.items() if scheme.standard() == needed)
            yield (
                f"datasets.{key}.labels: is {dataset.labels!r}; the {dataset.layout} layout needs one like {fitting}"
                + describe_extra_regions(schemes[key], needed)
            )
    for name, run in params.runs.items():
        if run.batch_size % run.accumulation:
            yield (
                f"runs.{name}.accumulation: is {run.accumulation}, which does not divide batch_size = "
                f"{run.batch_size}; choose a divisor, or make batch_size a multiple of {run.accumulation}"
            )
        used = {"dataset": run.dataset, "eval_dataset": run.eval_dataset}
        for field, key in used.items():
            if key not in params.datasets and not is_imported(key):
                yield f"runs.{name}.{field}: is {key!r}; choose from the datasets ({', '.join(params.datasets)})"
        if set(used.values()) <= schemes.keys():
            yield from misfits(name, run, {key: (params.datasets[key].size, schemes[key]) for key in used.values()})
            parser = params.parsers.get(params.datasets[run.dataset].labels)
            if parser and parser.path == paths.MODELS / name:
                yield f"datasets.{run.dataset}.labels: runs.{name} would label its own training set; use its masks"
    for name in params.promotion.keys() - params.runs.keys():
        yield f"promotion.{name}: there is no such run; choose from {', '.join(params.runs)}"


def is_imported(key: str) -> bool:
    return (paths.SHARDS / f"{key}.dvc").is_file()


def misfits(name: str, run: Run, datasets: Mapping[str, tuple[int, Scheme]]) -> Iterator[str]:
    """Between a run and its datasets' sizes and schemes."""
    stored, scheme = datasets[run.dataset]
    size, key = (stored, f"datasets.{run.dataset}") if run.size is None else (run.size, f"runs.{name}")
    if need := run.size_fault(size):
        yield f"{key}.size: is {size}; for runs.{name} it must be {need}"
    for used, (own, _) in datasets.items():
        if own < size:
            yield f"datasets.{used}.size: is {own}; runs.{name} needs at least {size}"
    if run.needs_face_masks and scheme != FACE:
        remedy = describe_extra_regions(scheme, FACE) or "; choose a dataset of faces"
        yield f"runs.{name}.dataset: {run.dataset} has {scheme.name!r} masks{remedy}"
    if unknown := sorted(set(run.named_regions()) - scheme.regions.keys()):
        yield f"runs.{name}.network.levels: names {', '.join(unknown)}; choose from {', '.join(scheme.regions)}"
    if (eval_scheme := datasets[run.eval_dataset][1]) != scheme:
        remedy = describe_extra_regions(eval_scheme, scheme) or "; choose one alike"
        yield f"runs.{name}.eval_dataset: {run.eval_dataset} has other regions than {run.dataset}{remedy}"
