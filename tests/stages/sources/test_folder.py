"""`layout: folder`."""

import numpy as np
import pytest
from PIL import Image

from dranmodel.errors import DranError
from dranmodel.regions.schemes import Scheme
from stages.params.schema import Dataset
from stages.shards.labelling import Labelling
from stages.sources.readers import read_records
from tests.support import sharded

pytestmark = pytest.mark.unit

TABLE = {"file": "facts.csv", "photo": "file", "domain": "mood", "subject": "who"}
CLEAN = "file,who,mood\n007_a.jpg,zoë,calm\n012_b.jpg,max,glad\n"


@pytest.fixture
def facts(tmp_path):
    for name in ("Smiling/007_a.JPG", "plain/012_b.jpg"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).touch()

    def read(content=b"", **settings):
        (tmp_path / "facts.csv").write_bytes(content)
        dataset = Dataset(layout="folder", path=tmp_path, labels="parser", test_list="none", **settings)
        return [record.fault or (record.domain, record.subject) for record in read_records(dataset, parsed=True)]

    return read


def test_subfolders_and_patterns_give_domains_and_subjects(facts):
    assert facts() == [("smiling", None), ("plain", None)]
    assert facts(pattern="{subject}_*") == [("smiling", "007"), ("plain", "012")]
    assert facts(pattern="*_{domain}.jpg") == [("a", None), ("b", None)]
    assert "does not match" in facts(pattern="{subject}-*")[0]
    with pytest.raises(DranError, match=r"needs \{domain\} or"):
        facts(pattern="{person}_*")


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.replace(",", ";").replace("\n", "\r\n").encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        ("My photos,,\n,,\n" + CLEAN.upper().replace(",", " , ") + ",,\n\n").encode("utf-8-sig"),
        'note,mood,who,file\r"a, b",calm,zoë,Smiling\\007_a\r,glad,max,012_b\r'.encode(),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(facts, content):
    assert facts(content, table=TABLE) == [("calm", "zoë"), ("glad", "max")]


def test_a_table_of_subjects_survives_lost_leading_zeros(facts):
    table = {"file": "facts.csv", "subject": "id", "domain": "age"}
    assert facts(b"id,age\n7,young\n12,old\n", table=table, pattern="{subject}_*") == [("young", "007"), ("old", "012")]


def test_gaps_and_contradictions_in_a_table_are_named(facts):
    faults = facts(b"file,who,mood\n007_a.jpg,ann,\n", table=TABLE)
    assert [fault.split(" in ")[0] for fault in faults] == ["has no domain", "has no row"]
    with pytest.raises(DranError, match=r"line 4 .* contradicts"):
        facts(f"{CLEAN}012_b.jpg,max,calm\n".encode(), table=TABLE)
    with pytest.raises(DranError, match="no header row with the columns file, who, mood"):
        facts(b"name,who,mood\n", table=TABLE)


def test_own_masks_keep_their_own_scheme_and_a_wide_photo_is_cut_not_stretched(tmp_path):
    scheme, mask = Scheme(name="plants", regions={"soil": 0, "leaf": 7}), np.zeros((64, 128), np.uint8)
    mask[16:48, 48:80] = 7
    for name, pixels in (("images/fern/1.png", mask * 30), ("masks/fern/1.png", mask)):
        (tmp_path / "raw" / name).parent.mkdir(parents=True)
        Image.fromarray(pixels).save(tmp_path / "raw" / name)
    shards = sharded(tmp_path / "out", Labelling(scheme), layout="folder", path=tmp_path / "raw", labels="plants")
    photo, stored = shards.select(shards.rows[0].split, "fern")[0]
    assert shards.header.scheme == scheme
    assert np.array_equal(stored, np.pad(np.full((16, 16), 7), 8))
    assert np.array_equal(photo[..., 0], stored * 30)


def test_split_folders_and_a_wrapping_folder_are_not_domains(tmp_path):
    for name in ("train/glad/1_a.jpg", "train/calm/2_a.jpg", "Test/glad/3_a.jpg"):
        (tmp_path / "unpacked" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "unpacked" / name).touch()
    dataset = Dataset(layout="folder", path=tmp_path, labels="parser", test_list="none", pattern="{subject}_*")
    found = [(record.split, record.domain) for record in read_records(dataset, parsed=True)]
    assert found == [("test", "glad"), ("train", "calm"), ("train", "glad")]
    (tmp_path / "unpacked/train/calm/3_b.jpg").touch()
    with pytest.raises(DranError, match="subject 3 is in two split folders"):
        read_records(dataset, parsed=True)
