import json

import numpy as np
import pytest

from dranmodel.errors import DranError
from dranmodel.photos.read_mask import read_mask
from dranmodel.regions.schemes import FACE, SCHEMES, STREET

pytestmark = pytest.mark.unit

IMAGE = np.zeros((4, 8, 3), np.uint8)


def make_stripe(label, left, right, **fields):
    return {"label": label, "polygon": [[left, 0], [right, 0], [right, 7], [left, 7]], **fields}


def encode_annotation(*objects, **fields):
    return json.dumps({"imgWidth": 16, "imgHeight": 8, "objects": objects, **fields})


@pytest.fixture
def path(tmp_path):
    return tmp_path / "frame_gtFine_polygons.json"


def test_objects_are_painted_in_file_order(path):
    path.write_text(
        encode_annotation(
            make_stripe("road", 1, 15),
            make_stripe("cargroup", 2, 5),
            make_stripe("license plate", 3, 4),
            make_stripe("sky", 4, 9, deleted=1),
            make_stripe("polegroup", 8, 9),
            make_stripe("traffic light", 9, 11),
            make_stripe("unlabeled", 14, 20),
            {"label": "bus", "polygon": []},
        )
    )
    assert read_mask(path, STREET, IMAGE).tolist() == [[0, 7, 26, 26, 26, 26, 7, 7, 18, 19, 19, 19, 7, 7, 0, 0]] * 8
    assert read_mask(path, SCHEMES["cityscapes_train"], IMAGE)[0, 7:10].tolist() == [7, 0, 19]


def test_a_larger_image_gets_a_mask_of_its_size(path):
    path.write_text(encode_annotation(make_stripe("road", 0, 15), make_stripe("car", 0, 7)))
    mask = read_mask(path, STREET, np.zeros((80, 160, 3), np.uint8))
    assert mask.shape == (80, 160)
    assert (mask[:, :75] == 26).all()
    assert (mask[:, 80:] == 7).all()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "Expecting value"),
        (encode_annotation(make_stripe("road", 0, 15))[:-9], "intact copy"),
        ("[]", "not a Cityscapes polygon file"),
        ('{"objects": []}', "imgWidth: is required"),
        (encode_annotation(imgWidth=10**9), "64,000,000 pixels"),
        (encode_annotation(imgWidth=8), "not the shape of its photo"),
        (encode_annotation(make_stripe("road", 0, float("nan"))), r"objects\.0\.polygon\.1\.0"),
        (encode_annotation(make_stripe("lawn", 0, 3)), r"objects\.0\.label is 'lawn'"),
    ],
)
def test_a_damaged_file_is_rejected_by_name(path, content, message):
    path.write_text(content)
    with pytest.raises(DranError, match=rf"polygons\.json: .*{message}"):
        read_mask(path, STREET, IMAGE)


def test_polygons_need_a_street_scheme(path):
    path.write_text(encode_annotation())
    with pytest.raises(DranError, match="declare 'cityscapes'"):
        read_mask(path, FACE, IMAGE)
