"""Refuse a faulty params.yaml before any other stage works, or DVC clears an output."""

from collections.abc import Iterator

from dranmodel import __version__
from dranmodel.backbones.catalogue import CATALOGUE, STANDARD
from dranmodel.errors import DranError, exit_on_error
from stages import paths
from stages.params.load import load_params, refuse
from stages.params.schema import Params


def missing_inputs(params: Params) -> Iterator[str]:
    drawn = {(paths.DEMO / key).resolve() for key in params.demo}
    made = {paths.PRETRAINED, *(paths.MODELS / key for key in params.runs)}
    for key, dataset in params.datasets.items():
        if not dataset.path.is_dir() and dataset.path.resolve() not in drawn:
            hint = ", spelling out ~, which DVC does not expand" if str(dataset.path).startswith("~") else ""
            yield f"datasets.{key}.path: there is no folder {dataset.path}; point it at the unpacked dataset{hint}"
        parser = params.parsers.get(dataset.labels)
        if parser is not None and parser.path not in made and not parser.path.exists():
            yield f"parsers.{dataset.labels}.path: there is no {parser.path}; list its run, or name a ready parser"
        if not dataset.test_list.is_file():
            yield (
                f"datasets.{key}.test_list: there is no file {dataset.test_list}; "
                "list the test photos' names in one, or name an empty file for the default split"
            )
    for key, run in params.runs.items():
        for name, path in run.evaluation.groups.items():
            if not path.is_file() or not path.resolve().is_relative_to(paths.SPLITS.resolve()):
                yield (
                    f"runs.{key}.evaluation.groups.{name}: there is no file {path} within {paths.SPLITS}/, "
                    "where DVC sees it change; list the group's photos in one"
                )


def wanted_weights(params: Params) -> list[str]:
    standard = (STANDARD.get(run.task, ()) for run in params.runs.values() if run.evaluation.weights == "standard")
    return sorted({weights.name for own in (CATALOGUE, *standard) for weights in own})


def require_pinned_library() -> None:
    """A workspace's stages were written for the release that it pins."""
    for pinned in {wheel.name.split("-")[1] for wheel in paths.VENDOR.glob("dranmodel-*.whl")} - {__version__}:
        raise DranError(
            f"this workspace pins dranmodel {pinned}, and its link leads to {__version__}; "
            "run `make install` to get the pinned one, or `dran init --upgrade` to pin the installed one"
        )


if __name__ == "__main__":
    with exit_on_error():
        require_pinned_library()
        refuse(list(missing_inputs(params := load_params())))
        # Always the same, so that a stage reruns only for its own parameters.
        paths.BUILD.mkdir(exist_ok=True)
        paths.CHECKED.write_bytes(b"checked\n")
        paths.WANTED_WEIGHTS.write_bytes(" ".join(wanted_weights(params)).encode())
