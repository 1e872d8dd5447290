"""The real-data benchmark's preparation, on empty files in each dataset's layout."""

import shutil
from pathlib import Path

import pytest

from benchmarks.real_faces import TEMPLATE, link_sources, parse_sources, write_params
from dranmodel.errors import DranError
from stages.check import missing_inputs
from stages.params.load import load_params
from stages.sources.readers import read_records
from tests.support import ROOT

pytestmark = pytest.mark.unit
FILES = {
    "mt": [f"{kind}/{domain}/a.png" for kind in ("images", "segs") for domain in ("makeup", "non-makeup")],
    "celebamask_hq": [f"train_{kind}_all/{index}.png" for kind in ("img", "label") for index in (0, 3999, 4000)],
    "cityscapes": ["leftImg8bit/val/ulm/ulm_0_leftImg8bit.png", "gtFine/val/ulm/ulm_0_gtFine_labelIds.png"],
    "utkface": ["10_0_0_1.jpg.chip.jpg", "24_0_1_2 .jpg.chip.jpg", "61_1_3.jpg.chip.jpg"],
    "tfeid": ["TFEID High/dfh_fear_x/f01_dfh_fx.jpg", "TFEID Slight/dfs_anger_x/f1_dfs_a.JPG"],
}


@pytest.fixture
def prepare(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "params.yaml", tmp_path)
    shutil.copytree(ROOT / "splits", tmp_path / "splits")
    for path in (Path("downloads", source, name) for source, names in FILES.items() for name in names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    Path("downloads/attributes").write_text("file,celeba_hq_id,Male,Smiling\n0.jpg,7,1,-1\n3999.jpg,8,-1,1\n")

    def run(*names):
        link_sources(parse_sources([f"{name}=downloads/{name}" for name in names]))
        write_params()
        params = load_params()
        assert list(missing_inputs(params)) == []
        return params

    return run


def test_all_sources_give_the_whole_template_and_its_domains(prepare):
    params = prepare(*FILES, "attributes")
    assert params == load_params(TEMPLATE)
    records = {key: read_records(dataset, dataset.labels == "parser") for key, dataset in params.datasets.items()}
    assert {key: [record.fault or record.domain for record in records[key]] for key in records} == {
        "mt": ["non-makeup", "makeup"],
        "celebamask_hq": ["male", "female"],
        "smiles": ["not_smiling", "smiling"],
        "cityscapes": ["street"],
        "utkface": ["21-30", "51+"],
        "tfeid": ["fear", "anger"],
    }
    assert {record.subject for record in records["tfeid"]} == {"f01"}


def test_subset_keeps_its_runs_and_later_calls_add_to_it(prepare):
    assert list(prepare("mt").runs) == ["makeup", "makeup_paper"]
    assert list(prepare("mt", "celebamask_hq", "utkface").runs) == ["makeup", "makeup_paper", "faces", "parser", "age"]
    assert "streets" in prepare("cityscapes").runs


@pytest.mark.parametrize(
    ("name", "message"),
    [("morph", "the sources are mt"), ("attributes", "also give celebamask_hq"), ("tfeid", "their parser trains")],
)
def test_unusable_sources_are_rejected_and_params_stay(prepare, name, message):
    with pytest.raises(DranError, match=message):
        prepare(name)
    assert Path("params.yaml").read_bytes() == (ROOT / "params.yaml").read_bytes()
