"""No `dran` command changes one of its input files."""

import stat

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from tests.support import contents, run_cli_in_process

pytestmark = pytest.mark.unit

MASKS = "--source-mask me-mask.png --reference-mask look-mask.png --labels celebamask_hq"
LIPS = "--reference-for lips=lips.png --mask lips.png=lips-mask.png"
SECOND = "--second-reference second.png --mask second.png=second-mask.png"
MAKEUP = f"makeup me.png look.png --model models/makeup {MASKS}"
TRANSLATE = f"translate me.png look.png --model models/expression {MASKS}"
COMMON_INPUTS = ["me-mask.png", "look.png", "look-mask.png", "lips.png", "lips-mask.png"]
SECOND_INPUTS = ["second.png", "second-mask.png"]
# A command that ends in an output option, and its input files
COMMANDS = {
    f"{MAKEUP} {LIPS} {SECOND} --area area.png -o": [
        *(*COMMON_INPUTS, *SECOND_INPUTS, "me.png", "area.png"),
        *("models/makeup/model.json", "models/parser/model.safetensors"),
    ],
    f"{MAKEUP} --parser parser.onnx --parser-labels scheme.json -o out.png --gates": [
        *("me.png", "look-mask.png", "parser.onnx", "scheme.json")
    ],
    f"{TRANSLATE} {LIPS} --area area.png -o": [*COMMON_INPUTS, "me.png", "area.png", "models/expression/model.json"],
    "translate me.png looks --model models/expression --reference-mask look-masks -o": [
        *("looks/a.png", "look-masks/a.png")
    ],
    f"synthesize me-mask.png look.png --reference-mask look-mask.png --labels scheme.json {LIPS} {SECOND} -o": [
        *(*COMMON_INPUTS, *SECOND_INPUTS, "scheme.json", "models/faces/model.safetensors")
    ],
    "parse me.png -o": ["me.png", "models/parser/model.safetensors"],
    "parse me.png --parser parser.onnx --parser-labels scheme.json -o": ["parser.onnx", "scheme.json"],
    "export models/makeup -o": ["models/makeup/model.json", "models/makeup/model.safetensors"],
}
CASES = [(command, name) for command, names in COMMANDS.items() for name in names]
SPELLINGS = ["same", "absolute", "parent", "missing parent", "symlink", "hard link", "directory symlink"]


@pytest.fixture(scope="module")
def directory(create_inputs):
    directory = create_inputs()
    (directory / "models/parser").mkdir()
    for name in ("parser.onnx", "models/parser/model.safetensors"):
        (directory / name).write_text("rejected before it is read")
    return directory


def spell_path(path, spelling, link):
    """Return another path to `path`. Spellings that need a link create it at `link`."""
    match spelling:
        case "absolute":
            return path
        case "parent":
            return path.parent / ".." / path.parent.name / path.name
        case "missing parent":
            return path.parent / "missing" / ".." / path.name
        case "symlink":
            link.symlink_to(path)
        case "hard link":
            link.hardlink_to(path)
        case "directory symlink":
            link.symlink_to(path.parent)
            return link / path.name
    return link


@pytest.mark.parametrize(("command", "name"), CASES)
def test_each_kind_of_input_is_rejected_as_an_output(directory, tmp_path, command, name):
    (output := tmp_path / ("link.onnx" if command.startswith("export") else "link.png")).hardlink_to(directory / name)
    run_cli_in_process(*command.split(), output, "--overwrite", cwd=directory).refused("same file as the input", name)


@settings(max_examples=80)
@given(st.sampled_from(CASES), st.sampled_from(SPELLINGS), st.booleans())
def test_no_combination_of_inputs_and_outputs_changes_an_input(directory, tmp_path_factory, case, spelling, overwrite):
    command, name = case
    link = tmp_path_factory.mktemp("links") / ("link.onnx" if command.startswith("export") else "link.png")
    output, before = name if spelling == "same" else spell_path(directory / name, spelling, link), contents(directory)
    outcome = run_cli_in_process(*command.split(), output, *["--overwrite"] * overwrite, cwd=directory)
    assert contents(directory) == before
    outcome.refused("same file as the input")
    assert "--overwrite" not in outcome.output


@pytest.mark.parametrize("output", ["images", "masks", "looks", "images/missing/.."])
def test_a_batch_does_not_replace_its_inputs(directory, output):
    command = "makeup images looks --source-mask masks --reference-mask look-masks --labels celebamask_hq --overwrite"
    before = contents(directory)
    run_cli_in_process(*command.split(), "-o", output, cwd=directory).refused("same file as the input")
    assert contents(directory) == before


def test_an_intermediate_step_does_not_replace_an_input(create_inputs):
    directory = create_inputs()
    (directory / "out-1.png").hardlink_to(directory / "me.png")
    outcome = run_cli_in_process(*f"{TRANSLATE} --step-by-step --overwrite -o out.png".split(), cwd=directory)
    outcome.refused("out-1.png is the same file as the input me.png")


def test_overwriting_needs_the_flag_and_keeps_the_mode(create_inputs):
    directory = create_inputs()
    (output := directory / "out.png").write_text("private")
    output.chmod(0o600)
    run_cli_in_process(*MAKEUP.split(), "-o", "missing/../out.png", cwd=directory).refused("exists", "--overwrite")
    run_cli_in_process(*MAKEUP.split(), "-o", output, "--overwrite", "--strength", "0", cwd=directory).succeeded()
    assert np.array_equal(Image.open(output), Image.open(directory / "me.png"))
    assert stat.S_IMODE(output.stat().st_mode) == 0o600
