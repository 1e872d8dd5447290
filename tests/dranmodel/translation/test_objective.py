import pytest
import torch
import torch.nn.functional as F

from dranmodel.photos.tensors import to_signed
from dranmodel.regions.geometry import covers
from dranmodel.regions.schemes import FACE, VOID
from dranmodel.training.augment import warp
from dranmodel.training.learner import Learner
from dranmodel.training.objective import Data
from dranmodel.translation.config import Critic, TranslationRun
from dranmodel.translation.guide import guide, laid_over
from dranmodel.translation.networks import Discriminator, Faces
from dranmodel.translation.objective import TranslationObjective, window
from dranmodel.translation.regions import face_regions, region_names
from tests.support import as_batch, drawn_faces, millions

TINY = {"width": 4, "depth": 2, "residual_blocks": 1, "style": {"width": 2, "channels": 6}}
EXTRAS = {"classification": 2, "code_classification": 3, "guidance": 4}
FOCUSED = {"network": TINY | {"shapes": True, "blend": True}, "focus": {"region": "mouth"}}


def objective(network=TINY, **settings):
    settings |= {"network": network, "discriminator": {"width": 2, "depth": 3}}
    run = TranslationRun(task="translation", recipe="paper", dataset="a", eval_dataset="a", steps=1, **settings)
    return TranslationObjective(run, Data(FACE, ["young", "old"]), None)


@pytest.fixture
def batch():
    return as_batch(drawn_faces(4, 32, made_up=True))._replace(domains=torch.tensor([0, 1, 1, 0]))


@pytest.mark.unit
def test_the_discriminator_is_funits():
    with torch.device("meta"):
        judge = Discriminator(Critic(), 5)
        assert millions(judge) == pytest.approx(54.1, abs=0.06)
        assert [tuple(output.shape) for output in judge(torch.empty(1, 3, 128, 128))] == [(1, 5, 8, 8), (1, 1024)]


@pytest.mark.unit
def test_each_loss_equals_its_formula_worked_one_sample_at_a_time(batch):
    own = objective(losses=EXTRAS)
    judging, generating = (phase.losses for phase in own.phases(batch))
    images, (masks, regions) = own.augmented(batch)
    generator, judge, samples = own.generator, own.discriminator, []

    def misjudged(logits, domain):
        return -logits.log_softmax(-1)[..., domain]

    for sample in range(2):
        (x, m, c), (s, n, d) = ((images[None, at], regions[None, at], batch.domains[at]) for at in (sample, sample + 2))
        here, there = Faces(masks[None, sample], m), Faces(masks[None, sample + 2], n)
        (mine, shown), (theirs, present) = generator.styles(x, here), generator.styles(s, there)
        theirs, one, row = torch.where(present[..., None], theirs, mine), mine.clone(), int(batch.chance[sample, 3] * 6)
        one[:, row] = theirs[:, row]
        whole, rebuilt, partial = (generator(x, here, codes) for codes in (theirs, mine, one))
        (slope,) = torch.autograd.grad(judge(s.requires_grad_())[0][0, d].mean(), s)
        target = guide(x, masks[None, sample], s, masks[None, sample + 2])
        errors = (whole - target) * (1 - 0.75 * covers(masks[None, sample], "hair"))
        coded = [
            misjudged(4 * generator.domain_head(k), at) * has for k, at, has in ((mine, c, shown), (theirs, d, present))
        ]
        samples.append(
            {
                "d/real": (1 - judge(s)[0][0, d]).relu().mean(),
                "d/fake": (1 + judge(whole)[0][0, d]).relu().mean(),
                "d/gradient_penalty": 0.625 * slope.square().sum(),
                "d/classification": 2 * misjudged((4 * judge(s)[0][0]).exp().sum((1, 2)).log(), d),
                "adversarial": -(judge(whole)[0][0, d].mean() + judge(rebuilt)[0][0, c].mean()) / 2,
                "reconstruction": 0.1 * (rebuilt - x).abs().mean(),
                "feature_matching": F.l1_loss(judge(whole)[1], judge(s)[1]) + F.l1_loss(judge(rebuilt)[1], judge(x)[1]),
                "region_matching": ((m == row) * (partial - whole)).abs().mean()
                + ((m != row) * (partial - x)).abs().mean(),
                "classification": 2 * misjudged((4 * judge(whole)[0][0]).exp().sum((1, 2)).log(), d),
                "code_classification": 3 * torch.cat(coded).mean(),
                "guidance": 4 * errors.square().mean().sqrt(),
            }
        )
    expected = {name: (samples[0][name] + samples[1][name]) / 2 for name in samples[0]}
    torch.testing.assert_close(
        {f"d/{name}": loss for name, loss in judging.items()} | generating, expected, atol=1e-5, rtol=1e-3
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(("norm", "matching"), [("rin", 1), ("sean", 1), ("rin", 0)])
def test_each_ablation_takes_a_finite_step_even_with_no_face(batch, dtype, norm, matching):
    batch.masks[0], batch.masks[3] = VOID, 0
    own = objective(TINY | {"norm": norm}, losses=EXTRAS | {"region_matching": matching})
    values = Learner(own, torch.device("cpu"), dtype, 0.9).step(batch)
    assert all(value.isfinite() for value in values.values())
    assert ("generator/region_matching" in values) == bool(matching)


@pytest.mark.unit
@pytest.mark.parametrize("settings", [{}, FOCUSED])
def test_the_step_never_reads_a_value_off_the_cpu(batch, settings):
    own = objective(losses=EXTRAS, **settings)
    for networks in (own.networks, own.frozen):
        networks.to("meta")
    for phase in own.phases(batch.to(torch.device("meta"))):
        sum(phase.losses.values()).backward()
        assert all(parameter.grad is not None for parameter in own.networks[phase.network].parameters())


@pytest.mark.unit
@pytest.mark.parametrize(
    ("regions", "expected"),
    [
        ("face_hair", {"background": "hair", "hair": "hair", "nose": "face", "lower_lip": "face"}),
        ("eyes_mouth", {"clothing": "rest", "left_brow": "eyes", "right_eye": "eyes", "lower_lip": "mouth"}),
        (
            "parts",
            {"background": "hair", "neck": "face", "nose": "nose", "left_brow": "left_eye", "lower_lip": "mouth"},
        ),
    ],
)
def test_each_part_lies_in_its_region(regions, expected):
    masks = as_batch(drawn_faces(2, 128, made_up=False)).masks
    labels = face_regions(masks, regions, margin=6)
    for part, name in expected.items():
        assert labels[covers(masks, part)].unique().tolist() == [region_names(regions).index(name)]


@pytest.mark.unit
def test_a_moved_face_is_laid_back_over_itself_and_guides_to_itself():
    pictures, masks, *_ = as_batch(drawn_faces(2, 128, made_up=False))
    images = to_signed(pictures)
    moved = warp(
        images, masks, torch.tensor([0.8, 0.9]), torch.tensor([0.4, -0.3]), torch.tensor([[0.1, 0], [0, -0.1]])
    )
    face = covers(masks, "skin", "nose", "lower_lip")
    assert (laid_over(*moved, masks)[1] == masks)[face].float().mean() > 0.96
    assert (guide(images, masks, *moved) - images).abs().mean() < 0.015


@pytest.mark.unit
def test_a_window_is_the_square_around_its_middle():
    images = torch.rand(1, 3, 16, 16)
    torch.testing.assert_close(window(images, torch.tensor([[0.25, -0.5]]), 0.5), images[:, :, :8, 6:14])


@pytest.mark.unit
def test_a_focused_discriminator_sees_the_mouth_and_not_the_brows(batch):
    def judged(part):
        pictures = torch.where(covers(batch.masks, *part)[:, None], 0, batch.pictures) if part else batch.pictures
        return next(own.phases(batch._replace(pictures=pictures))).losses["real"]

    own = objective(losses=EXTRAS, **FOCUSED)
    assert judged(["left_brow"]) == judged([]) != judged(["lower_lip"])


@pytest.mark.unit
def test_with_shapes_a_code_tells_an_open_mouth_by_the_mask_alone(batch):
    generator, images = objective(losses=EXTRAS, **FOCUSED).generator, to_signed(batch.pictures)
    opened = torch.where(covers(batch.masks, "upper_lip"), FACE.regions["mouth"], batch.masks)
    before, after = (generator.styles(images, generator.locate(masks)).codes for masks in (batch.masks, opened))
    changed = (before != after).any(2).any(0)
    assert [name for name, own in zip(generator.names, changed, strict=True) if own] == ["mouth"]


@pytest.mark.unit
@pytest.mark.parametrize(
    ("settings", "words"),
    [({"network": {"regions": "face_hair"}, "losses": EXTRAS}, "face_hair lacks"), ({}, "guidance")],
)
def test_a_focus_that_cannot_work_is_refused(settings, words):
    with pytest.raises(ValueError, match=words):
        objective(focus={"region": "mouth"}, **settings)


@pytest.mark.unit
def test_a_recipe_gives_only_the_sizes_that_are_not_set():
    base = {"task": "translation", "dataset": "a", "eval_dataset": "a", "steps": 1, "network": {"style": {"width": 3}}}
    fast, paper = TranslationRun(**base), TranslationRun(**base, recipe="paper")
    assert [(run.network.style.width, run.network.style.channels) for run in (fast, paper)] == [(3, 128), (3, 512)]
    assert (fast.discriminator.kind, paper.discriminator.kind) == ("strided", "funit")
    assert TranslationRun(**paper.model_dump(exclude={"recipe"})).network == paper.network  # As a stored card has it
