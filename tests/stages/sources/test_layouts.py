"""The six native layouts, and their repackagings."""

import shutil
from collections import defaultdict

import numpy as np
import pytest
from PIL import Image

from dranmodel.errors import DranError
from dranmodel.regions.convert import renumber
from dranmodel.regions.schemes import FACE, SCHEMES, STREET
from stages.params.schema import Dataset
from stages.shards.splits import assign_splits
from stages.sources.readers import read_records
from tests.support import ROOT, sharded

pytestmark = pytest.mark.unit

CELEBA = {"layout": "celebamask_hq", "labels": "celebamask_hq"}


def listed(path, layout, **settings):
    dataset = Dataset(
        **{"layout": layout, "path": path, "labels": "parser", "test_list": ROOT / "splits/default.txt"} | settings
    )
    records = read_records(dataset, parsed=True)
    return list(zip(records, assign_splits(records, dataset), strict=True))


def touch(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def by_name(shards):
    return {row.source.split("/")[-1]: row for row in shards.rows}


@pytest.fixture
def celeba(drawn, tmp_path):
    return shutil.copytree(drawn("celebamask_hq", 6), tmp_path / "raw")


def test_celebamask_hq_takes_domains_and_splits_from_its_text_files(celeba, tmp_path):
    indices = [0, 162_770, 162_771, 182_637, 182_638, 202_598]
    rows = "".join(f"{number}   {index}   {index + 1:06}.jpg\r\n" for number, index in enumerate(indices))
    (celeba / "CelebA-HQ-to-CelebA-mapping.txt").write_text("idx  orig_idx  orig_file\r\n" + rows)
    rows = "".join(f"{number}.jpg  1 {1 if number % 2 else -1} {1 if number < 2 else -1}\n" for number in range(6))
    (celeba / "CelebAMask-HQ-attribute-anno.txt").write_text("6\nBald Male Smiling\n" + rows)
    rows = by_name(sharded(tmp_path / "out", path=celeba, **CELEBA))
    assert [rows[f"{number}.jpg"].split for number in range(6)] == ["train"] * 2 + ["validation"] * 2 + ["test"] * 2
    assert [rows[f"{number}.jpg"].domain for number in range(6)] == ["female", "male"] * 3
    rows = by_name(sharded(tmp_path / "out", path=celeba, attribute="smiling", **CELEBA))
    assert [rows[f"{number}.jpg"].domain for number in (1, 2)] == ["smiling", "not_smiling"]
    with pytest.raises(DranError, match="no column 'Smilng'"):
        sharded(tmp_path / "out", path=celeba, attribute="Smilng", **CELEBA)


def test_merged_masks_equal_the_parts_and_renumbered_photos_are_not_joined_to_attributes(celeba, tmp_path):
    official = sharded(tmp_path / "official", path=celeba, size=256, **CELEBA)
    (celeba / "train_label").mkdir()
    for split in ("train", "validation", "test"):
        selection = official.select(split, None)
        for row, (_, mask) in zip(selection.rows, selection, strict=True):
            assert set(FACE.ids("skin", "nose", "left_eye", "lower_lip", "hair")) <= set(np.unique(mask))
            Image.fromarray(mask).save(celeba / "train_label" / row.source.split("/")[-1].replace("jpg", "png"))
    (celeba / "CelebA-HQ-img").rename(celeba / "train_img")
    merged = sharded(tmp_path / "merged", path=celeba, size=256, **CELEBA)
    assert sorted(row.content for row in merged.rows) == sorted(row.content for row in official.rows)
    assert merged.domains() == ["face"]


def test_cityscapes_tests_on_val_and_reads_both_numberings_and_unpackings(drawn, tmp_path):
    raw = shutil.copytree(drawn("cityscapes", 14), tmp_path / "raw")
    for top in ("leftImg8bit", "gtFine"):
        shutil.copytree(raw / top / "val", raw / top / "test")
    for path in list(raw.rglob("*labelIds.png")):
        ids = renumber(np.asarray(Image.open(path)), STREET, SCHEMES["cityscapes_train"])
        Image.fromarray(ids).save(str(path).replace("labelIds", "labelTrainIds"))
        shutil.copy(path, str(path).replace("labelIds", "instanceIds"))
    label_ids = sharded(tmp_path / "ids", layout="cityscapes", path=raw, labels="cityscapes")
    assert len(label_ids.rows) == 14
    assert all((row.split == "test") == ("/val/" in row.source) for row in label_ids.rows)
    for top in ("leftImg8bit", "gtFine"):
        (raw / f"{top}_trainvaltest").mkdir()
        (raw / top).rename(raw / f"{top}_trainvaltest" / top)
    train_ids = sharded(tmp_path / "train", layout="cityscapes", path=raw, labels="cityscapes_train")
    for (photo, one), (_, other) in zip(label_ids.select("test", None), train_ids.select("test", None), strict=True):
        assert photo.shape == (32, 64, 3)
        assert np.array_equal(np.where(np.isin(one, STREET.void), 0, one), other)
    for path in list(raw.rglob("*labelTrainIds.png")):
        path.replace(str(path).replace("labelTrainIds", "labelIds"))
    with pytest.raises(DranError, match=r"holds ids \[255\], but the 'cityscapes' scheme"):
        sharded(tmp_path / "wrong", layout="cityscapes", path=raw, labels="cityscapes")


def test_morph_groups_by_age(tmp_path):
    groups = {20: "11-20", 21: "21-30", 40: "31-40", 50: "41-50", 51: "51+"}
    touch(tmp_path, [f"Album2/000123_{number:02}{'MF'[number % 2]}{age}.JPG" for number, age in enumerate(groups)])
    assert [(r.subject, r.domain) for r, _ in listed(tmp_path, "morph")] == [("000123", g) for g in groups.values()]


def test_rafd_leaves_out_the_profile_cameras(tmp_path):
    touch(tmp_path, [f"Rafd{camera:03}_07_Kid_male_contemptuous_left.jpg" for camera in (0, 45, 90, 135, 180)])
    assert [(r.source[4:7], r.subject, r.domain) for r, _ in listed(tmp_path, "rafd")] == [
        (camera, "07", "contemptuous") for camera in ("045", "090", "135")
    ]
    assert len(listed(tmp_path, "rafd", cameras=[90])) == 1


@pytest.mark.parametrize(
    ("layout", "name"), [("morph", "{subject:06}_{n}M{n}5.JPG"), ("rafd", "Rafd090_{subject}_G{n}_male_sad_left.jpg")]
)
def test_a_person_stays_in_one_split_as_the_dataset_grows(tmp_path, layout, name):
    splits = defaultdict(set)
    for subjects, photos in ((60, 3), (90, 5)):
        touch(tmp_path, [name.format(subject=subject, n=n) for subject in range(subjects) for n in range(1, photos)])
        for record, split in listed(tmp_path, layout):
            splits[record.subject].add(split)
    assert {tuple(own) for own in splits.values()} == {("train",), ("validation",), ("test",)}


def test_a_listed_photo_takes_its_person_along(tmp_path):
    raw = touch(tmp_path / "raw", ["000001_0M20.JPG", "000001_1M35.JPG", "000002_0F20.JPG"])
    (tmp_path / "list.txt").write_text("000001_0M20.JPG", "utf-16")
    assert [split == "test" for _, split in listed(raw, "morph", test_list=tmp_path / "list.txt")] == [
        True,
        True,
        False,
    ]


def test_mc_is_test_references_only(tmp_path):
    touch(tmp_path, [f"{number}.jpg" for number in range(50)])
    assert {(record.domain, split) for record, split in listed(tmp_path, "mc")} == {("makeup", "test")}


@pytest.mark.parametrize("layout", ["morph", "rafd"])
def test_a_misnamed_photo_is_a_fault(tmp_path, layout):
    assert "is not named" in listed(touch(tmp_path, ["holiday.jpg"]), layout)[0][0].fault
