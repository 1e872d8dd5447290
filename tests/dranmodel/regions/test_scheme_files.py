import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dranmodel.api.masks import Masks
from dranmodel.errors import DranError
from dranmodel.makeup.config import MakeupRun
from dranmodel.parsing.faces import ParsedFace
from dranmodel.photos.align import Frame
from dranmodel.regions.convert import standardise
from dranmodel.regions.schemes import FACE, Scheme, describe_extra_regions, find_scheme
from stages.params.conflicts import misfits

pytestmark = pytest.mark.unit

BEARD_ERROR = r"no region 'beard'.*\"skin\": \[1, 19\]"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "custom.json"


def test_an_extra_face_class_is_named_with_the_fix(path):
    path.write_text(json.dumps({"regions": FACE.regions | {"beard": 19}}))
    with pytest.raises(DranError, match=BEARD_ERROR):
        Masks(str(path), lambda: None, {}, FACE).read(np.zeros((4, 4), np.uint8))
    run = MakeupRun(task="makeup", dataset="faces", eval_dataset="faces", steps=1)
    (message,) = misfits("makeup", run, {"faces": (256, find_scheme(str(path)))})
    assert "no region 'beard'" in message


def test_an_unrelated_scheme_gets_no_advice_to_merge_regions():
    assert not describe_extra_regions(Scheme(name="plants", regions={"background": 0, "leaf": 1, "stem": 2}), FACE)


def test_a_face_region_may_list_several_ids(path):
    path.write_text(json.dumps({"regions": FACE.regions | {"skin": [1, 19], "nose": [2]}}))
    mask = Masks(str(path), lambda: None, {}, FACE).read(np.array([[1] * 8 + [19, 2]], np.uint8))
    assert mask.tolist() == [[1] * 9 + [2]]


def test_a_parser_uses_the_scores_of_every_listed_id():
    scheme = Scheme(name="beard", regions={"background": 0, "skin": [1, 2]})
    scores = np.tile(np.float32([0.3, 0.1, 0.6]), (8, 8, 1))
    assert scheme.id_count() == 3
    assert (ParsedFace(np.zeros((8, 8, 3), np.uint8), Frame.upright(4, 4, 8), scores, scheme).mask(8) == 1).all()


@given(st.lists(st.integers(0, 255), min_size=2, max_size=12, unique=True), st.data())
def test_listed_ids_become_the_first_and_survive_serialization(ids, data):
    split = data.draw(st.integers(1, len(ids) - 1))
    scheme = Scheme(name="plants", regions={"soil": ids[:split], "leaf": ids[split:]})
    assert standardise(np.array([ids], np.uint8), scheme).tolist() == [
        [ids[0]] * split + [ids[split]] * (len(ids) - split)
    ]
    assert Scheme.model_validate_json(scheme.model_dump_json()) == scheme


def test_a_stored_scheme_keeps_its_json_even_with_duplicate_colors():
    stored = {"name": "plants", "regions": {"soil": 0, "leaf": 1}, "void": [], "binary": False, "reliable_sides": True}
    stored["colours"] = {"soil": [0, 0, 0], "leaf": [0, 0, 0]}
    assert Scheme.model_validate(stored).model_dump(mode="json") == stored


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"regions": {"soil": 0, "leaf": 1, "leaf": 2}}', "'leaf' appears twice"),
        ('{"regions": {"soil": 0}, "regions": {"leaf": 1}}', "'regions' appears twice"),
        ('{"regions": {"a": 0, "b": 1}, "colours": {"a": [0, 0, 0], "b": [0, 0, 0]}}', "a and b have the same color"),
        ('{"regions": {"soil": [0, 1], "leaf": 1}}', r"same id twice \(1\)"),
        ('{"regions": {"soil": [0, 255]}, "void": 255}', "id 255 is both"),
        ('{"regions": {"soil": [0, 2], "leaf": 1}, "binary": true}', "a binary scheme"),
        ('{"regions": {"soil": [0, 256]}}', "soil.*256"),
        ('{"regions": {"soil": []}}', r"regions\.soil"),
        ('["soil", "leaf"]', "must hold an object"),
    ],
)
def test_an_ambiguous_scheme_file_is_rejected(path, content, message):
    path.write_text(content)
    with pytest.raises(DranError, match=rf"custom\.json is not a label scheme.*{message}"):
        find_scheme(str(path))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_scheme_files_saved_on_windows_are_read(path, encoding):
    path.write_text(json.dumps({"regions": {"soil": 0, "leaf": 1}}, indent=2), encoding, newline="\r\n")
    assert find_scheme(str(path)) == Scheme(name="custom", regions={"soil": 0, "leaf": 1})
