import shutil

import pytest

from dranmodel.errors import DranError
from stages.large_batch import switch
from stages.params.load import load_params
from tests.support import ROOT

pytestmark = pytest.mark.unit


@pytest.fixture(autouse=True)
def _params(tmp_path, monkeypatch):
    shutil.copy(ROOT / "params.yaml", tmp_path)
    monkeypatch.chdir(tmp_path)


def test_it_scales_the_named_run_alone_and_only_once():
    before = load_params().runs
    for _ in range(2):
        switch(32, ["faces"])
        after = load_params().runs
        run = after["faces"]
        assert (run.batch_size, run.learning_rate, run.discriminator_learning_rate) == (32, 0.008, 0.004)
        assert (run.steps, run.validation.every, run.validation.pictures) == (188, 62, 16)
        assert run.average_decay == pytest.approx(0.999**4)
        assert [key for key in before if before[key] != after[key]] == ["faces"]


def test_an_unknown_run_changes_nothing(tmp_path):
    with pytest.raises(DranError, match="lists no 'face'"):
        switch(32, ["makeup", "face"])
    assert (tmp_path / "params.yaml").read_bytes() == (ROOT / "params.yaml").read_bytes()
