"""`dran translate` and its Python call, with a model trained on drawn faces that are happy or angry."""

import dataclasses
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import dranmodel
from dranmodel.classification.config import ClassificationRun
from dranmodel.metrics.scores import nested
from dranmodel.photos.face import Face
from dranmodel.photos.framing import portrait_frame
from dranmodel.photos.resize import resize_mask, resize_photo
from dranmodel.regions.schemes import FACE
from dranmodel.translation.regions import face_regions
from stages.demo.faces import draw_face
from stages.demo.people import EXPRESSIONS, Person, Shot
from tests.support import HeldOut, demo_run, dran, job_of, run_cli_in_process, save_face, scored, trained

RUN, MOODS = demo_run("expression", steps=900), ("angry", "happy")


def face(seed, mood, size=128):
    rng = np.random.default_rng(seed)
    shot = dataclasses.replace(Shot.random(rng, zoom=0.9, drop=0.04), expression=EXPRESSIONS[mood])
    photo, mask = draw_face(dataclasses.replace(Person.random(rng), bold=True), shot, None, 128)
    return resize_photo(photo, size, size), resize_mask(mask, size, size)


(SOURCE, MASK), TARGET = face(1000, "angry"), face(1000, "happy")[0]


def within(region, extra=0):
    """`extra` widens it by that many of the model's pixels."""
    labels = face_regions(torch.from_numpy(MASK)[None], "eyes_mouth", RUN.network.margin + 4 * extra)[0].numpy()
    return labels == {"eyes": 1, "mouth": 2}[region]


def gap(picture, other, area):
    return np.abs(np.asarray(picture, float) - other)[area].mean()


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    samples, numbers = [face(seed, MOODS[seed % 2], 64) for seed in range(200)], [0, 1] * 100
    return trained(job_of(RUN, samples, None, tmp_path_factory.mktemp("moods"), MOODS, numbers), 64, MOODS)


@pytest.fixture
def translate(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    samples = {
        "me": (SOURCE, MASK),
        "glad": face(1001, "happy"),
        "merry": face(1002, "happy"),
        "cross": face(1003, "angry"),
    }
    masks, loaded = dict(save_face(Path(), name, *sample) for name, sample in samples.items()), dranmodel.load(model)
    return lambda *style, **options: np.asarray(
        loaded.translate("me.png", *style, masks=masks, labels="celebamask_hq", **options)
    )


@pytest.fixture(scope="module")
def scores(model, pretrained, tmp_path_factory):
    run = ClassificationRun(task="classification", dataset="moods", eval_dataset="moods", steps=150)
    samples = [face(seed, MOODS[seed % 2], 64) for seed in range(200, 300)]
    judge = trained(job_of(run, samples, pretrained, tmp_path_factory.mktemp("judge"), MOODS, [0, 1] * 50), 64, MOODS)
    test = HeldOut({mood: [face(500 + 2 * n + k, mood, 64) for n in range(10)] for k, mood in enumerate(MOODS)})
    return nested(scored(RUN, model, test, pretrained, judge).scores)


@pytest.mark.slow
def test_a_judge_takes_translations_for_their_target_and_sources_for_their_own(scores):
    assert scores["accuracy"]["real"] >= 0.9
    assert scores["accuracy"]["source"] == pytest.approx(1 - scores["accuracy"]["real"])
    assert scores["accuracy"]["model"] >= 0.7


@pytest.mark.slow
def test_a_one_region_edit_changes_that_region_in_the_generators_own_output(scores):
    changes = scores["edit_change"]
    for region in ("eyes", "mouth"):
        assert changes[region]["inside"] > max(3, 5 * changes[region]["outside"])


@pytest.mark.parametrize(
    "style", [{"reference": "glad.png"}, {"reference": ["glad.png", "merry.png"]}, {"domain": "Happy"}]
)
def test_the_result_is_nearer_to_the_same_person_in_the_new_mood(translate, style):
    area = within("eyes") | within("mouth")
    assert gap(translate(**style), TARGET, area) < min(
        gap(own, TARGET, area) for own in (SOURCE, translate("cross.png"))
    )


def test_pixels_beyond_the_chosen_region_equal_the_source(translate):
    result = translate("glad.png", regions=["lips"])
    assert gap(result, SOURCE, within("mouth")) > 4
    assert gap(result, SOURCE, ~within("mouth", extra=2)) == 0


def test_a_reference_per_region(translate):
    result = translate("cross.png", reference_for={"mouth": "glad.png"})
    assert gap(result, translate("glad.png"), within("mouth")) < 0.4 * gap(
        result, translate("cross.png"), within("mouth")
    )
    assert gap(result, translate("cross.png"), within("eyes")) < 0.4 * gap(
        result, translate("glad.png"), within("eyes")
    )


def test_the_source_as_a_regions_reference_keeps_that_region(translate, model):
    options = {"source_mask": "me-mask.png", "reference_mask": "glad-mask.png", "labels": "celebamask_hq"}
    result = dranmodel.load(model).translate("me.png", "glad.png", reference_for={"eyes": "me.png"}, **options)
    assert gap(result, SOURCE, within("eyes")) < 0.4 * gap(translate("glad.png"), SOURCE, within("eyes"))


@pytest.mark.unit
def test_a_face_is_framed_at_the_size_that_it_had_in_training():
    photo, mask = np.pad(SOURCE, ((64, 64), (64, 200), (0, 0))), np.pad(MASK, ((64, 64), (64, 200)))
    share, face = np.mean(FACE.regions["skin"] == MASK), Face.of(photo, mask)
    assert portrait_frame(face, False, share / 4).across.tolist() == [256, 0]
    assert portrait_frame(face, False, share).side == pytest.approx(128)
    assert portrait_frame(face, True, share / 4).side == pytest.approx(128, rel=0.2)


def test_strength_runs_from_the_source_to_the_default(translate):
    results = [translate("glad.png", strength=strength) for strength in (0, 0.3, 0.6, 1)]
    gaps = [gap(result, SOURCE, MASK >= 0) for result in results]
    assert 0 == gaps[0] < gaps[1] < gaps[2] < gaps[3]
    assert np.array_equal(results[3], translate("glad.png"))


def test_a_region_that_the_reference_lacks_stays_and_is_named(translate, caplog):
    mask = np.array(Image.open("glad-mask.png"))
    mask[np.isin(mask, FACE.ids("left_eye", "right_eye", "left_brow", "right_brow"))] = FACE.regions["glasses"]
    Image.fromarray(mask).save("glad-mask.png")
    assert np.array_equal(translate("glad.png", regions=["eyes"]), SOURCE)
    assert "region eyes" in caplog.text


def test_a_small_face_in_a_large_photo(translate):
    alone = translate("glad.png")
    margins = ((700, 72), (30, 1042))
    photo = np.pad(SOURCE, (*margins, (0, 0)), "edge")
    save_face(Path(), "me", photo, np.pad(MASK, margins))
    result = translate("glad.png")
    assert np.array_equal(result[:650], photo[:650])
    assert gap(result[700:828, 30:158], alone, within("mouth")) < 0.8 * gap(SOURCE, alone, within("mouth"))


def test_each_region_has_its_own_strength(translate):
    result = translate("glad.png", strength={"eyes": 0, "lips": 0.5})
    assert gap(result, SOURCE, within("eyes", extra=-2)) < 0.1 * gap(translate("glad.png"), SOURCE, within("eyes"))
    assert 0 < gap(result, SOURCE, within("mouth")) < gap(translate("glad.png"), SOURCE, within("mouth"))


def test_a_folder_of_references_gives_their_mean_or_a_result_each(translate, model, tmp_path):
    for folder, ending in (("styles", ""), ("masks", "-mask")):
        Path(folder).mkdir()
        for name in ("glad", "cross"):
            shutil.copy(f"{name}{ending}.png", f"{folder}/{name}.png")
    masks = ["--source-mask", "me-mask.png", "--reference-mask", "masks", "--labels", "celebamask_hq"]
    for options in (["-o", "mean.png"], ["-o", "out", "--each"]):
        run_cli_in_process(
            "translate", "me.png", "styles", "--model", model, *masks, *options, cwd=tmp_path
        ).succeeded()
    assert np.array_equal(Image.open("mean.png"), translate(["cross.png", "glad.png"]))
    for name in ("glad", "cross"):
        assert gap(Image.open(f"out/me-{name}.png"), translate(f"{name}.png"), within("mouth")) < 1


def test_the_command_goes_step_by_step(translate, model, tmp_path):
    masks = ["--source-mask", "me-mask.png", "--reference-mask", "glad-mask.png", "--labels", "celebamask_hq"]
    command = ["translate", "me.png", "glad.png", "--model", model, *masks, "-o", "out.png"]
    run_cli_in_process(*command, "--regions", "nose", cwd=tmp_path).refused("nose", "eyes, lips, mouth, rest")
    dran(*command, "--regions", "mouth,eyes", "--step-by-step", cwd=tmp_path).succeeded()
    assert np.array_equal(Image.open("out-1.png"), translate("glad.png", regions=["mouth"]))
    assert np.array_equal(Image.open("out.png"), translate("glad.png", regions=["mouth", "eyes"]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, r"give a reference, or a domain \(angry, happy\)"),
        ({"domain": "sad"}, "this model has angry, happy"),
        ({"domain": "happy", "reference": "glad.png"}, "not both"),
        ({"domain": "happy", "strength": -1}, "between 0 and 1"),
        ({"reference": ["glad.png", "merry.png"], "reference_mask": "glad-mask.png"}, "2 references and 1 masks"),
        ({"reference_for": {"eyes": "glad.png"}, "regions": ["mouth"]}, "eyes has its own reference"),
    ],
)
def test_bad_input_is_refused(translate, options, message):
    with pytest.raises(dranmodel.DranError, match=message):
        translate(**options)
