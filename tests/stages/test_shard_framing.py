import json

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from dranmodel.parsing import faces
from dranmodel.photos.align import Frame
from dranmodel.photos.face import Face
from dranmodel.photos.framing import crop_square, is_tight_crop, portrait_frame
from dranmodel.photos.resize import resize_mask, resize_photo
from dranmodel.regions.anatomy import LIPS, Anatomy
from dranmodel.regions.schemes import FACE
from stages.cards.card import write_card
from stages.shards.labelling import Labelling
from tests.palette_parser import PALETTE, PaletteScorer, crop_mask, draw_portrait
from tests.support import sharded

pytestmark = pytest.mark.unit

SIZE = 64


@pytest.fixture
def scorer():
    return PaletteScorer()


@pytest.fixture
def build(tmp_path, scorer):
    def build_from_masks(masks, layout="folder"):
        (tmp_path / "raw").mkdir(exist_ok=True)
        for index, mask in enumerate(masks):
            Image.fromarray(PALETTE[mask]).save(tmp_path / f"raw/{index}.png")
        settings = {"layout": layout, "path": tmp_path / "raw", "labels": "parser", "size": SIZE}
        return sharded(tmp_path / "shards", Labelling(FACE, "palette@1", scorer), **settings)

    return build_from_masks


def load_sample(shards, source="0.png"):
    return shards.select(next(row.split for row in shards.rows if row.source == source), None, sources=[source])[0]


@pytest.mark.parametrize("layout", ["folder", "mc"])
def test_a_tight_crop_keeps_its_framing_after_one_parse_and_no_detection(build, scorer, monkeypatch, layout):
    monkeypatch.delattr(faces, "face_candidates")
    expected_mask = crop_mask(0, 0.56)
    shards = build([expected_mask], layout)
    image, mask = load_sample(shards)
    assert len(scorer.inputs) == 1
    assert np.abs(image.astype(int) - resize_photo(PALETTE[expected_mask], SIZE, SIZE)).mean() < 2
    assert np.mean(mask == resize_mask(expected_mask, SIZE, SIZE), where=mask > 0) > 0.95
    assert np.mean(mask > 0) > 0.6
    assert (shards.header.aligned, shards.rows[0].tight_crop, shards.rows[0].padding) == (False, True, 0)


def test_a_tall_tight_crop_keeps_its_eyes_and_lips(build):
    shards = build([crop_mask(0, 0.56, aspect=1.25)])
    face = Anatomy(load_sample(shards)[1], FACE)
    assert shards.rows[0].padding == 0
    assert 0.15 < face.centre("left_eye", "right_eye")[1] / SIZE < 0.4
    assert 0.6 < face.centre(*LIPS)[1] / SIZE < 0.85


def test_a_corrected_tight_crop_keeps_its_framing(build, tmp_path, scorer):
    expected_mask = crop_mask(0, 0.56)
    (tmp_path / "raw/masks").mkdir(parents=True)
    Image.fromarray(expected_mask).save(tmp_path / "raw/masks/0.png")
    mask = load_sample(build([expected_mask]))[1]
    assert np.mean(mask == resize_mask(expected_mask, SIZE, SIZE)) > 0.95
    assert not scorer.inputs


def test_portraits_are_aligned_and_the_card_reports_padding_and_tight_crops(build, tmp_path):
    masks = [crop_mask(0, 1.25), crop_mask(1, 0.92), crop_mask(2, 0.56)]
    shards = build(masks)
    eyes = Anatomy(load_sample(shards)[1], FACE).centre("left_eye", "right_eye")
    assert eyes / SIZE == pytest.approx([0.5, 0.47], abs=0.03)
    assert build(masks).rows == shards.rows  # Reused samples keep their padding.
    write_card(shards, [], tmp_path / "card.json", tmp_path / "plots")
    card = json.loads((tmp_path / "card.json").read_text())
    assert (card["aligned"], card["tight_crops"]) == (True, 1)
    assert card["padding"] == pytest.approx({"mean": 0.07, "max": 0.21}, abs=0.06)


def test_the_manifest_has_only_the_columns_of_format_1(build):
    columns = pq.read_schema(build([crop_mask(0, 0.56)]).folder / "manifest.parquet").names
    assert (len(columns), columns[-1]) == (15, "inputs")


def test_a_model_of_tight_crops_frames_a_portrait_like_its_training_images(build):
    training_mask = load_sample(build([crop_mask(0, 0.56)]))[1]
    mask = draw_portrait()[0]
    face = Face.of(PALETTE[mask], mask)
    frame = portrait_frame(face, aligned=False, skin_share=np.mean(training_mask == FACE.regions["skin"]))
    applied, trained = (Anatomy(labels, FACE).centre(*LIPS) for labels in (frame.cut_mask(mask, SIZE), training_mask))
    assert applied == pytest.approx(trained, abs=0.06 * SIZE)


def test_a_small_face_in_a_corner_is_not_a_tight_crop():
    frame = Frame.upright(0, 0, 100)
    assert frame.measure_padding((500, 500)) == 0.75
    assert not is_tight_crop(frame, (500, 500))


@given(
    st.integers(20, 300), st.integers(20, 300), st.floats(0, 1), st.floats(0, 1), st.floats(10, 500), st.floats(-1, 1)
)
def test_padding_matches_the_warp_and_a_square_crop_has_none(height, width, x, y, side, angle):
    frame = Frame(np.array([x * width, y * height]), side * np.array([np.cos(angle), np.sin(angle)]))
    inside = frame.cut_mask(np.ones((height, width), np.uint8), 200)
    assert frame.measure_padding((height, width)) == pytest.approx(1 - inside.mean(), abs=0.03)
    assert crop_square(frame, (height, width)).measure_padding((height, width)) == 0
