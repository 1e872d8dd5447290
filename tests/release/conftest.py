"""The built wheel, installed outside the checkout. Its dependencies are borrowed, which spares 6 GB."""

import os
import subprocess
import sys
import sysconfig

import pytest

from tests.support import ROOT, Workspace


def new_environment(folder):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    (packages,) = folder.glob("lib/python*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))  # Which leaves out the editable install
    (folder / "bin/pip").touch(0o755)  # So that `make install` keeps it
    return folder


class User(Workspace):
    def __init__(self, root, venv):
        super().__init__(root)
        self.venv = venv

    def environment(self):
        usual = super().environment()
        identity = {f"GIT_{role}_{key}": "test" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}
        return usual | identity | {"PATH": f"{self.venv / 'bin'}{os.pathsep}{usual['PATH']}", "PIP_NO_INDEX": "1"}

    def install(self, wheel):
        self.run("python", "-m", "pip", "install", "--force-reinstall", "--no-deps", wheel).succeeded()


@pytest.fixture(scope="session")
def wheel(once):
    """By way of the source distribution, so that it too is complete."""

    def build(folder):
        subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "sdist", "-d", folder], cwd=ROOT, check=True)
        options = "--quiet", "--no-deps", "--no-build-isolation", "--no-index", "--no-cache-dir"
        subprocess.run([sys.executable, "-m", "pip", "wheel", *options, *folder.glob("*.gz")], cwd=folder, check=True)

    return next(once("wheel", build).glob("*.whl"))


@pytest.fixture(scope="session")
def new_user(wheel):
    def user(folder, installed=True):
        """With the library, in a folder beside their environment; without, the environment is the folder's own."""
        folder.mkdir(exist_ok=True)
        own = User(folder, new_environment(folder.with_name(f"{folder.name} venv") if installed else folder / ".venv"))
        if installed:
            own.install(wheel)
        return own

    return user
