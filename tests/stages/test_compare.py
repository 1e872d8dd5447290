import pytest
import torch

from dranmodel.errors import DranError
from dranmodel.metrics.scores import Means, replicate_weights
from stages.compare import difference, obstacle

pytestmark = pytest.mark.unit


def replicates(values):
    means = Means()
    for name, own in values.items():
        means.add(name, "model", own, replicate_weights(torch.arange(len(own))))
    return {score.name: score.replicates for score in means.scores()}


def verdict(gain, noise=0.01, guarded_gain=0.0, tolerance=0.0, least_gain=0.0):
    """Pictures differ a hundred times more than the models do, which only a paired interval sees through."""
    pictures = torch.randn(100)
    changes = {"pfdm.total": -gain + noise * torch.randn(100), "swapped.miou": guarded_gain}
    new, old = replicates({k: pictures + v for k, v in changes.items()}), replicates(dict.fromkeys(changes, pictures))
    return obstacle(difference("pfdm.total", new, old), {difference("swapped.miou", new, old): tolerance}, least_gain)


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ({"gain": 0.01}, None),
        ({"gain": -0.01}, "pfdm.total is worse"),
        ({"gain": 0, "noise": 0}, "pfdm.total is not better beyond noise"),
        ({"gain": 0.01, "least_gain": 0.02}, "pfdm.total is not better beyond noise"),
        ({"gain": 0.01, "guarded_gain": -0.01}, "swapped.miou, which is guarded, is worse"),
        ({"gain": 0.01, "guarded_gain": -0.01, "tolerance": 0.02}, None),
    ],
)
def test_only_a_real_gain_without_a_guarded_loss_passes(case, expected):
    assert verdict(**case) == expected


def test_an_equal_model_rarely_passes():
    assert sum(verdict(gain=0) is None for _ in range(100)) <= 8


def test_one_picture_decides_nothing_and_an_unknown_score_is_refused():
    new, old = (
        {"psnr": own["psnr"]} for own in (replicates({"psnr": torch.tensor([value])}) for value in (30.0, 20.0))
    )
    assert "too small" in obstacle(difference("psnr", new, old), {}, 0)
    with pytest.raises(DranError, match="'pnsr'; choose from psnr"):
        difference("pnsr", new, old)
