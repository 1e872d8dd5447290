import pytest

from stages.params.schema import Dataset
from stages.sources.readers import read_records
from tests.support import ROOT


@pytest.fixture
def create_dataset(tmp_path):
    """Create empty files below raw/, which suffice because readers decode no image, and return their dataset."""

    def create(names, layout="folder", labels="parser", **settings):
        for name in names:
            (tmp_path / "raw" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "raw" / name).touch()
        settings = {"path": tmp_path / "raw", "test_list": ROOT / "splits/default.txt"} | settings
        return Dataset(layout=layout, labels=labels, **settings)

    return create


@pytest.fixture
def list_records(create_dataset):
    def read(names, **settings):
        dataset = create_dataset(names, **settings)
        return {record.source: record for record in read_records(dataset, parsed=dataset.labels == "parser")}

    return read
