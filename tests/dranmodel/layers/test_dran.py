import math
from itertools import product

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import dranmodel
from dranmodel import DRAN
from dranmodel.layers import layout
from dranmodel.layers.blocks import InstanceNorm

LEVELS = [[1, 6, "half"], [1, "half"], [1], ["half", 3], [2]]


def statistics(pixels):
    mean = pixels.mean(1)
    return mean, ((pixels - mean[:, None]).square().mean(1) + 1e-5).sqrt()


def box(inside):
    rows, columns = inside.nonzero().T
    return int(rows.min()), int(columns.min()), int(rows.max() - rows.min()) + 1, int(columns.max() - columns.min()) + 1


def paper_dran(layer, sources, references, source_labels, reference_labels):
    """The paper's four steps, one region and one pixel at a time."""
    output = sources.clone()
    rows, columns = torch.meshgrid(*map(torch.arange, sources.shape[2:]), indexing="ij")
    for b, (r, levels) in product(range(len(sources)), enumerate(layer.levels)):
        source, reference = sources[b], references[b]
        in_source, in_reference = source_labels[b] == r, reference_labels[b] == r
        if not in_source.any() or not in_reference.any():
            continue
        mu, sigma = statistics(source[:, in_source])
        (top, left, height, width), (ref_top, ref_left, ref_height, ref_width) = box(in_source), box(in_reference)

        gates = torch.ones(2, 1, *in_source.shape)
        if len(levels) > 1:
            first = sum(2 * len(earlier) for earlier in layer.levels[:r] if len(earlier) > 1)
            own = slice(first, first + 2 * len(levels))
            kernel = torch.cat([layer.gate.source_weight[own], layer.gate.reference_weight[own]], 1)[..., None, None]
            masked = torch.cat([source * in_source, reference * in_reference])
            gates = nn.functional.conv2d(masked, kernel, layer.gate.bias[own]).unflatten(0, (2, -1)).softmax(1)

        for y, x in in_source.nonzero().tolist():
            beta = gamma = 0
            for k, level in enumerate(levels):
                down, across = (math.ceil(n / 2) if level == "half" else min(level, n) for n in (ref_height, ref_width))
                block = (
                    in_reference
                    & ((rows - ref_top) * down // ref_height == (y - top) * down // height)
                    & ((columns - ref_left) * across // ref_width == (x - left) * across // width)
                )
                rho, tau = statistics(reference[:, block if block.any() else in_reference])
                beta, gamma = beta + gates[0, k, y, x] * rho, gamma + gates[1, k, y, x] * tau
            output[b, :, y, x] = gamma * (source[:, y, x] - mu) / sigma + beta
    return output


@pytest.fixture(params=["all pixels, as on a GPU", "region pixels, as on a CPU"])
def either_path(request, monkeypatch):
    monkeypatch.setattr(layout, "shapes_must_be_static", lambda tensor: request.param.startswith("all"))


def trained_layer(channels=3, levels=LEVELS):
    layer = DRAN(channels, levels)
    for parameter in layer.parameters():
        nn.init.normal_(parameter, std=0.5)
    return layer


def assert_matches_paper(layer, source_labels, reference_labels, dtype=torch.float32):
    shape = (len(source_labels), layer.channels, *source_labels.shape[1:])
    source, reference, upstream = torch.randn(3, *shape, dtype=torch.float64)

    def results(function, dtype):
        layer.to(dtype)
        inputs = [features.to(dtype).requires_grad_() for features in (source, reference)]
        output = function(*inputs, source_labels, reference_labels)
        gradients = torch.autograd.grad(
            output, [*inputs, *layer.parameters()], upstream.to(dtype), materialize_grads=True
        )
        return [tensor.double() for tensor in (output, *gradients)]

    expected = results(lambda *inputs: paper_dran(layer, *inputs), torch.float64)
    for actual, wanted in zip(results(layer, dtype), expected, strict=True):
        torch.testing.assert_close(actual, wanted, atol=1e-5, rtol=1e-5)


def patches(height, width, *areas):
    labels = torch.full((height, width), -1)
    for region, top, bottom, left, right in areas:
        labels[top:bottom, left:right] = region
    return labels


CASES = {
    "boxes of other sizes, on a wide map": (
        patches(11, 18, (0, 1, 9, 2, 9), (1, 2, 5, 10, 17), (2, 9, 11, 3, 8), (3, 6, 11, 11, 16)),
        patches(11, 18, (0, 0, 11, 0, 13), (1, 1, 8, 14, 17), (2, 3, 5, 3, 8), (3, 8, 11, 13, 18)),
    ),
    "regions missing from either side": (
        patches(9, 7, (0, 0, 4, 0, 4), (1, 5, 9, 1, 6)),
        patches(9, 7, (1, 0, 4, 0, 7), (2, 5, 9, 1, 6)),
    ),
    "one-pixel regions": (
        patches(8, 8, (0, 3, 4, 3, 4), (1, 5, 8, 0, 8), (3, 0, 1, 7, 8)),
        patches(8, 8, (0, 0, 6, 0, 6), (1, 7, 8, 7, 8), (3, 7, 8, 0, 1)),
    ),
    "a frame along the border, so most blocks are empty": (
        patches(13, 9, (0, 0, 13, 0, 9)),
        patches(13, 9, (0, 0, 13, 0, 9), (255, 1, 12, 1, 8)),
    ),
    "no region at all": (patches(4, 5), patches(4, 5)),
}


@pytest.mark.unit
@pytest.mark.usefixtures("either_path")
@pytest.mark.parametrize("case", CASES)
def test_outputs_and_gradients_match_the_paper(case):
    first, second = CASES[case]
    assert_matches_paper(trained_layer(), torch.stack([first, second]), torch.stack([second, first]))


@pytest.mark.unit
@pytest.mark.parametrize("static", [False, True])
@given(
    shape=st.tuples(st.integers(1, 2), st.integers(1, 7), st.integers(1, 7)),
    levels=st.lists(st.lists(st.sampled_from([1, 2, 3, 6, "half"]), min_size=1, max_size=3), min_size=1, max_size=3),
    seed=st.integers(0, 999),
)
def test_any_labels_and_pyramids_match_the_paper(static, shape, levels, seed):
    torch.manual_seed(seed)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(layout, "shapes_must_be_static", lambda tensor: static)
        labels = torch.randint(-1, len(levels) + 1, (2, *shape))
        assert_matches_paper(trained_layer(2, levels), *labels, dtype=torch.float64)


@pytest.mark.unit
def test_one_level_is_region_wise_adain_and_returns_its_own_input():
    features, labels = torch.randn(2, 4, 8, 8), torch.randint(0, 2, (2, 8, 8))
    layer = DRAN(4, [[1], [1]])
    torch.testing.assert_close(layer(features, features, labels, labels), features)
    torch.testing.assert_close(layer(features, 3 * features + 5, labels, labels), 3 * features + 5, atol=1e-4, rtol=0)
    assert not list(layer.parameters())


@pytest.mark.unit
def test_a_new_gate_averages_the_levels():
    source, reference, labels = *torch.randn(2, 1, 4, 9, 9), torch.zeros(1, 9, 9, dtype=torch.uint8)
    coarse, fine, both = (DRAN(4, [own])(source, reference, labels, labels) for own in ([1], ["half"], [1, "half"]))
    torch.testing.assert_close(both, (coarse + fine) / 2)


@pytest.mark.unit
def test_near_flat_cells_far_from_zero_keep_their_deviation():
    source, labels = torch.randn(1, 2, 8, 8), torch.zeros(1, 8, 8, dtype=torch.long)
    reference, layer = 30 + 0.003 * torch.randn(1, 2, 8, 8), DRAN(2, [["half"]])
    expected = paper_dran(layer, source.double(), reference.double(), labels, labels)
    torch.testing.assert_close(layer(source, reference, labels, labels).double(), expected, atol=1e-5, rtol=0)


@pytest.mark.unit
@pytest.mark.usefixtures("either_path")
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("case", CASES)
def test_low_precision_stays_finite_and_close(case, dtype):
    labels, layer = [own[None] for own in CASES[case]], trained_layer()
    features = torch.randn(2, 1, 3, *labels[0].shape[1:]).to(dtype).requires_grad_()
    with torch.autocast("cpu", dtype):
        output = layer(*features, *labels)
    output.sum().backward()
    assert output.dtype == dtype
    assert features.grad.isfinite().all()
    torch.testing.assert_close(output.float(), layer(*features.float(), *labels), atol=0.02, rtol=0.01)


@pytest.mark.unit
def test_it_never_reads_a_value_off_the_cpu():
    """A meta tensor has no values, so any wait for the device or data-dependent shape would raise."""
    layer = trained_layer().to("meta")
    features = torch.empty(2, 3, 12, 10, device="meta", requires_grad=True)
    labels = torch.empty(2, 12, 10, dtype=torch.long, device="meta")
    layer(features, features, labels, labels).sum().backward()
    assert features.grad.shape == features.shape


def test_it_learns_inside_an_ordinary_network_with_full_size_labels():
    encoder, layer, head = nn.Conv2d(3, 8, 4, 2, 1), dranmodel.DRAN(8, [[1, "half"]]), nn.Linear(8 * 8 * 8, 1)
    source, reference, labels = *torch.randn(2, 4, 3, 16, 16), torch.zeros(4, 16, 16, dtype=torch.int32)
    optimiser = torch.optim.Adam(layer.parameters(), 0.05)
    losses = []
    for _ in range(30):
        loss = head(layer(encoder(source), encoder(reference), labels, labels).view(4, -1)).square().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    assert losses[-1] < losses[0] / 4


@pytest.mark.unit
def test_an_encoded_reference_serves_any_source():
    layer, features, labels = trained_layer(), torch.randn(3, 3, 10, 10), torch.randint(0, 5, (3, 10, 10))
    order, located = torch.tensor([2, 2, 0]), layer.locate(labels, features)
    reused = layer.modulate(features, located, layer.encode(features, located).select(order))
    torch.testing.assert_close(reused, layer(features, features[order], labels, labels[order]))


@pytest.mark.unit
@pytest.mark.parametrize("levels", [[], [[]], [1, 6], [[0]], [["quarter"]], [[1.5]]])
def test_impossible_levels_are_refused(levels):
    with pytest.raises(ValueError, match="level"):
        DRAN(4, levels)


@pytest.mark.unit
def test_wrong_shapes_are_refused():
    layer, features, labels = DRAN(4, [[1]]), torch.zeros(1, 4, 6, 6), torch.zeros(1, 6, 6, dtype=torch.long)
    with pytest.raises(ValueError, match=r"\[B, 4, H, W\]"):
        layer(features[:, :3], features[:, :3], labels, labels)
    with pytest.raises(ValueError, match="labels must be integers"):
        layer(features, features, labels.float(), labels)


@pytest.mark.unit
def test_instance_norm_equals_the_stock_layer():
    ours, stock, features = InstanceNorm(5), nn.InstanceNorm2d(5, affine=True), torch.randn(3, 5, 6, 7)
    for parameter in ours.parameters():
        nn.init.normal_(parameter)
    stock.load_state_dict(ours.state_dict())
    torch.testing.assert_close(ours(features), stock(features))
    assert ours(features).is_contiguous(memory_format=torch.channels_last)


@pytest.mark.unit
def test_without_the_gate_the_levels_are_averaged_and_nothing_is_learned():
    inputs = (*torch.randn(2, 2, 3, 9, 9), *torch.randint(0, 5, (2, 2, 9, 9)))
    plain = DRAN(3, LEVELS, gate=False)
    torch.testing.assert_close(plain(*inputs), DRAN(3, LEVELS)(*inputs))
    assert not plain.state_dict()


@pytest.mark.unit
@pytest.mark.usefixtures("either_path")
@pytest.mark.parametrize("resizing", ["bilinear", "bicubic"])
def test_smooth_resizing_equals_torchs(resizing):
    source, reference = torch.randn(2, 1, 2, 13, 12)
    labels, reference_labels = patches(13, 12, (0, 1, 12, 2, 9))[None], patches(13, 12, (0, 4, 13, 0, 6))[None]
    blocks = reference[0, :, 4:, :6].unflatten(1, (3, 3)).unflatten(3, (3, 2)).transpose(2, 3).flatten(3)
    grids = blocks.mean(3), (blocks.var(3, correction=0) + 1e-5).sqrt()
    beta, gamma = (nn.functional.interpolate(grid[None], (11, 7), mode=resizing) for grid in grids)
    expected = gamma * nn.functional.instance_norm(source[..., 1:12, 2:9]) + beta
    actual = DRAN(2, [[3]], resizing=resizing)(source, reference, labels, reference_labels)
    torch.testing.assert_close(actual[..., 1:12, 2:9], expected, atol=1e-5, rtol=1e-5)


@pytest.mark.unit
def test_blending_mixes_each_region_by_its_share():
    layer, (source, *references), labels = (
        trained_layer(),
        torch.randn(3, 1, 3, 10, 10),
        torch.randint(0, 6, (1, 10, 10)),
    )
    located, share = layer.locate(labels, source), torch.tensor([[0, 1, 0.25, 0.5, 0.75]])
    first, second = (layer(source, reference, labels, labels) for reference in references)
    blended = layer.blend(source, located, [layer.encode(own, located) for own in references], [1 - share, share])
    torch.testing.assert_close(blended, torch.lerp(first, second, torch.tensor([0, 1, 0.25, 0.5, 0.75, 0])[labels]))


@pytest.mark.unit
@pytest.mark.usefixtures("either_path")
def test_the_gate_map_shows_each_levels_share():
    layer, features, labels = DRAN(2, [[1, 6, "half"], [1]]), torch.randn(1, 2, 1, 3), torch.tensor([[[0, 1, 9]]])
    layer.gate.bias.data[:3] = torch.tensor([1.0, 2.0, 5.0]).log()
    located = layer.locate(labels, features)
    expected = torch.tensor([[1 / 8, 2 / 8, 5 / 8], [1, 0, 0], [0, 0, 0]])
    torch.testing.assert_close(layer.gate_map(features, located, layer.encode(features, located))[0, 0], expected)
