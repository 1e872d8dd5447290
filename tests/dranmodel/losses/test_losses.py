import math
from fractions import Fraction
from itertools import product

import pytest
import torch
import torchvision
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file

from dranmodel.backbones.vgg import VggFeatures
from dranmodel.errors import DranError
from dranmodel.losses.adversarial import gradient_penalty, hinge, least_squares, log_loss
from dranmodel.losses.histogram import cumulative_histograms, match_histograms


@pytest.mark.unit
@given(seed=st.integers(0, 999), spread=st.sampled_from([3, 256]))
def test_each_level_goes_to_the_lowest_with_at_least_its_share(seed, spread):
    torch.manual_seed(seed)
    source, reference = torch.randint(256 - spread, 256, (2, 2, 3, 4, 5), dtype=torch.uint8)
    regions, reference_regions = torch.randint(0, 3, (2, 2, 4, 5))
    own, wanted = cumulative_histograms(source, regions, 2), cumulative_histograms(reference, reference_regions, 2)
    matched = match_histograms(source, regions, own, wanted)

    def share(values, level):
        return Fraction(sum(value <= level for value in values), len(values))

    for b, channel, region in product(range(2), range(3), range(2)):
        values = source[b, channel][regions[b] == region].tolist()
        if targets := reference[b, channel][reference_regions[b] == region].tolist():
            expected = [min(t for t in targets if share(targets, t) >= share(values, value)) for value in values]
            assert matched[b, channel][regions[b] == region].tolist() == expected


@pytest.mark.unit
def test_least_squares():
    scores = torch.tensor([0.0, 0.5, 2.0])
    assert least_squares(scores, real=True).item() == pytest.approx((1 + 0.25 + 1) / 3)
    assert least_squares(scores, real=False).item() == pytest.approx((0 + 0.25 + 4) / 3)


@pytest.mark.unit
def test_hinge_and_log_losses():
    scores = torch.tensor([-2.0, 0.5, 3.0])
    assert hinge(scores, real=True).item() == pytest.approx((3 + 0.5 + 0) / 3)
    assert hinge(scores, real=False).item() == pytest.approx((0 + 1.5 + 4) / 3)
    chances = [1 / (1 + math.exp(-score)) for score in scores.tolist()]
    assert log_loss(scores, real=True).item() == pytest.approx(-sum(map(math.log, chances)) / 3)
    assert log_loss(scores, real=False).item() == pytest.approx(-sum(math.log(1 - p) for p in chances) / 3)


@pytest.mark.unit
def test_r1_and_its_gradient():
    """Each image's mean score is w * (a² + b²) / 2, so its squared gradient norm is w² * (a² + b²)."""
    images, weight = torch.tensor([[1.0, 2.0], [0.0, 3.0]], requires_grad=True), torch.tensor(2.0, requires_grad=True)
    penalty = gradient_penalty(weight * images.square(), images)
    assert penalty.item() == pytest.approx(4 * (5 + 9) / 2)
    assert torch.autograd.grad(penalty, weight)[0].item() == pytest.approx(2 * 2 * (5 + 9) / 2)


def test_vgg_is_torchvisions_up_to_relu5_1_with_imagenet_normalisation(pretrained):
    stock = torch.nn.ModuleDict({"features": torchvision.models.vgg.make_layers(torchvision.models.vgg.cfgs["D"])[:30]})
    stock.load_state_dict(load_file(pretrained / "vgg16.safetensors"))
    preset, pictures = torchvision.models.VGG16_Weights.IMAGENET1K_V1.transforms(), torch.rand(1, 3, 32, 32)
    normalised = torchvision.transforms.functional.normalize(pictures, preset.mean, preset.std)
    expected = [stock.features[:end](normalised) for end in (2, 7, 12, 19, 26)]
    assert len(VggFeatures(pretrained, depth=4)(pictures)) == 4
    torch.testing.assert_close(VggFeatures(pretrained, depth=5)(2 * pictures - 1), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.unit
def test_vgg_never_runs_on_random_weights(tmp_path):
    with pytest.raises(DranError, match=r"vgg16\.safetensors.*pretrained"):
        VggFeatures(tmp_path, depth=4)
    weights = tmp_path / "vgg16.safetensors"
    save_file({"features.0.bias": torch.zeros(64)}, weights)
    with pytest.raises(DranError, match=r"vgg16\.safetensors.*25 missing \(features\.0\.weight"):
        VggFeatures(tmp_path, depth=4)
    weights.write_bytes(weights.read_bytes()[:-100])
    with pytest.raises(DranError, match=r"cannot read .*vgg16\.safetensors"):
        VggFeatures(tmp_path, depth=4)
