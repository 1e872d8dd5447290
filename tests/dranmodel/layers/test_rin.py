import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dranmodel import RIN
from dranmodel.layers.codes import membership, region_means
from dranmodel.layers.spade import SeanNorm

pytestmark = pytest.mark.unit


def paper_rin(layer, features, labels, styles):
    """Equations 2 to 6, one region at a time."""
    mean = features.mean((2, 3), keepdim=True)
    normalised = (features - mean) / ((features - mean).square().mean((2, 3), keepdim=True) + 1e-5).sqrt()
    total = normalised * ((labels < 0) | (labels >= styles.shape[1]))[:, None]
    for region in range(styles.shape[1]):
        gamma, beta = (styles[:, region] @ layer.affine.weight.T + layer.affine.bias)[..., None, None].chunk(2, dim=1)
        inside = (labels == region)[:, None]
        total = total + inside * ((1 + gamma) * (inside * normalised) + beta)
    return total


@given(st.integers(1, 3), st.integers(2, 7), st.integers(1, 7), st.integers(1, 6), st.integers(0, 999))
def test_outputs_and_gradients_match_the_paper(batch, height, width, regions, seed):
    torch.manual_seed(seed)
    layer, labels = RIN(3, 4).double(), torch.randint(-1, regions + 1, (batch, height, width))
    features, upstream = torch.randn(2, batch, 3, height, width, dtype=torch.float64)
    inputs = features.requires_grad_(), labels, torch.randn(batch, regions, 4, dtype=torch.float64).requires_grad_()
    actual, expected = (
        (output, *torch.autograd.grad(output, [*inputs[::2], *layer.parameters()], upstream))
        for output in (layer(*inputs), paper_rin(layer, *inputs))
    )
    torch.testing.assert_close(actual, expected)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_one_pixel_and_a_missing_region_stay_finite_in_low_precision(dtype):
    layer, features, labels = RIN(3, 3), torch.randn(1, 3, 8, 8).to(dtype).requires_grad_(), torch.zeros(1, 8, 8).long()
    labels[0, 0, 0] = 1
    with torch.autocast("cpu", dtype):
        codes = region_means(features, membership(labels, 3, features))
        output = layer(features, labels, codes)
    output.sum().backward()
    assert features.grad.isfinite().all()
    assert torch.equal(codes[0, 1:], torch.stack([features[0, :, 0, 0].float(), torch.zeros(3)]))
    torch.testing.assert_close(output.float(), layer(features.float(), labels, codes), atol=0.05, rtol=0.02)


def test_wrong_shapes_are_refused():
    with pytest.raises(ValueError, match=r"styles must be \[1, R, 4\]"):
        RIN(3, 4)(torch.zeros(1, 3, 4, 4), torch.zeros(1, 4, 4).long(), torch.zeros(1, 4))


def test_seans_norm_mixes_the_mask_path_and_the_style_path():
    layer, features, styles = SeanNorm(2, 4, 2), torch.randn(2, 2, 5, 5), torch.randn(2, 2, 4)
    layer.style_shares.data = torch.tensor([0.2, 0.7]).logit()
    labels = torch.randint(0, 2, (2, 5, 5))
    members = membership(labels, 2, features)
    painted = sum((labels == r)[:, None] * layer.per_region[r](styles[:, r]).relu()[..., None, None] for r in range(2))
    (mask_gamma, mask_beta), (gamma, beta) = layer.mask_path(members).chunk(2, 1), layer.style_path(painted).chunk(2, 1)
    normalised = torch.nn.functional.batch_norm(features, None, None, training=True)
    expected = (1 + 0.2 * gamma + 0.8 * mask_gamma) * normalised + 0.7 * beta + 0.3 * mask_beta
    torch.testing.assert_close(layer.modulate(features, members, styles), expected)
