"""Split, image, mask and domain directories in their common spellings."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dranmodel.errors import DranError
from stages.shards.splits import assign_splits
from stages.sources.readers import read_records
from stages.sources.roles import get_directory_roles

pytestmark = pytest.mark.unit
CELEBA = {"layout": "celebamask_hq", "labels": "celebamask_hq"}


@pytest.mark.parametrize(
    "directories",
    [
        ("train/happy", "valid/happy", "test/happy"),
        ("Training/happy", "Validation/happy", "Testing/happy"),
        ("train_set/happy", "val-set/happy", "testset/happy"),
        ("train2017/happy", "val2017/happy", "PrivateTest/happy"),
        ("train/happy", "dev/happy", "eval/happy"),
        ("happy/train", "happy/val", "happy/test"),
        ("images/train/happy", "images/val/happy", "images/test/happy"),
        ("train/img/happy", "val/img/happy", "test/img/happy"),
        ("train_images/happy", "val_images/happy", "test_images/happy"),
        ("photos/train/happy", "photos/val/happy", "photos/holdout/happy"),
        ("seg_train/seg_train/happy", "seg_val/seg_val/happy", "seg_test/seg_test/happy"),
        ("train_happy", "val_happy", "test_happy"),
        ("training/train/happy", "training/val/happy", "training/test/happy"),
    ],
)
def test_split_directories_are_recognized(list_records, directories):
    names = [f"{directory}/1.jpg" for directory in directories]
    records = list_records([*names, *(name.replace("happy", "sad") for name in names)])
    assert [records[name].split for name in names] == ["train", "validation", "test"]
    assert {record.domain for record in records.values()} == {"happy", "sad"}


@pytest.mark.parametrize(
    "expected",
    [
        {"trainA": ("train", "a"), "testA": ("test", "a"), "trainB": ("train", "b"), "testB": ("test", "b")},
        {name: (None, name) for name in ("dev", "valerie", "latest", "test_tube", "train_station", "invalid")},
        {"photos": (None, "photos"), "sketches": (None, "sketches")},
        {"mask": (None, "mask"), "no_mask": (None, "no_mask")},
        {"train/valid": ("train", "valid"), "test/valid": ("test", "valid")},
        {"Makeup": (None, "makeup"), "non_makeup": (None, "non-makeup")},
        {"testing/happy": ("test", "happy"), "testing/sad": ("test", "sad")},
    ],
)
def test_names_that_resemble_a_role_are_resolved_by_their_neighbors(list_records, expected):
    records = list_records([f"{directory}/1.png" for directory in expected])
    assert {source.removesuffix("/1.png"): (r.split, r.domain) for source, r in records.items()} == expected


@given(st.lists(st.lists(st.sampled_from(["train", "val", "test", "images", "happy"]), max_size=3), max_size=6))
def test_nothing_below_a_test_directory_is_in_another_split(paths):
    roles = get_directory_roles([("test", *path) for path in paths] + [("train", *path) for path in paths])
    assert all(roles["test", *path].split == "test" for path in paths)


@pytest.mark.parametrize(
    ("layout", "names"),
    [
        ("morph", ["Train/000001_0M20.JPG", "Test/000002_0M20.JPG"]),
        ("rafd", ["train/Rafd090_01_Kid_male_sad_left.jpg", "test/Rafd090_02_Kid_male_sad_left.jpg"]),
        ("mt", ["images/makeup/train/1.png", "images/non-makeup/test/2.png"]),
        ("celebamask_hq", ["CelebA-HQ-img/train/1.jpg", "CelebA-HQ-img/testing/2.jpg"]),
        ("celebamask_hq", ["training_images/1.jpg", "testing_images/2.jpg"]),
    ],
)
def test_built_in_layouts_keep_split_directories(list_records, layout, names):
    records = list_records(names, layout=layout)
    assert [records[name].split for name in names] == ["train", "test"]


def test_image_outside_split_directories_follows_its_test_subject(create_dataset):
    dataset = create_dataset(["train/ann_1.jpg", "test/bob_1.jpg", "extra/bob_2.jpg"], pattern="{subject}_*")
    records = read_records(dataset, parsed=True)
    assert [
        r.subject for r, split in zip(records, assign_splits(records, dataset), strict=True) if split == "test"
    ] == [
        "bob",
        "bob",
    ]


def test_hashed_splits_equal_those_of_release_0_2_0(create_dataset):
    dataset = create_dataset([f"happy/{index:03}_a.jpg" for index in range(40)], pattern="{subject}_*")
    records = read_records(dataset, parsed=True)
    splits = dict(zip((record.subject for record in records), assign_splits(records, dataset), strict=True))
    assert {subject: split for subject, split in splits.items() if split != "train"} == {
        "007": "validation",
        "026": "validation",
        "027": "test",
        "030": "test",
    }


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("{split}/p.jpg", "{split}/p_mask.png"),
        ("{split}/p.png", "{split}/p-Mask.png"),
        ("{split}/p.jpg", "{split}/mask_p.png"),
        ("{split}/p.jpg", "{split}/p.jpg.seg.png"),
        ("{split}/p.jpg", "masks/{split}/p_label.png"),
        ("{split}/images/p.jpg", "{split}/masks/p.png"),
        ("{split}/img/p.jpg", "{split}/label/p.png"),
        ("images/{split}/p.jpg", "annotations/{split}/p.png"),
        ("photos/{split}/p.jpg", "masks/{split}/p.png"),
        ("{split}_img/p.jpg", "{split}_label/p.png"),
    ],
)
def test_masks_are_paired_and_never_listed_as_images(list_records, tmp_path, image, mask):
    pairs = {image.format(split=split): mask.format(split=split) for split in ("train", "test")}
    records = list_records([*pairs, *pairs.values()], labels="celebamask_hq")
    assert {source: record.mask for source, record in records.items()} == {
        source: tmp_path / "raw" / name for source, name in pairs.items()
    }
    assert {(record.split, record.domain, record.fault) for record in records.values()} == {
        ("train", "photo", None),
        ("test", "photo", None),
    }


def test_image_named_like_a_mask_keeps_its_mask_to_itself(list_records):
    records = list_records(["a.jpg", "a_mask.jpg", "masks/a_mask.png"], labels="celebamask_hq")
    assert records["a_mask.jpg"].mask.name == "a_mask.png"
    assert records["a.jpg"].mask is None
    assert "shares the mask" in records["a.jpg"].fault


@pytest.mark.parametrize("directory", ["CelebAMaskHQ-mask", "CelebAMask_HQ_label", "labels"])
def test_celebamask_hq_merged_mask_directories(list_records, directory):
    records = list_records(["CelebA-HQ-img/0.jpg", f"{directory}/0.png"], **CELEBA)
    assert records["CelebA-HQ-img/0.jpg"].mask.parent.name == directory


@pytest.mark.parametrize("spelling", ["non_makeup", "NonMakeup", "no makeup"])
def test_mt_domain_spellings(list_records, spelling):
    names = ["images/makeup/0.png", "seg1/makeup/0.png", f"images/{spelling}/1.png", "seg1/non_makeup/1.png"]
    records = list_records(names, layout="mt", labels="bisenet")
    assert {(r.domain, r.mask.name) for r in records.values()} == {("makeup", "0.png"), ("non-makeup", "1.png")}


@pytest.mark.parametrize("layout", ["mt", "celebamask_hq", "cityscapes", "folder"])
def test_unknown_layout_lists_its_directories(list_records, layout):
    with pytest.raises(DranError, match="it has Inputs/, targets/"):
        list_records(["Inputs/1.jpg", "targets/1.png"], layout=layout, labels="mt")


def test_symlinked_subdirectory_is_rejected_but_linked_files_and_root_are_read(list_records, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/2.jpg").touch()
    list_records(["happy/1.jpg"])
    link = tmp_path / "raw/sad"
    link.symlink_to(tmp_path / "outside")
    with pytest.raises(DranError, match=r"raw/sad is a symlink to a directory.*cp -rs"):
        list_records([])
    link.unlink()
    link.mkdir()
    (link / "2.jpg").symlink_to(tmp_path / "outside/2.jpg")
    (tmp_path / "root").symlink_to(tmp_path / "raw")
    assert list(list_records([], path=tmp_path / "root")) == ["happy/1.jpg", "sad/2.jpg"]
