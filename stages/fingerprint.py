"""Digests of the code that determines a run's weights or a shard's samples.

A listed package includes its submodules. tests/stages/test_fingerprint.py checks the lists against the import graph.
"""

import ast
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import dranmodel
from dranmodel.files import digest, files_below

PACKAGE_DIRECTORIES = {"dranmodel": Path(dranmodel.__file__).parent, "stages": Path(__file__).parent}


def _qualify_names(package: str, names: str) -> list[str]:
    return [f"{package}.{name}" for name in names.split()]


_TRAINING_CODE = (
    *_qualify_names("dranmodel", "backbones layers losses precision recipes replay settings training weights workers"),
    *_qualify_names("dranmodel.metrics", "color identity instruments"),
    *_qualify_names("dranmodel.photos", "color given grid heif read resize tensors tone write"),
    *_qualify_names("dranmodel.regions", "anatomy geometry schemes strength"),
    *_qualify_names("dranmodel.store", "folder predictor"),
    *_qualify_names("stages", "jobs measuring shards.duplicates shards.manifest shards.read shards.samples"),
)
# The judge's inference code, for each task whose validator has `uses_judge`
_JUDGE_CODE = {"translation": _qualify_names("dranmodel.classification", "apply config networks")}
_CONVERTER_CODE = (
    *_qualify_names("dranmodel.photos", "align color crop given heif resize"),
    *_qualify_names("dranmodel.photos", "read read_alignment read_mask read_palette read_polygons"),
    *_qualify_names("dranmodel.regions", "anatomy convert fit interpolation schemes"),
    *_qualify_names("stages.shards", "convert duplicates labelling samples"),
)
_PARSER_CODE = (
    *_qualify_names("dranmodel", "api.parsing layers.blocks precision replay store weights"),
    *_qualify_names("dranmodel.backbones", "catalogue inputs resnet"),
    *_qualify_names("dranmodel.parsing", "apply config faces networks ready"),
    *_qualify_names("dranmodel.photos", "detect face framing tensors"),
)


def _find_modules(names: Iterable[str]) -> dict[str, Path]:
    """Map each named module, and each module of a named package, to its source file."""
    modules: dict[str, Path] = {}
    for name in names:
        package, *parts = name.split(".")
        path = PACKAGE_DIRECTORIES[package].joinpath(*parts)
        if path.is_dir():
            sources = (source for source in files_below(path) if source.suffix == ".py")
            modules |= {".".join([name, *source.with_suffix("").parts]): path / source for source in sources}
        else:
            modules[name] = path.with_suffix(".py")
    return modules


def find_training_modules(task: str) -> dict[str, Path]:
    modules = _find_modules([*_TRAINING_CODE, f"dranmodel.{task}", *_JUDGE_CODE.get(task, ())])
    return {name: path for name, path in modules.items() if name != f"dranmodel.{task}.evaluate"}


def find_converter_modules(uses_parser: bool) -> dict[str, Path]:
    return _find_modules([*_CONVERTER_CODE, *(_PARSER_CODE if uses_parser else ())])


@cache
def _normalize_source(source: bytes, path: Path) -> str:
    """Return the source without comments, docstrings and formatting."""
    tree = ast.parse(source, path)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
            del node.body[0]
    return ast.unparse(tree)


def digest_modules(modules: dict[str, Path]) -> str:
    """Hash the files on disk, so that the result does not depend on what this process has imported."""
    return digest(f"{name}\n{_normalize_source(path.read_bytes(), path)}" for name, path in sorted(modules.items()))
