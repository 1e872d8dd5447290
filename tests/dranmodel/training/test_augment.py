import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dranmodel.regions.schemes import FACE, VOID
from dranmodel.training.augment import flip, warp
from tests.support import as_batch, drawn_faces

pytestmark = pytest.mark.unit

PICTURES, MASKS, *_ = as_batch(drawn_faces(2, 64, made_up=False))


def test_a_flip_swaps_the_sides_and_a_second_one_restores_everything():
    chosen, ids = torch.tensor([True, False]), torch.tensor(FACE.mirrored())
    pictures, masks = flip(PICTURES, MASKS, chosen, ids)
    for part in ("eye", "brow", "ear"):
        left, right = FACE.ids(f"left_{part}", f"right_{part}")
        assert torch.equal(masks[0] == left, (MASKS[0] == right).flip(1))
    assert torch.equal(masks[0] == FACE.regions["lower_lip"], (MASKS[0] == FACE.regions["lower_lip"]).flip(1))
    assert torch.equal(pictures, torch.stack([PICTURES[0].flip(2), PICTURES[1]]))
    assert all(map(torch.equal, flip(pictures, masks, chosen, ids), (PICTURES, MASKS)))


@given(st.floats(0.5, 2), st.floats(-1, 1), st.floats(-0.4, 0.4))
def test_a_warp_moves_photo_and_mask_alike_and_invents_no_id(zoom, angle, shift):
    hair = (FACE.regions["hair"] == MASKS).float()[:, None].expand(-1, 3, -1, -1)
    with torch.autocast("cpu"):
        images, masks = warp(
            hair, MASKS * 10, *(torch.full(*v) for v in (((2,), zoom), ((2,), angle), ((2, 2), shift)))
        )
    assert set(masks.unique().tolist()) <= {*(MASKS * 10).unique().tolist(), VOID}
    assert (images[:, 0][masks == 10 * FACE.regions["hair"]] >= 0.249).all()
    assert set(masks[images[:, 0] > 0.76].tolist()) <= {10 * FACE.regions["hair"], VOID}
