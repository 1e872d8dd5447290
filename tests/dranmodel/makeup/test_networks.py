import math

import pytest
import torch

from dranmodel.makeup.config import Network
from dranmodel.makeup.paper.networks import Discriminator, Generator
from dranmodel.makeup.paper.objective import MakeupObjective, makeup_errors
from dranmodel.makeup.regions import COUNT, LEFT_EYE, RIGHT_EYE, SKIN, makeup_regions
from dranmodel.photos.tensors import to_signed
from dranmodel.regions.geometry import covers
from dranmodel.regions.schemes import FACE
from dranmodel.training.learner import Learner
from dranmodel.training.objective import Data
from tests.support import TINY_NETWORK, as_batch, drawn_faces, millions, tiny_run


def pair(seed=0, size=64):
    return as_batch([*drawn_faces(1, size, False, seed), *drawn_faces(1, size, True, seed)])


def test_paper_size_networks_have_the_published_sizes():
    assert millions(Generator(Network())) == pytest.approx(12.6, abs=0.06)
    assert millions(Discriminator(64)) == pytest.approx(2.76, abs=0.01)
    assert Discriminator(4)(torch.zeros(1, 3, 256, 256)).shape == (1, 1, 30, 30)


def test_an_eye_region_is_the_skin_around_the_eye():
    mask = torch.full((1, 256, 256), FACE.regions["skin"])
    mask[0, 100:110, 150:180] = FACE.regions["left_eye"]
    mask[0, 90:97, 150:180] = FACE.regions["left_brow"]
    regions = makeup_regions(mask, eye_margin=5)
    assert (regions == LEFT_EYE).sum() == 20 * 40 - 10 * 30 - 2 * 30
    assert (regions[0, 95:115, 145:185] != SKIN).all()
    assert (regions == COUNT).sum() == 17 * 30
    assert not (regions == RIGHT_EYE).any()


@pytest.mark.parametrize("layout", [{}, {"reference_norm": True, "skip": False, "lip_head": False}])
def test_the_generator_changes_only_the_face(layout):
    pictures, masks, *_ = pair()
    images = to_signed(pictures)
    changed = (
        Generator(Network(**TINY_NETWORK, **layout))(images, images.flip(0), masks, masks.flip(0)) != images
    ).any(1)
    assert changed[covers(masks, "nose", "lower_lip")].all()
    assert not changed[covers(masks, "hair", "background", "clothing", "left_eye", "mouth")].any()


@pytest.mark.slow
def test_the_generator_compiles_as_one_graph_for_any_masks():
    generator = Generator(Network(**TINY_NETWORK))
    compiled = torch.compile(generator, fullgraph=True)
    for seed, stance in enumerate(["default", "fail_on_recompile"]):
        pictures, masks, *_ = pair(seed)
        inputs = (to_signed(pictures), to_signed(pictures).flip(0), masks, masks.flip(0))
        with torch.compiler.set_stance(stance):
            actual = compiled(*inputs)
        expected = generator(*inputs)
        torch.testing.assert_close(actual, expected, atol=1e-4, rtol=0)
        gradients = [
            torch.cat([part.flatten() for part in torch.autograd.grad(output.square().mean(), generator.parameters())])
            for output in (actual, expected)
        ]
        assert (gradients[0] - gradients[1]).norm() < 0.01 * gradients[1].norm()


def test_the_losses_and_their_gradients_never_read_a_value_off_the_cpu(pretrained):
    objective = MakeupObjective(tiny_run(), Data(FACE), pretrained)
    for networks in (objective.networks, objective.frozen):
        networks.to("meta")
    for phase in objective.phases(pair().to(torch.device("meta"))):
        sum(phase.losses.values()).backward()
        assert all(parameter.grad is not None for parameter in objective.networks[phase.network].parameters())


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_reference_with_no_face_gives_finite_losses_and_no_makeup_loss(pretrained, dtype):
    batch = pair()
    batch.masks[1] = FACE.regions["background"]
    learner = Learner(MakeupObjective(tiny_run(), Data(FACE), pretrained), torch.device("cpu"), dtype, 0.9)
    values = learner.step(batch)
    assert all(value.isfinite() for value in values.values())
    assert values["generator/lips"] == values["generator/eyes"] == values["generator/skin"] == 0


def test_the_papers_forms_are_the_log_loss_and_the_l2_norm(pretrained):
    batch, losses = pair(), {"forms": "paper", "identity": 0}
    objective = MakeupObjective(tiny_run(losses=losses), Data(FACE), pretrained)
    for judge in objective.discriminators:
        judge.register_forward_hook(lambda module, inputs, scores: scores * 0)
    judging, generating = (phase.losses for phase in objective.phases(batch))
    assert judging["makeup"].item() == pytest.approx(math.log(2))
    assert generating["adversarial"].item() == pytest.approx(2 * math.log(2))
    assert "identity" not in generating

    faces, grey = objective.generator.locate(batch.masks), torch.full_like(batch.pictures, 100)
    share = (faces.regions == SKIN).float().mean((1, 2))
    for power, expected in ((1, 10 * share), (2, 10 * share.sqrt())):
        errors = makeup_errors(to_signed(grey + 10), grey, faces, torch.tensor([1, 0]), power)
        torch.testing.assert_close(errors[:, SKIN], expected, rtol=1e-4, atol=0)
