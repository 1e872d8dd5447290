"""`dran init`, from the built wheel."""

import json
import shutil
from email import message_from_bytes
from zipfile import ZipFile

import pytest

import dranmodel
from dranmodel.workspace.wheel import Wheel
from tests.support import ISOLATED, TINY_NETWORK, contents, documented, dran, require


@pytest.fixture(scope="module")
def founder(new_user, tmp_path_factory, pretrained):
    require(*ISOLATED, "true")
    user = new_user(tmp_path_factory.mktemp("team") / "our project")
    user.run("dran", "init", ".").succeeded()
    user.keep(["mt"], ["makeup"])
    small = {"runs.makeup.steps": 4, "runs.makeup.network": TINY_NETWORK}
    user.set(small | {"demo.mt.photos": 30, "datasets.mt.size": 32, "datasets.mt.test_share": 0.3})
    user.outcome = user.run(*ISOLATED, "dvc", "repro").succeeded()
    user.set({"cluster.address": "none"})
    (team := user.root.with_name("team.git")).mkdir()
    script = """git init --quiet --bare "$TEAM"; git remote add origin "$TEAM"
    dvc remote add --default team "$TEAM.store"; git add --all; git commit --quiet --message start
    sed -i "/^  makeup: {type/d" dvc.yaml
    git -C "$TEAM" symbolic-ref HEAD "$(git symbolic-ref HEAD)"
    python -m pipelines register makeup; python -m pipelines push"""
    user.run("sh", "-ec", script, TEAM=str(team)).succeeded()
    return user


def test_the_wheel_installs_one_package_with_a_small_base(wheel):
    about = f"dranmodel-{dranmodel.__version__}.dist-info"
    with ZipFile(wheel) as file:
        assert {name.split("/")[0] for name in file.namelist()} == {"dranmodel", about}
        needs = message_from_bytes(file.read(f"{about}/METADATA")).get_all("Requires-Dist")
    heavy = [own for own in needs if own.startswith(("ray", "dvc", "prefect", "webdataset", "gradio", "pyarrow"))]
    assert len(heavy) >= 6
    assert all("extra ==" in own for own in heavy)


def test_a_workspace_runs_the_pipeline_on_the_installed_library(founder):
    assert (founder.root / "dranmodel").resolve().is_relative_to(founder.venv)
    assert dranmodel.load(founder.root / "models/makeup").card.step == 4
    assert "pfdm.total" in (founder.root / "reports/index.html").read_text()
    assert founder.run("git", "diff", "--numstat", "HEAD~", "dvc.yaml").output == "1\t1\tdvc.yaml\n"  # By `register`
    assert not founder.run("git", "ls-files", "dranmodel").output
    assert Wheel.pinned(founder.root) == Wheel.installed()  # An editable install makes the same workspace.


def test_a_git_url_gives_the_same_workspace(founder, new_user, wheel, tmp_path):
    (repository := tmp_path / "source").mkdir()
    publishing = 'cd "$0"; tar -xf "$1" --strip-components=1; git init; git add --all; git commit --message all'
    founder.run("sh", "-ec", publishing, repository, *wheel.parent.glob("*.gz")).succeeded()
    user, script = new_user(tmp_path / "home", installed=False), documented("docs/installing.md", "A workspace")[0]
    offline = {"PIP_NO_BUILD_ISOLATION": "0", "PIP_NO_DEPS": "1", "PIP_NO_CACHE_DIR": "0"}  # pip reads 0 as the flag.
    user.run("sh", "-ec", script, REPOSITORY=f"file://localhost{repository}", **offline).succeeded()
    assert (user.root / "my-project/dranmodel").resolve().is_relative_to(user.venv)
    assert contents(user.root / "my-project/vendor") == contents(founder.root / "vendor")


def test_documented_wheel_install_gives_the_same_workspace(founder, new_user, wheel, tmp_path):
    user, script = new_user(tmp_path / "home", installed=False), documented("docs/installing.md", "A workspace")[1]
    user.run("sh", "-ec", script, WHEEL=str(wheel), PIP_NO_DEPS="1").succeeded()
    assert (user.root / "my-project/dranmodel").resolve().is_relative_to(user.venv)
    assert contents(user.root / "my-project/vendor") == contents(founder.root / "vendor")


def test_a_teammate_needs_one_command_and_retrains_nothing(founder, new_user, tmp_path):
    founder.run("git", "clone", founder.root.with_name("team.git"), tmp_path / "clone").succeeded()
    teammate = new_user(tmp_path / "clone", installed=False)
    teammate.run("sh", "-ec", *documented("docs/installing.md", "A teammate's clone")).succeeded()
    assert (teammate.root / "dranmodel").resolve().is_relative_to(teammate.venv)
    assert "Running stage" not in teammate.run("dvc", "repro", "--pull").succeeded().output
    assert contents(teammate.root / "models") == contents(founder.root / "models")
    assert not teammate.run("git", "status", "--porcelain").output


@pytest.mark.slow
def test_experiments_and_flows_find_the_library(founder):
    table = founder.run("python", "-m", "stages.ablate", "makeup", "no_gate").succeeded().output
    assert "no_gate" in table.split("look_error.total")[-2]
    assert "Nothing has changed" in founder.run(*ISOLATED, "python", "-m", "pipelines", "retrain").succeeded().output


def test_an_upgrade_marks_stages_and_keeps_the_users_edits(founder, new_user, tmp_path):
    user = new_user(shutil.copytree(founder.root, tmp_path / "copy", symlinks=True))
    user.run("dran", "init").succeeded()
    library, root = (user.root / "dranmodel").resolve(), user.root
    assert library.is_relative_to(user.venv)

    def edit(path, before, after):
        assert before in path.read_text()
        path.write_text(path.read_text().replace(before, after, 1))

    (about,) = library.parent.glob("dranmodel-*.dist-info")
    edit(about / "METADATA", f"Version: {dranmodel.__version__}", "Version: 99.0")
    edit(library / "__init__.py", dranmodel.__version__, "99.0")
    for name in ("dvc.yaml", "prefect.yaml", "params.yaml", "stages/paths.py"):
        (shipped := library / "workspace/files" / name).write_text("# New\n" + shipped.read_text())
    (library / "workspace/files/stages/trial.py").rename(library / "workspace/files/stages/renamed.py")
    edit(root / "dvc.yaml", "artifacts:\n", "artifacts:\n  ours: {type: model, path: models/ours}\n")
    edit(root / "prefect.yaml", "# For a", "# Ours, for a")
    params = (root / "params.yaml").read_bytes()

    assert "train@makeup" in json.loads(user.run("dvc", "status", "--json").output)
    user.run("dvc", "repro").refused(f"pins dranmodel {dranmodel.__version__}", "99.0", "--upgrade")
    user.run("dran", "init").refused("make install", "--upgrade")
    user.run("sh", "-ec", *documented("docs/installing.md", "Upgrading")).refused("marked places in prefect.yaml\n")
    assert [path.name for path in (root / "vendor").iterdir()] == ["dranmodel-99.0-py3-none-any.whl"]
    assert "dranmodel-99.0" in (root / "requirements.txt").read_text()
    assert all((root / name).read_text().startswith("# New\n") for name in ("dvc.yaml", "stages/paths.py"))
    assert "models/ours" in (root / "dvc.yaml").read_text()
    assert "# Ours, for a" in (root / "prefect.yaml").read_text()
    assert [(root / f"stages/{name}.py").exists() for name in ("trial", "renamed")] == [False, True]
    assert (root / "params.yaml").read_bytes() == params
    user.run("dvc", "repro", "check").succeeded()
    founder.run("dran", "init", "--upgrade", root).refused("pins dranmodel 99.0", "make install")

    user.run("sh", "-ec", "git add --all; git commit --message new").succeeded()
    edit(library / "layers/dran.py", "Detailed", "Edited")
    user.run("python", "-m", "pipelines", "register", "makeup").refused("differs from the pinned one")


def test_a_folders_own_files_are_never_replaced(tmp_path):
    (tmp_path / "params.yaml").write_text("mine")
    dran("init", cwd=tmp_path).refused("already has params.yaml")
    dran("init", "--upgrade", cwd=tmp_path).refused("not a workspace")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("params.yaml", "mine")]
