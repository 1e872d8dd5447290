import pytest
import torch

from dranmodel.layers.pyramid import EPSILON
from dranmodel.photos.tensors import to_signed
from dranmodel.regions.schemes import FACE, STREET, VOID
from dranmodel.synthesis import norm
from dranmodel.synthesis.config import Guard, Network, SynthesisRun
from dranmodel.synthesis.networks import Discriminator, Generator
from dranmodel.synthesis.objective import SynthesisObjective, disturbed
from dranmodel.training.learner import Learner
from dranmodel.training.objective import Data
from tests.support import as_batch, drawn_faces, millions

TINY = {"widths": [8, 8, 6, 4], "mask_width": 4, "style": {"width": 2, "channels": 6}}


def objective(pretrained, network=TINY, **settings):
    run = SynthesisRun(
        task="synthesis", dataset="a", eval_dataset="a", steps=1, network=network, discriminator_width=2, **settings
    )
    return SynthesisObjective(run, Data(FACE), pretrained)


@pytest.fixture
def batch():
    return as_batch(drawn_faces(2, 32, made_up=True))


@pytest.mark.unit
def test_paper_size_networks():
    with torch.device("meta"):
        faces, streets = Generator(Network(), FACE), Generator(Network(), STREET)
        assert millions(Discriminator(64, 19)) == pytest.approx(1.4, abs=0.05)
    for generator, detailed in ((faces, "earring hair skin"), (streets, "bicycle building car motorcycle person road")):
        layers = [layer.transfer for layer in generator.modules() if hasattr(layer, "transfer")]
        assert len(layers) == 15
        deep = [name for name, levels in zip(generator.regions, layers[0].levels, strict=True) if levels == [1, "half"]]
        assert sorted(deep) == detailed.split()


def test_each_loss_equals_its_formula(pretrained, batch):
    own = objective(pretrained, guard={"warp": 0, "flatten": 0}, losses={"pixel": 3})
    own.networks.eval()
    batch.chance.zero_()
    judging, generating = (phase.losses for phase in own.phases(batch))

    reals = to_signed(batch.pictures)
    fakes = own.generator(batch.masks, batch.noise, [own.generator.encode(reals, batch.masks)])
    on_reals, on_fakes = (own.discriminator(images, batch.masks.long()) for images in (reals, fakes))
    vgg = zip((1 / 32, 1 / 16, 1 / 8, 1 / 4, 1), own.vgg(fakes), own.vgg(reals), strict=True)
    expected = {
        "real": sum((1 - maps[3]).clamp_min(0).mean() for maps in on_reals) / 2,
        "fake": sum((1 + maps[3]).clamp_min(0).mean() for maps in on_fakes) / 2,
        "adversarial": -sum(maps[3].mean() for maps in on_fakes) / 2,
        "feature_matching": 10
        * sum((on_fakes[s][k] - on_reals[s][k]).abs().mean() for s in (0, 1) for k in range(3))
        / 2,
        "perceptual": 10 * sum(weight * (fake - real).abs().mean() for weight, fake, real in vgg),
        "pixel": 3 * (fakes - reals).abs().mean(),
    }
    torch.testing.assert_close(judging | generating, expected, atol=1e-4, rtol=1e-4)


def test_saving_memory_changes_no_gradient(pretrained, batch, monkeypatch):
    own, gradients = objective(pretrained), []
    own.networks.eval()
    for limit in (2**30, 0):
        monkeypatch.setattr(norm, "_LARGE_MAP", limit)
        losses = list(own.phases(batch))[-1].losses
        gradients.append(torch.autograd.grad(sum(losses.values()), own.generator.parameters()))
    torch.testing.assert_close(*gradients)


@pytest.mark.unit
def test_the_guard_bends_the_reference_and_flattens_its_share_of_regions():
    pictures, masks, _, noise, _ = as_batch(drawn_faces(16, 64, made_up=False))
    images, bent, flattened = disturbed(to_signed(pictures), masks, noise, Guard(), 19)
    assert 0.08 < (bent != masks).float().mean() < 0.4
    assert (images - to_signed(pictures)).abs().mean() > 0.03
    assert flattened.float().mean().item() == pytest.approx(0.25, abs=0.07)


@pytest.mark.unit
def test_a_region_that_vanishes_when_small_takes_one_level_from_its_code():
    generator, images = Generator(Network(**TINY), FACE), torch.randn(1, 3, 32, 32)
    masks, nose = torch.zeros(1, 32, 32, dtype=torch.uint8), FACE.regions["nose"]
    masks[0, :4, :4] = nose
    pooled, layer = generator.encode(images, masks).styles[0].pooled, generator.stages[0][0].norms[0]
    pixels = generator.style_encoder(images)[0, :, :2, :2].flatten(1)
    deviation = (layer.projection.weight.square() @ pixels.var(1, correction=0) + EPSILON).sqrt()
    torch.testing.assert_close(
        pooled.table[pooled.whole[0, nose]], torch.stack([layer.projection(pixels.mean(1)), deviation])
    )


@pytest.mark.unit
def test_where_the_reference_has_no_region_spade_is_alone(batch):
    generator, void = Generator(Network(**TINY), FACE).eval(), torch.full_like(batch.masks, VOID)
    first, second = (
        generator(batch.masks, batch.noise, [generator.encode(torch.randn(2, 3, 32, 32), void)]) for _ in "ab"
    )
    assert torch.equal(first, second)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("ablation", [{}, {"levels": {}}, {"gate": False, "resizing": "bicubic"}])
def test_an_all_void_mask_and_a_one_pixel_region_give_finite_losses(pretrained, batch, dtype, ablation):
    batch.masks[0] = VOID
    batch.masks[1, 1, 1] = FACE.regions["hat"]
    learner = Learner(objective(pretrained, TINY | ablation), torch.device("cpu"), dtype, 0.9)
    assert all(value.isfinite() for value in learner.step(batch).values())


def test_the_step_never_reads_a_value_off_the_cpu(pretrained, batch):
    own = objective(pretrained)
    for networks in (own.networks, own.frozen):
        networks.to("meta")
    for phase in own.phases(batch.to(torch.device("meta"))):
        sum(phase.losses.values()).backward()
        assert all(parameter.grad is not None for parameter in own.networks[phase.network].parameters())
