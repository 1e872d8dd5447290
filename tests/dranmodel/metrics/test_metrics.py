import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dranmodel.losses.histogram import cumulative_histograms
from dranmodel.metrics.locality import colour_shift, mean_change
from dranmodel.metrics.pfdm import pfdm

pytestmark = pytest.mark.unit

GROUPS = {"eyes": [0, 1], "lips": [2], "skin": [3]}


def flat_face(regions, levels):
    regions = torch.tensor([[regions]])
    return cumulative_histograms(torch.tensor(levels, dtype=torch.uint8)[regions].expand(1, 3, 1, -1), regions, 4)


def test_pfdm_worked_by_hand():
    result = flat_face([0, 1, 1, 1, 2, 3, 3, 3, 4, 4], [10, 10, 0, 100, 0])
    reference = flat_face([0, 1, 2, 2, 3, 4], [61, 10, 255, 151, 99])
    scores = {name: score.item() for name, score in pfdm(result, reference, GROUPS).items()}
    assert scores == pytest.approx({"eyes": 0.2 / 4, "lips": 1, "skin": 0.2, "total": 0.8 * (0.05 + 1 + 0.2)})


def test_a_region_that_one_picture_lacks_has_no_score():
    scores = pfdm(flat_face([2, 3], [0, 0, 0, 0, 0]), flat_face([0, 3], [9, 9, 9, 51, 0]), GROUPS)
    assert scores["lips"].isnan()
    assert scores["total"].item() == pytest.approx(0.2)


@given(st.integers(0, 999))
def test_a_regions_distance_is_the_mean_gap_between_sorted_pixels(seed):
    torch.manual_seed(seed)
    pictures, regions = torch.randint(0, 256, (2, 1, 3, 6, 6), dtype=torch.uint8), torch.full((1, 6, 6), 2)
    first, second = pictures.flatten(3).sort().values.double()
    scores = pfdm(*(cumulative_histograms(picture, regions, 4) for picture in pictures), GROUPS)
    assert scores["lips"].item() == pytest.approx((first - second).abs().mean().item() / 255)


def test_change_and_shift_count_only_their_area():
    source = torch.full((1, 3, 1, 3), 100, dtype=torch.uint8)
    result, area = torch.tensor([90, 114, 0], dtype=torch.uint8).expand(1, 3, 1, 3), torch.tensor([[[1, 1, 0]]]) > 0
    assert (mean_change(result, source, area).item(), colour_shift(result, source, area).item()) == (12, 2)
