import shutil

import pytest

from tests.support import ROOT

STORED = ROOT / "tests/formats/first"


@pytest.fixture(scope="session")
def create_inputs(tmp_path_factory):
    """Return a function that makes a new directory with the stored models and every kind of input file."""

    def create():
        directory = tmp_path_factory.mktemp("inputs")
        images = {
            "source": ["me", "images/a", "images/b", "images/c"],
            "source-mask": ["me-mask", "masks/a", "masks/b", "masks/c", "area"],
            "reference": ["look", "second", "lips", "looks/a"],
            "reference-mask": ["look-mask", "second-mask", "lips-mask", "look-masks/a"],
        }
        for stored_name, names in images.items():
            for name in names:
                (directory / name).parent.mkdir(exist_ok=True)
                shutil.copy(STORED / f"{stored_name}.png", directory / f"{name}.png")
        for name in ("makeup", "faces", "expression"):
            shutil.copytree(STORED / name, directory / "models" / name)
        shutil.copy(ROOT / "labels/celebamask_hq.json", directory / "scheme.json")
        return directory

    return create
