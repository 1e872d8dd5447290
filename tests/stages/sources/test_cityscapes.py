"""Cityscapes' repackagings, and the choice between its label files and polygons."""

import json

import numpy as np
import pytest
from PIL import Image

from dranmodel.photos.read_mask import read_mask
from dranmodel.regions.convert import renumber
from dranmodel.regions.schemes import SCHEMES, STREET

pytestmark = pytest.mark.unit
IMAGE = "leftImg8bit/val/ulm/ulm_0_leftImg8bit.png"
LABELS = "gtFine/val/ulm/ulm_0_gtFine_labelIds.png"
POLYGONS = "gtFine/val/ulm/ulm_0_gtFine_polygons.json"


def draw_labels():
    """Sky above a slanted road, with a parking area, which has no train id."""
    rows, columns = np.mgrid[:1024, :2048]
    ids = np.where(rows > 400 + columns / 7, *STREET.ids("road", "sky")).astype(np.uint8)
    ids[900:, :400] = STREET.regions["parking"]
    return Image.fromarray(ids)


@pytest.fixture
def read_frame(create_dataset, list_records, tmp_path):
    def read(label_image, labels="cityscapes", has_polygons=True):
        create_dataset([IMAGE, LABELS])
        label_image.save(tmp_path / "raw" / LABELS)
        if has_polygons:
            road = {"label": "road", "polygon": [[0, 0], [63, 0], [63, 31], [0, 31]]}
            (tmp_path / "raw" / POLYGONS).write_text(json.dumps({"imgWidth": 64, "imgHeight": 32, "objects": [road]}))
        return list_records([], layout="cityscapes", labels=labels)[IMAGE]

    return read


@pytest.mark.parametrize("labels", ["cityscapes", "cityscapes_train"])
def test_polygons_replace_interpolated_labels(read_frame, labels):
    record = read_frame(draw_labels().resize((512, 256), Image.BILINEAR), labels)
    assert record.mask.name.endswith("_polygons.json")
    assert (read_mask(record.mask, record.scheme or SCHEMES[labels], None) == STREET.regions["road"]).all()


@pytest.mark.parametrize("size", [(2048, 1024), (512, 256)])
def test_intact_labels_are_preferred_to_polygons(read_frame, size):
    assert read_frame(draw_labels().resize(size, Image.NEAREST)).mask.name.endswith("_labelIds.png")


def test_interpolated_labels_without_polygons_are_left_for_the_conversion_to_reject(read_frame):
    record = read_frame(draw_labels().resize((512, 256), Image.BILINEAR), has_polygons=False)
    assert record.mask.name.endswith("_labelIds.png")


def test_train_scheme_reads_label_ids_as_the_train_ids_made_from_them(read_frame):
    label_image, train_scheme = draw_labels().resize((128, 64), Image.NEAREST), SCHEMES["cityscapes_train"]
    record = read_frame(label_image, "cityscapes_train")
    expected = renumber(renumber(np.asarray(label_image), STREET, train_scheme), train_scheme, STREET)
    assert np.array_equal(read_mask(record.mask, record.scheme, None), expected)
    assert STREET.regions["parking"] not in expected


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("{split}_img/a_leftImg8bit.png", "{split}_label/a_gtFine_labelIds.png"),
        ("{split}/img/a.png", "{split}/label/a.png"),
        ("images/{split}/a.png", "labels/{split}/a.png"),
        ("leftImg8bit/{split}/ulm/a_leftImg8bit.png", "gtFine/{split}/ulm/a_gtFine_labelIds.png"),
    ],
)
def test_repackagings_test_on_validation_and_leave_out_test(list_records, tmp_path, image, mask):
    names = [name.format(split=split) for split in ("train", "valid", "testing") for name in (image, mask)]
    records = list_records(names, layout="cityscapes", labels="cityscapes")
    assert [(record.source, record.mask, record.split) for record in records.values()] == [
        (names[0], tmp_path / "raw" / names[1], "train"),
        (names[2], tmp_path / "raw" / names[3], "test"),
    ]
