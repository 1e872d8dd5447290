import json
import sys
from pathlib import Path

import grimp
from ruamel.yaml import YAML

from tests.support import ROOT, Workspace

LIST_STAGES = """
import json, dvc.repo
print(json.dumps({s.name: [s.cmd, [d.def_path for d in s.deps]] for s in dvc.repo.Repo().index.stages}))
"""


def file_of(module):
    path = Path(*module.split("."))
    return path / "__init__.py" if (ROOT / path).is_dir() else path.with_suffix(".py")


def test_each_stage_declares_every_project_module_that_it_imports(tmp_path):
    workspace = Workspace.fresh(tmp_path / "fresh")
    graph = grimp.build_graph("dranmodel", "stages", exclude_type_checking_imports=True, cache_dir=None)
    stages = json.loads(workspace.run(sys.executable, "-c", LIST_STAGES).succeeded().output)
    assert {"check", "pretrained", "draw@mt", "shard@mt", "train@makeup", "labeller@parser"} <= set(stages)
    loaded_by_name = {
        f"{stage}@{key}": [f"dranmodel.{module.format(**run)}" for module in modules]
        for key, run in YAML(typ="safe").load(ROOT / "params.yaml")["runs"].items()
        for stage, modules in {
            "judge": ["parsing.objective", "classification.objective"],
            "train": ["{task}.objective", "{task}.validate"],
            "evaluate": ["{task}.evaluate"],
        }.items()
    }

    undeclared = {}
    for name, (command, declared) in stages.items():
        entries = {command.split()[2], *loaded_by_name.get(name, [])}
        modules = entries.union(*map(graph.find_upstream_modules, entries))
        modules |= {module.rsplit(".", depth)[0] for module in modules for depth in range(1, 4)}
        files = sorted(str(f) for f in map(file_of, modules) if not any(map(f.is_relative_to, declared)))
        if files:
            undeclared[name] = files
    assert undeclared == {}


def test_editing_an_indirect_import_marks_its_stages_alone(workspace):
    with (workspace.root / "dranmodel/layers/pyramid.py").open("a") as file:
        file.write("# edited\n")
    changed = set(json.loads(workspace.run("dvc", "status", "--json").output))
    assert {"train@makeup", "evaluate@makeup"} <= changed
    assert not {"shard@mt", "draw@mt", "pretrained"} & changed


def test_the_cluster_is_no_stages_parameter(workspace):
    workspace.set({"cluster.workers": 2})
    assert json.loads(workspace.run("dvc", "status", "--json").output) == {}
