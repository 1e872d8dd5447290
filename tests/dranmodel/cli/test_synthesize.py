"""`dran synthesize` and its Python call, with a model trained on drawn faces."""

import dataclasses

import numpy as np
import pytest
from PIL import Image

import dranmodel
from dranmodel.metrics.scores import nested
from dranmodel.photos.resize import resize_mask
from dranmodel.regions.schemes import FACE
from stages.demo.faces import draw_face
from stages.demo.people import Person, Shot
from tests.support import HeldOut, demo_run, dran, drawn_faces, job_of, run_cli_in_process, save_face, scored, trained

RUN = demo_run("faces", steps=450)
BLACK, BLOND, DARK, PALE = (28, 24, 26), (206, 168, 98), (110, 74, 52), (244, 212, 188)


def face(seed, **traits):
    rng = np.random.default_rng(seed)
    return draw_face(dataclasses.replace(Person.random(rng), **traits), Shot.random(rng), None, 128)


LAYOUT = face(0)[1]


def colour(picture, region):
    return np.asarray(picture)[resize_mask(LAYOUT, 64, 64) == FACE.regions[region]].mean(0)


def nearer(picture, region, wanted, other):
    return np.abs(colour(picture, region) - wanted).mean() < 0.45 * np.abs(colour(picture, region) - other).mean()


@pytest.fixture(scope="module")
def model(tmp_path_factory, pretrained):
    return trained(job_of(RUN, drawn_faces(150, 64, made_up=False), pretrained, tmp_path_factory.mktemp("faces")), 64)


@pytest.fixture
def synthesize(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(LAYOUT).save("layout.png")
    styles = {"dark": face(1, skin=DARK, hair=BLACK), "pale": face(2, skin=PALE, hair=BLOND)}
    masks = dict(save_face(tmp_path.relative_to(tmp_path), name, *sample) for name, sample in styles.items())
    loaded = dranmodel.load(model)
    return lambda *style, **options: loaded.synthesize(
        "layout.png", *style, masks=masks, labels="celebamask_hq", **options
    )


def test_masks_take_the_styles_of_other_held_out_pictures(model, pretrained, parser_model):
    test = HeldOut({"all": drawn_faces(18, 64, False, seed=1)})
    scores = nested(scored(RUN, model, test, pretrained, parser_model).scores)
    assert scores["swapped"]["miou"]["model"] > 0.8 * scores["miou"]["real"] > 0.3
    assert scores["lpips_vgg"]["model"] < 0.3
    assert scores["psnr"]["model"] > 21
    assert scores["swapped"]["colour_error"]["model"] < 0.4 * scores["swapped"]["colour_error"]["source"]


def test_the_shapes_are_the_masks_and_the_colours_the_references(synthesize):
    for reference, skin, other in (("dark.png", DARK, PALE), ("pale.png", PALE, DARK)):
        assert nearer(synthesize(reference), "skin", skin, other)
    result, layout = np.asarray(synthesize("pale.png", reference_for={"hair": "dark.png"})), resize_mask(LAYOUT, 64, 64)
    hair, skin = layout == FACE.regions["hair"], layout == FACE.regions["skin"]
    assert ((result.mean(2) < 120) == hair)[hair | skin].mean() > 0.93


def test_the_command_takes_a_style_per_region(synthesize, model, tmp_path):
    options = [
        "--reference-mask",
        "dark-mask.png",
        "--reference-for",
        "hair=pale.png",
        "--mask",
        "pale.png=pale-mask.png",
    ]
    command = ["synthesize", "layout.png", "dark.png", "--model", model, "--labels", "celebamask_hq", "-o", "out.png"]
    dran(*command, *options, cwd=tmp_path).succeeded()
    assert nearer(Image.open("out.png"), "skin", DARK, PALE)
    assert nearer(Image.open("out.png"), "hair", BLOND, BLACK)
    run_cli_in_process(*command, "--overwrite", cwd=tmp_path).refused("dark.png has no mask", "--reference-mask")


def test_mixing_runs_from_one_style_to_the_other(synthesize):
    mixed = [synthesize("dark.png", second_reference="pale.png", mix=mix) for mix in (0, 0.3, 0.7, 1)]
    assert np.array_equal(mixed[0], synthesize("dark.png"))
    assert np.abs(np.asarray(mixed[3], int) - synthesize("pale.png")).mean() < 1
    assert (np.diff([colour(picture, "skin").mean() for picture in mixed]) > 10).all()


def test_a_class_that_the_reference_lacks_takes_its_mean_style_and_is_named(synthesize, caplog):
    mask = np.array(Image.open("pale-mask.png"))
    mask[mask == FACE.regions["hair"]] = FACE.regions["hat"]
    Image.fromarray(mask).save("pale-mask.png")
    faces = drawn_faces(150, 64, made_up=False)
    typical = np.mean([photo[mask == FACE.regions["hair"]].mean(0) for photo, mask in faces], axis=0)
    for picture in (synthesize("pale.png"), synthesize()):
        assert nearer(picture, "hair", typical, BLOND)
    assert "pale.png shows no hair" in caplog.text


def test_a_small_face_in_a_wide_mask_is_framed_as_in_training(synthesize):
    Image.fromarray(np.pad(LAYOUT, ((20, 100), (300, 0)))).save("layout.png")
    middle = np.asarray(synthesize("dark.png", reference_for={"lips": "pale.png"}))[34:40, 22:42].mean((0, 1))
    assert np.abs(middle - DARK).mean() < 25


def test_bad_input_is_refused(synthesize, model):
    with pytest.raises(dranmodel.DranError, match=r"no region 'beard'.*background, skin"):
        synthesize(reference_for={"beard": "dark.png"})
    with pytest.raises(dranmodel.DranError, match="needs ones like 'celebamask_hq'"):
        dranmodel.load(model).synthesize("layout.png", labels="cityscapes")
    Image.new("L", (108, 128)).save("layout.png")
    with pytest.raises(dranmodel.DranError, match="is 108x128, and this model paints 64x64"):
        synthesize()
