"""Landmarks, rendered looks, and the scores built on them."""

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dranmodel.makeup.baseline import region_histograms
from dranmodel.makeup.cases import NOISE_SIZE, create_rendered_case, create_self_augmented_case, measure_skin_lightness
from dranmodel.makeup.landmarks import find_landmarks
from dranmodel.makeup.regions import GROUPS
from dranmodel.metrics.color import compute_cie76, convert_to_lab
from dranmodel.metrics.pfdm import pfdm
from dranmodel.photos.tensors import stack_samples
from dranmodel.regions.geometry import covers
from dranmodel.regions.schemes import FACE
from tests.support import drawn_faces

pytestmark = pytest.mark.unit
BARE, MADE_UP = (stack_samples(drawn_faces(2, 192, made_up)) for made_up in (False, True))


def test_lab_agrees_with_opencv():
    colors = torch.rand(1, 3, 32, 32)
    expected = cv2.cvtColor(colors[0].permute(1, 2, 0).numpy(), cv2.COLOR_RGB2LAB)
    assert np.abs(convert_to_lab(colors)[0].permute(1, 2, 0).numpy() - expected).max() < 0.5
    assert compute_cie76(torch.zeros(1, 3, 1, 1), torch.ones(1, 3, 1, 1)).item() == pytest.approx(100, abs=0.01)


@given(angle=st.floats(-30, 30), zoom=st.floats(0.7, 1.1))
def test_landmarks_move_with_the_face(angle, zoom):
    matrix = cv2.getRotationMatrix2D((95.5, 95.5), angle, zoom)
    moved = cv2.warpAffine(BARE[1][0].numpy(), matrix, (192, 192), flags=cv2.INTER_NEAREST)
    before, after = find_landmarks(BARE[1][:1]), find_landmarks(torch.from_numpy(moved)[None])
    assert torch.allclose(after.centers, before.centers @ torch.tensor(matrix[:, :2].T).float(), atol=0.015)
    assert torch.allclose(after.radii, zoom * before.radii, atol=0.015)


def test_missing_eye_takes_its_position_from_the_other_features():
    masks = BARE[1].masked_fill(covers(BARE[1], "left_eye"), FACE.regions["skin"])
    expected, actual = find_landmarks(BARE[1]), find_landmarks(masks)
    assert expected.project_vectors(actual.centers - expected.centers).abs().max() < 0.2
    assert all(field.isfinite().all() for field in find_landmarks(torch.zeros_like(masks)))


@pytest.mark.parametrize("seed", range(4))
def test_rendered_look_changes_every_part_and_nothing_else(seed):
    case = create_rendered_case(BARE, BARE, torch.rand(2, NOISE_SIZE, generator=torch.Generator().manual_seed(seed)))
    errors = case.measure_errors(case.source[0])
    assert errors.pop("bare_skin").tolist() == [0, 0]
    assert all(values.min() > 5 for values in errors.values())
    outside = ~covers(BARE[1], "skin", "nose", "upper_lip", "lower_lip")
    assert not ((case.target != BARE[0]).any(1) & outside).any()


def test_misplaced_colors_raise_the_look_error_and_leave_pfdm_at_zero():
    case = create_rendered_case(BARE, BARE, torch.rand(2, NOISE_SIZE))
    shuffled = case.target.clone()
    pixels, area = shuffled[0].permute(1, 2, 0), case.areas["lips"][0]
    pixels[area] = pixels[area][torch.randperm(int(area.sum()))]
    histograms = (region_histograms(images, BARE[1]) for images in (shuffled, case.target))
    assert pfdm(*histograms, GROUPS)["total"][0] == 0
    assert case.measure_errors(shuffled)["lips"][0] > 3


def test_lipstick_is_darker_on_a_darker_face_but_less_so_than_the_skin():
    uniform_noise, darker = torch.rand(2, NOISE_SIZE), (BARE[0] // 2, BARE[1])
    light, dark = (create_rendered_case(faces, faces, uniform_noise) for faces in (BARE, darker))
    light_lips, dark_lips = (case.target.amax(1)[case.areas["lips"]].float().mean() for case in (light, dark))
    assert 0.58 < dark_lips / light_lips < 0.75
    assert (measure_skin_lightness(*darker) < 0.6 * measure_skin_lightness(*BARE)).all()


def test_self_augmented_source_has_lost_its_makeup():
    made_up, bare = (create_self_augmented_case(faces, torch.rand(2, NOISE_SIZE)) for faces in (MADE_UP, BARE))
    erased, unpainted = (case.measure_errors(case.source[0]) for case in (made_up, bare))
    assert torch.equal(made_up.target, MADE_UP[0])
    assert not torch.equal(made_up.reference[1], MADE_UP[1])
    for area in ("eyes", "lips"):
        assert erased[area].mean() > 2 * unpainted[area].mean()
