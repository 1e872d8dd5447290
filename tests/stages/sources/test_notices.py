"""The warnings of the `shard` stage."""

import numpy as np
import pytest
from PIL import Image

from stages.params.schema import Params
from stages.shard import shard
from stages.sources.notices import describe_empty_splits

pytestmark = pytest.mark.unit


@pytest.fixture
def get_warnings(create_dataset, tmp_path, monkeypatch, capsys):
    """Shard 12 subjects, whom the default shares all put into train."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "labels").mkdir()
    (tmp_path / "labels/plants.json").write_text('{"regions": {"soil": 0, "leaf": 1}}')
    (tmp_path / "raw").mkdir()
    random = np.random.default_rng(0)
    for index in range(12):
        Image.fromarray(random.integers(0, 256, (16, 16, 3), np.uint8)).save(f"raw/j{index}_{index}.png")
        Image.new("L", (16, 16), 1).save(f"raw/j{index}_{index}_mask.png")

    def run(**settings):
        dataset = create_dataset([], labels="plants", size=16, pattern="{subject}_{domain}", **settings)
        shard(Params(demo={}, parsers={}, datasets={"plants": dataset}, runs={}), "plants")
        return [line for line in capsys.readouterr().err.splitlines() if line.startswith("warning: ")]

    return run


def test_empty_splits_are_reported_unless_their_share_is_zero(get_warnings):
    validation_warning, test_warning = get_warnings()
    assert "empty validation split" in validation_warning
    assert "datasets.plants.test_share" in test_warning
    assert get_warnings(test_share=0, validation_share=0) == []
    assert get_warnings(test_share=0.3, validation_share=0.3) == []


def test_exclude_entry_that_matches_nothing_is_named(get_warnings):
    (warning,) = get_warnings(exclude=["j3", "j4_4.png", "nobody"], test_share=0, validation_share=0)
    assert "datasets.plants.exclude: 'nobody' matches no subject" in warning


def test_images_below_the_first_bin_are_counted(get_warnings):
    (warning,) = get_warnings(bins=[3, 8], test_share=0, validation_share=0)
    assert "3 image(s) have a number below 3" in warning


def test_test_only_layout_gets_no_warning(create_dataset):
    assert list(describe_empty_splits("mc", create_dataset([], layout="mc"), ["test"])) == []
    (message,) = describe_empty_splits("portraits", create_dataset([]), ["test"])
    assert "no training images" in message
