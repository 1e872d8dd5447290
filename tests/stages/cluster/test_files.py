"""Inputs and checkpoints on their way through a shared folder."""

import os
import shutil
from pathlib import Path

import pytest

from dranmodel.errors import DranError
from dranmodel.training.checkpoints import checkpoint_path
from stages.cluster.inputs import node_workspace, upload
from stages.cluster.mirror import Mirror
from stages.cluster.storage import Storage
from stages.params.schema import Cluster
from tests.support import contents

pytestmark = pytest.mark.unit


@pytest.fixture
def storage(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DRAN_CACHE", str(tmp_path / "cache"))
    (tmp_path / "shared é").mkdir()
    return Storage(Cluster(storage=str(tmp_path / "shared é")))


def written(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    return list(map(Path, files))


def test_a_file_travels_once_and_a_damaged_one_is_never_used(storage):
    files = upload(storage, written({"data/a.tar": "one", "data/b.tar": "two", "c.tar.gz": "one"}))
    stored = {path: path.stat().st_ino for path in Path("shared é/files").iterdir()}
    assert len(stored) == 2
    with node_workspace(storage, files) as root:
        assert [(root / path).read_text() for path in files] == ["one", "one", "two"]
    assert not root.exists()

    changed = upload(storage, written({"data/a.tar": "one", "data/b.tar": "new"}))
    assert {path: path.stat().st_ino for path in stored} == stored
    for path in Path("shared é/files").iterdir():
        path.write_text("bad")
    with node_workspace(storage, files) as root:  # From the cache
        assert (root / "data/b.tar").read_text() == "two"
    with pytest.raises(DranError, match="is damaged; delete it"), node_workspace(storage, changed):
        pass


def test_the_cache_drops_what_is_old_or_left_behind_but_spares_a_running_worker(storage):
    old = upload(storage, written({"old.tar": "old"}))
    written({"cache/workers/killed/step-00000001.safetensors": "large"})
    with node_workspace(storage, old) as running:
        os.utime(running / "old.tar", (0, 0))
        with node_workspace(storage, {}) as other:
            assert set(Path("cache/workers").resolve().iterdir()) == {running, other}
        assert (running / "old.tar").read_text() == "old"
    assert not list(Path("cache/files").iterdir())


def test_the_storage_keeps_two_checkpoints_and_spares_a_longer_runs(storage):
    longer, shorter = (Mirror(storage, Path("run"), Path(f"to {steps}"), steps) for steps in (9, 3))
    for mirror, steps in ((longer, (7, 8, 9)), (shorter, (1, 2, 3))):
        for step in steps:
            written({checkpoint_path(mirror.folder, step): str(step), mirror.folder / "losses.csv": str(step)})
            mirror.push(mirror.changed())
    assert sorted(path.read_text() for path in Path("shared é/run").glob("step-*")) == ["2", "3", "8", "9"]
    other = Mirror(storage, Path("run"), Path("elsewhere"), 5)
    other.pull_checkpoint()
    other.pull_rest()
    assert contents(other.folder) == {checkpoint_path(Path(), 3): b"3", Path("losses.csv"): b"3"}


def test_a_checkpoint_cut_short_is_not_the_one_that_moves_to_the_cluster(storage):
    written({"run/step-00000002.safetensors": "whole", "run/.step-4.abcdefgh.partial/step-00000004.safetensors": "ha"})
    Mirror(storage, Path("run"), Path("run"), 9).push_if_ahead()
    assert contents(Path("shared é/run")) == {checkpoint_path(Path(), 2): b"whole"}


def test_a_share_that_is_not_mounted_is_refused(storage, tmp_path):
    shutil.rmtree("shared é")
    with pytest.raises(DranError, match=r"cannot open cluster\.storage"):
        Storage(Cluster(storage=str(tmp_path / "shared é")))
