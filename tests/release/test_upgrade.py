"""`dran init --upgrade` between two synthetic releases."""

import pytest

from dranmodel.workspace.wheel import Wheel
from tests.support import run_cli_in_process

pytestmark = pytest.mark.unit


def create_wheel(version, files):
    files = {".gitignore": b"", **files}
    return Wheel(version, {f"dranmodel/workspace/files/{name}": content for name, content in files.items()})


@pytest.mark.parametrize(
    ("new_files", "expected"),
    [
        ({}, "stages/trial.py is not in this release"),
        ({"stages/renamed.py": b"steps = 1\n"}, "stages/trial.py has moved to stages/renamed.py"),
        ({"stages/tools/trial.py": b"steps = 2\n"}, "stages/trial.py has moved to stages/tools/trial.py"),
    ],
)
def test_an_edited_file_that_the_release_removed_is_kept_and_reported(tmp_path, monkeypatch, new_files, expected):
    old_wheel = create_wheel("1.0", {"stages/trial.py": b"steps = 1\n", "stages/unedited.py": b"pass\n"})
    old_wheel.save(tmp_path)
    for name, content in (old_wheel.workspace_files() | {"stages/trial.py": b"steps = 9\n"}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    monkeypatch.setattr(Wheel, "installed", lambda: create_wheel("2.0", new_files))

    outcome = run_cli_in_process("init", "--upgrade", cwd=tmp_path)

    outcome.refused("conflicts with your edits", expected)
    assert "unedited" not in outcome.output
    assert not (tmp_path / "stages/unedited.py").exists()
    assert (tmp_path / "stages/trial.py").read_bytes() == b"steps = 9\n"
    assert {name: (tmp_path / name).read_bytes() for name in new_files} == new_files
    assert Wheel.pinned(tmp_path).version == "2.0"
