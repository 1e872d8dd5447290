"""Code digests: their module lists against the import graph, and which edits change them."""

import shutil
from importlib import import_module

import grimp
import pytest

from dranmodel.makeup.config import MakeupRun
from stages import fingerprint
from stages.fingerprint import digest_modules, find_converter_modules, find_training_modules
from stages.jobs import Training
from stages.shards.read import ShardSet
from tests.support import ROOT

pytestmark = pytest.mark.unit

TASKS = ("makeup", "synthesis", "translation", "parsing", "classification")
# Errors, file access and job transport, and the code that reads settings, whose values are hashed instead.
UNHASHED_MODULES = (
    *("dranmodel.errors", "dranmodel.files", "stages.cluster.orders", "stages.command", "stages.fingerprint"),
    *("stages.labeller", "stages.params.", "stages.parents", "stages.paths", "stages.versions"),
)


@pytest.fixture(scope="module")
def graph():
    return grimp.build_graph("dranmodel", "stages", exclude_type_checking_imports=True, cache_dir=None)


def find_unhashed_imports(graph, entry_modules, hashed_modules, allowed_prefixes=()):
    imported = set(entry_modules).union(*map(graph.find_upstream_modules, entry_modules))
    unhashed = imported - hashed_modules.keys() - {"dranmodel"}  # The root package has only the version.
    return {name for name in unhashed if not name.startswith((*UNHASHED_MODULES, *allowed_prefixes))}


@pytest.mark.parametrize("task", TASKS)
def test_training_digest_covers_every_imported_module(graph, task):
    hashed = find_training_modules(task)
    entry_modules = {f"dranmodel.{task}.objective", f"dranmodel.{task}.validate"} & graph.modules
    if task != "classification" and import_module(f"dranmodel.{task}.validate").VALIDATOR.uses_judge:
        entry_modules.add(f"dranmodel.{'classification' if task == 'translation' else 'parsing'}.apply")
    assert find_unhashed_imports(graph, entry_modules, hashed) == set()
    other_tasks = [f"dranmodel.{name}." for name in TASKS if name != task]  # For their settings and judges
    assert find_unhashed_imports(graph, ["stages.jobs"], hashed, other_tasks) == set()


def test_converter_digest_covers_every_imported_module(graph):
    settings = ["dranmodel.recipes", "dranmodel.settings", *(f"dranmodel.{task}.config" for task in TASKS)]
    containers = ["stages.shards.cache", "stages.shards.manifest", "stages.shards.write", "stages.sources.record"]
    hashed = find_converter_modules(uses_parser=True)
    assert find_unhashed_imports(graph, ["stages.shards.convert"], hashed, settings + containers) == set()
    readers = ["dranmodel.photos.read_mask", "dranmodel.photos.crop", "stages.shards.samples"]
    hashed = find_converter_modules(uses_parser=False)
    assert find_unhashed_imports(graph, readers, hashed, settings + containers) == set()


@pytest.fixture
def edit_source(tmp_path, monkeypatch):
    """Point the digests at a copy of the code, and return a function that edits the copy."""
    for package, directory in fingerprint.PACKAGE_DIRECTORIES.items():
        shutil.copytree(directory, tmp_path / package, ignore=shutil.ignore_patterns("__pycache__"))
        monkeypatch.setitem(fingerprint.PACKAGE_DIRECTORIES, package, tmp_path / package)

    def edit(name, old, new):
        source = (tmp_path / name).read_text()
        assert old in source
        (tmp_path / name).write_text(source.replace(old, new, 1))

    return edit


def test_only_code_that_trains_the_task_changes_its_fingerprint(edit_source):
    run = MakeupRun(task="makeup", dataset="mt", eval_dataset="mt", steps=1)
    shards = ShardSet(ROOT / "tests/formats/0.2.0/shards")

    def compute_fingerprint():
        return Training.planned("makeup", run, shards, validated=False).fingerprint

    original = compute_fingerprint()
    edit_source("dranmodel/translation/config.py", "\nclass ", "\nUNUSED = 1\nclass ")
    edit_source("dranmodel/makeup/evaluate.py", "\ndef ", "\nUNUSED = 1\ndef ")
    edit_source("dranmodel/makeup/config.py", "\nclass ", "\n# A comment\n\nclass ")
    edit_source("dranmodel/training/loop.py", '"""', '"""A longer docstring. ')
    assert compute_fingerprint() == original
    edit_source("stages/jobs.py", 'pools("train")', 'pools("test")')
    assert compute_fingerprint() != original


def test_parser_code_changes_only_the_digest_of_parsed_datasets(edit_source):
    def compute_digests():
        return [digest_modules(find_converter_modules(uses_parser)) for uses_parser in (False, True)]

    original = compute_digests()
    edit_source("dranmodel/photos/read.py", "\ndef ", "\n# A comment\ndef ")
    assert compute_digests() == original
    edit_source("dranmodel/parsing/networks.py", "\nclass ", "\nUNUSED = 1\nclass ")
    edited = compute_digests()
    assert (edited[0] == original[0], edited[1] == original[1]) == (True, False)
    edit_source("dranmodel/regions/schemes.py", "VOID = 255", "VOID = 254")
    assert not set(compute_digests()) & set(edited)
