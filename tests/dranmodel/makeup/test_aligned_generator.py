"""What holds for `recipe: fast` whatever its weights."""

import numpy as np
import pytest
import torch

from dranmodel.makeup.controls import Controls, Look
from dranmodel.makeup.fast.atlas import Atlas, sample_maps
from dranmodel.makeup.fast.networks import AlignedGenerator
from dranmodel.makeup.fast.transfer import AlignedTransfer
from dranmodel.makeup.landmarks import get_pixel_coordinates
from dranmodel.makeup.lips import correct_lip_mask
from dranmodel.makeup.regions import REGIONS
from dranmodel.photos.align import Frame
from dranmodel.photos.face import Face
from dranmodel.photos.paste_gain import GainLayer, GainPatch, paste_gain
from dranmodel.photos.tensors import stack_samples
from dranmodel.regions.geometry import covers
from dranmodel.regions.schemes import FACE
from tests.support import demo_run, drawn_faces, millions

pytestmark = pytest.mark.unit
SOURCE, REFERENCE = (stack_samples(drawn_faces(2, 128, made_up)) for made_up in (False, True))
SKIN, UPPER_LIP, MOUTH, LOWER_LIP = FACE.ids("skin", "upper_lip", "mouth", "lower_lip")


@pytest.fixture
def transfer():
    generator = AlignedGenerator(demo_run("makeup").network).requires_grad_(False)
    torch.nn.init.normal_(generator.head.weight, std=0.02)
    return AlignedTransfer(generator)


def compute_gains(transfer, reference, **controls):
    looks = [Look(transfer.encode(*reference))]
    return transfer.compute_gains(*SOURCE, looks, [0] * len(REGIONS), [Controls.of(**controls)])[0]


def test_default_generator_is_small(transfer):
    assert millions(transfer.generator) < 0.5


def test_warp_to_the_atlas_and_back_returns_each_pixel_to_its_position():
    atlas, masks = Atlas(128), SOURCE[1]
    landmarks, positions = atlas.locate(masks)
    restored = sample_maps(positions.permute(0, 3, 1, 2), atlas.invert_warp(landmarks, positions, 128))
    y, x = torch.meshgrid(*[get_pixel_coordinates(128, masks.device)] * 2, indexing="ij")
    pixel_errors = 64 * (restored - torch.stack([x, y])).norm(dim=1)
    assert pixel_errors[covers(masks, "left_eye", "right_eye", "nose", "upper_lip", "lower_lip")].max() < 0.3


def test_face_given_itself_as_the_reference_keeps_its_colors(transfer):
    changes = [
        (transfer.apply_defaults(SOURCE, faces).float() - SOURCE[0]).abs().max() for faces in (SOURCE, REFERENCE)
    ]
    assert changes[0] <= 2 < 20 < changes[1]


def test_regions_partition_the_gain(transfer):
    whole = compute_gains(transfer, REFERENCE)
    parts = [compute_gains(transfer, REFERENCE, regions=[name]) for name in REGIONS]
    assert all((part.skin + part.lips).abs().max() > 0.01 for part in parts)
    assert torch.allclose(sum(part.skin for part in parts), whole.skin, atol=1e-5)
    eyes = covers(SOURCE[1], "left_eye", "right_eye")
    assert compute_gains(transfer, REFERENCE, regions=["cheeks"]).skin.abs().amax(1)[eyes].max() < 1e-3


def test_eye_that_the_reference_lacks_gets_no_makeup(transfer):
    masks = REFERENCE[1].masked_fill(covers(REFERENCE[1], "left_eye"), SKIN)
    gain = compute_gains(transfer, (REFERENCE[0], masks), regions=["eyes"]).skin.abs().amax(1)
    assert gain[covers(SOURCE[1], "left_eye")].max() == 0 < gain[covers(SOURCE[1], "right_eye")].max()


def test_lipstick_edge_follows_the_image_and_not_a_coarse_mask():
    y, x = np.mgrid[:800, :800]
    radius = np.hypot((x - 400) / 2, y - 400)
    image = np.where((radius < 60)[..., None], (180, 90, 100), (210, 170, 150)).astype(np.uint8)
    face = Face.of(image, np.where(radius[4::8, 4::8] < 63, UPPER_LIP, SKIN).astype(np.uint8))
    canvas, halving = image.copy(), np.full((64, 64, 3), -0.5, np.float32)
    paste_gain(canvas, face.view(face.frame, 64), GainPatch([GainLayer(halving, [UPPER_LIP], is_glossy=True)], 0))
    gain = canvas[..., 0] / image[..., 0]
    assert gain[radius < 44] == pytest.approx(0.5, abs=0.01)
    assert gain[radius > 61].min() > 0.85


def test_gain_keeps_the_relative_contrast_of_fine_texture():
    image = np.random.default_rng(0).integers(120, 160, (600, 600, 3), np.uint8)
    face, canvas = Face.of(image, np.full((600, 600), SKIN, np.uint8)), image.copy()
    layer = GainLayer(np.full((32, 32, 3), -0.5, np.float32), [SKIN])
    paste_gain(canvas, face.view(face.frame, 32), GainPatch([layer], 0))
    assert np.abs(canvas - image / 2).max() <= 0.51


@pytest.mark.parametrize(
    ("color", "expected"), [((170, 115, 120), LOWER_LIP), ((200, 190, 175), MOUTH), ((40, 15, 15), MOUTH)]
)
def test_parsed_opening_is_closed_only_if_it_has_the_color_of_the_lips(color, expected):
    mask = np.full((128, 128), SKIN, np.uint8)
    mask[50:62, 30:98], mask[62:67, 30:98], mask[67:80, 30:98] = UPPER_LIP, MOUTH, LOWER_LIP
    mask[44:50, 63:66] = UPPER_LIP
    image = np.where((mask == MOUTH)[..., None], color, (130, 88, 85)).astype(np.uint8)
    corrected = correct_lip_mask(Face(image, Frame.upright(64, 64, 128), mask, whole=False)).mask
    assert (corrected[64, 64], corrected[45, 64], corrected[52, 64]) == (expected, SKIN, UPPER_LIP)
    assert np.array_equal(correct_lip_mask(Face.of(image, mask)).mask, mask)
