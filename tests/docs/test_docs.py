"""The docs against the product. Tests elsewhere run the longer guides: see `documented`."""

import re
import shlex
from collections import defaultdict
from typing import get_args

import numpy as np
import pytest
from PIL import Image
from pydantic import BaseModel

import dranmodel
from stages.params.schema import Params
from tests.support import ROOT, Workspace, documented

PAGES = sorted(path.relative_to(ROOT) for pattern in ("*.md", "docs/*.md") for path in ROOT.glob(pattern))
# One interpreter prints every command's help, each after a NUL, so that torch is imported once.
PRINT_USAGES = """
import runpy, sys
from dranmodel.cli.main import main
for command in sys.argv[1:]:
    print(end="\\0", flush=True)
    sys.argv = [*command.removeprefix("python -m ").split(), "--help"]
    try:
        main() if sys.argv[0] == "dran" else runpy.run_module(sys.argv[0], run_name="__main__")
    except SystemExit as error:
        assert not error.code, command
"""


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.unit
@pytest.mark.parametrize("page", PAGES, ids=str)
def test_every_link_leads_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", (ROOT / page).read_text()):
        name, _, anchor = link.partition("#")
        target = ROOT / page.parent / (name or page.name)
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


@pytest.mark.unit
def test_the_readme_lists_every_page_and_the_version_is_one():
    assert [
        page for page in PAGES if page.name != "README.md" and f"({page})" not in (ROOT / "README.md").read_text()
    ] == []
    assert f"\nversion: {dranmodel.__version__}\n" in (ROOT / "CITATION.cff").read_text()
    assert f"\n## {dranmodel.__version__}\n" in (ROOT / "CHANGELOG.md").read_text()


@pytest.mark.unit
def test_every_documented_install_uses_the_lock():
    paths = [*PAGES, "Makefile", "infra/Dockerfile", "dranmodel/workspace/files/Makefile"]
    commands = [command for path in paths for command in re.findall(r"pip install [^`\n]+", (ROOT / path).read_text())]
    assert len(commands) >= 8
    assert [command for command in commands if not re.search(r"--constraint |--no-deps |REQUIREMENTS", command)] == []


def keys_of(kind):
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        return {key for name, field in kind.model_fields.items() for key in (name, *keys_of(field.annotation))}
    return {key for inner in get_args(kind) for key in keys_of(inner)}


@pytest.mark.unit
def test_every_parameter_is_described():
    text = (ROOT / "docs/parameters.md").read_text() + "".join(
        re.findall("`table: .*", (ROOT / "docs/data.md").read_text())
    )
    named = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]+)`", text))))
    assert keys_of(Params) - named == {"defaults"}  # It holds anchors.


def test_the_readmes_first_picture(workspace):
    (script,) = (block for block in documented("README.md") if block.startswith("dran makeup"))
    workspace.run("sh", "-ec", script).succeeded()
    source, result = (Image.open(workspace.root / word) for word in (script.split()[2], script.split()[-1]))
    assert 0 < (np.asarray(source) != result).mean() < 0.6


def test_every_command_shown_takes_its_options(tmp_path):
    options = defaultdict(set)
    lines = "".join(block for page in PAGES for block in documented(page)).replace("\\\n", "").splitlines()
    for line in lines:
        if found := re.search(r"\b(dran \w+|python -m (?:stages\.\w+|(?:pipelines|infra) [\w-]+))(.*)", line):
            options[found[1]] |= {word for word in shlex.split(found[2], comments=True) if word.startswith("-")}
    assert len(options) > 25
    workspace = Workspace.fresh(tmp_path / "workspace")
    output = workspace.run("python", "-c", PRINT_USAGES, *options, COLUMNS="200").succeeded().output
    for (command, shown), usage in zip(options.items(), output.split("\0")[1:], strict=True):
        assert "usage:" in usage.lower(), command
        assert shown <= set(re.findall(r"-[\w-]+", usage)), command
