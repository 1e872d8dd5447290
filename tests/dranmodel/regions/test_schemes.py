import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from dranmodel.errors import DranError
from dranmodel.regions.convert import renumber, standardise
from dranmodel.regions.geometry import grown_box
from dranmodel.regions.schemes import FACE, SCHEMES, find_scheme
from tests.support import drawn_faces

pytestmark = pytest.mark.unit


@pytest.mark.parametrize(
    ("scheme", "standard_ids"),
    [
        ("mt", [0, 1, 6, 7, 4, 5, 2, 11, 10, 12, 13, 8, 9, 17]),
        ("scgan", [0, 5, 7, 8, 1, 9, 4, 6, 2, 11, 17, 10, 13, 12]),
        ("bisenet", [0, 1, 6, 7, 4, 5, 3, 8, 9, 15, 2, 10, 11, 12, 17, 16, 18, 13, 14]),
    ],
)
def test_every_id_converts_by_its_region(scheme, standard_ids):
    ids = np.arange(len(standard_ids), dtype=np.uint8)[None]
    assert renumber(ids, SCHEMES[scheme], FACE)[0].tolist() == standard_ids


def test_stray_ids_are_listed_beside_the_allowed_ones():
    with pytest.raises(DranError, match=r"ids \[15, 300\].*'mt'.*\[0, 1, .*14\]"):
        standardise(np.array([[1, 15, 300]], np.uint16), SCHEMES["mt"])


def test_an_unknown_scheme_is_refused_with_the_choices():
    with pytest.raises(DranError, match=r"'bisnet'.*bisenet"):
        find_scheme("bisnet")


@pytest.mark.parametrize("mix_up", ["swapped", "speckled"])
def test_bisenet_sides_come_from_position(mix_up):
    rng = np.random.default_rng(0)
    for _, mask in drawn_faces(10, 128, made_up=False):
        muddled = mask.copy()
        for part in ("eye", "brow", "ear"):
            pair = FACE.ids(f"left_{part}", f"right_{part}")
            inside = np.isin(mask, pair)
            muddled[inside] = sum(pair) - mask[inside] if mix_up == "swapped" else rng.choice(pair, inside.sum())
        assert np.array_equal(standardise(renumber(muddled, FACE, SCHEMES["bisenet"]), SCHEMES["bisenet"]), mask)


@given(arrays(bool, (7, 9), elements=st.sampled_from([False] * 9 + [True])), st.integers(0, 4))
def test_a_grown_box_is_the_bounding_box_plus_the_margin(inside, margin):
    expected = np.zeros_like(inside)
    if inside.any():
        rows, columns = np.nonzero(inside)
        top, left = max(rows.min() - margin, 0), max(columns.min() - margin, 0)
        expected[top : rows.max() + margin + 1, left : columns.max() + margin + 1] = True
    assert np.array_equal(grown_box(torch.from_numpy(inside)[None], margin)[0], expected)


def test_train_ids_and_label_ids_give_the_same_regions():
    label_ids = [7, 8, 11, 12, 13, 17, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 31, 32, 33, 0]
    assert standardise(np.array([[*range(19), 255]], np.uint8), SCHEMES["cityscapes_train"])[0].tolist() == label_ids
    assert standardise(np.array([label_ids], np.uint8), SCHEMES["cityscapes"])[0].tolist() == label_ids
    with pytest.raises(DranError, match=r"holds ids \[19, 20, "):
        standardise(np.array([label_ids], np.uint8), SCHEMES["cityscapes_train"])


def test_a_users_scheme_with_face_names_converts_like_a_built_in_one(tmp_path):
    (tmp_path / "mine.json").write_text('{"regions": {"background": 0, "hair": 1, "skin": 2}}', "utf-8-sig")
    assert standardise(np.array([[0, 1, 2]], np.uint8), find_scheme(str(tmp_path / "mine.json"))).tolist() == [
        [0, 13, 1]
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"regions": {"a": 1, "b": 1}}', "same id"), ('{"regoins": {}}', "did you mean regions"), ("[1", "Expecting")],
)
def test_a_faulty_scheme_file_is_refused(tmp_path, text, message):
    (tmp_path / "mine.json").write_text(text)
    with pytest.raises(DranError, match=rf"mine\.json is not a label scheme.*{message}"):
        find_scheme(str(tmp_path / "mine.json"))
