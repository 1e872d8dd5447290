"""`dran makeup`, and the Python call that it wraps."""

import dataclasses
import sys

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import binary_dilation

import dranmodel
from dranmodel.regions.convert import renumber
from dranmodel.regions.schemes import FACE, SCHEMES
from stages.demo.faces import draw_face
from stages.demo.people import Look, Person, Shot
from tests.support import BIN, dran, run_cli_in_process, save_face

RNG = np.random.default_rng(5)
DARK, PALE, LIPSTICK = (110, 74, 52), (244, 212, 188), (200, 20, 110)
SOURCE, MASK = draw_face(dataclasses.replace(Person.random(RNG), skin=DARK), Shot.random(RNG), None, 200)
REFERENCE, REFERENCE_MASK = draw_face(
    dataclasses.replace(Person.random(RNG), skin=PALE),
    Shot.random(RNG),
    dataclasses.replace(Look.random(RNG), lipstick=LIPSTICK),
    160,
)


def area(*names):
    return np.isin(MASK, FACE.ids(*names))


def distance(picture, within, colour):
    return np.abs(picture[within].mean(0) - colour).mean()


def measure_lipstick_error(image, lips):
    """In chromaticity, since lipstick follows the face's exposure."""
    color = image[lips].mean(0)
    return np.abs(color / color.sum() - np.divide(LIPSTICK, sum(LIPSTICK))).sum()


@pytest.fixture
def files(tmp_path):
    def save(source=SOURCE, mask=MASK, reference_mask=REFERENCE_MASK, labels="mt"):
        masks = (renumber(own, FACE, SCHEMES[labels]) for own in (mask, reference_mask))
        names = ("source", "reference", "source_mask", "reference_mask")
        for name, pixels in zip(names, (source, REFERENCE, *masks), strict=True):
            Image.fromarray(pixels).save(tmp_path / f"{name}.png", compress_level=1)
        return {name: tmp_path / f"{name}.png" for name in names} | {"labels": labels}

    return save


@pytest.fixture
def transfer(makeup_model, files):
    model = dranmodel.load(makeup_model)
    return lambda inputs=None, **controls: np.asarray(model.transfer(**inputs or files(), **controls))


@pytest.fixture
def dran_makeup(makeup_model, files, tmp_path):
    masks = ["--source-mask", "source_mask.png", "--reference-mask", "reference_mask.png", "--labels", "mt"]
    files()

    def run(*options, masks=masks, program=None):
        command = ["makeup", "source.png", "reference.png", "--model", makeup_model, "-o", "out.png"]
        if program is None:
            return run_cli_in_process(*command, *masks, *options, cwd=tmp_path)
        return dran(*command, *masks, *options, cwd=tmp_path, program=program)

    return run


def test_by_default_makeup_moves_and_skin_tone_hair_and_background_stay(dran_makeup, tmp_path):
    dran_makeup(program=[BIN / "dran"]).succeeded()
    result, lips = np.asarray(Image.open(tmp_path / "out.png")), area("upper_lip", "lower_lip")
    assert measure_lipstick_error(result, lips) < 0.6 * measure_lipstick_error(SOURCE, lips)
    below_eye_shadow = np.arange(200)[:, None] > np.nonzero(area("left_eye", "right_eye"))[0].max() + 15
    bare = area("skin", "nose", "neck") & below_eye_shadow
    assert distance(result, bare, SOURCE[bare].mean(0)) < 5
    untouched = ~(lips | area("skin", "nose", "neck", "left_brow", "right_brow"))
    assert np.array_equal(result[untouched], SOURCE[untouched])


def test_reference_skin_tone_covers_the_ears_and_fades_out_down_the_neck(transfer):
    result = transfer(skin_tone="reference")
    for part in ("skin", "left_ear", "right_ear"):
        assert distance(result, area(part), PALE) < 0.45 * distance(SOURCE, area(part), PALE)
    beyond_margin = ~binary_dilation(~area("hair", "background"), iterations=12)
    assert np.array_equal(result[beyond_margin], SOURCE[beyond_margin])
    last_neck_row = np.arange(200)[:, None] == np.nonzero(area("neck"))[0].max()
    assert np.abs(result.astype(int) - SOURCE)[last_neck_row & area("neck")].max() <= 3


def test_only_the_chosen_regions_change(transfer):
    lips, eyes = ((transfer(regions=[name]) != SOURCE).any(2) for name in ("lips", "eyes"))
    assert lips[area("upper_lip", "lower_lip")].mean() > 0.8
    assert not lips[~area("upper_lip", "lower_lip")].any()
    eye_rows, changed_rows = np.nonzero(area("left_eye", "right_eye"))[0], np.nonzero(eyes)[0]
    margin = 0.55 * np.ptp([np.nonzero(area(eye))[1].mean() for eye in ("left_eye", "right_eye")])
    assert eye_rows.min() - margin <= changed_rows.min() < eye_rows.min()
    assert eye_rows.max() < changed_rows.max() <= eye_rows.max() + margin


def test_strength_runs_from_the_source_to_the_default(transfer):
    results = [transfer(strength=strength) for strength in (0, 0.5, 1)]
    assert np.array_equal(results[0], SOURCE)
    assert np.array_equal(results[2], transfer())
    unclipped = (results[2] > 0) & (results[2] < 255)
    assert np.abs(results[1] - (results[2].astype(float) + SOURCE) / 2)[unclipped].max() <= 1.5  # Two layers round.


@pytest.mark.parametrize("labels", ["scgan", "bisenet", "celebamask_hq"])
def test_every_numbering_gives_the_same_picture(transfer, files, labels):
    assert np.array_equal(transfer(files(labels=labels)), transfer())


def test_a_region_that_the_reference_lacks_stays_and_is_named(transfer, files, caplog):
    lipless = np.where(np.isin(REFERENCE_MASK, FACE.ids("upper_lip", "lower_lip")), 0, REFERENCE_MASK)
    result = transfer(files(reference_mask=lipless), regions=["lips"])
    assert np.array_equal(result, SOURCE)
    assert "no lips" in caplog.text


def test_a_small_face_at_the_border_of_a_large_photo(transfer, files):
    photo, mask = np.random.default_rng(0).integers(0, 256, (2000, 3000, 3), np.uint8), np.zeros((2000, 3000), np.uint8)
    photo[-200:, :200], mask[-200:, :200] = SOURCE, MASK
    result, lips = transfer(files(photo, mask)), area("upper_lip", "lower_lip")
    assert np.array_equal(result[mask == 0], photo[mask == 0])
    assert measure_lipstick_error(result[-200:, :200], lips) < 0.6 * measure_lipstick_error(SOURCE, lips)


def test_a_mask_with_no_face_is_refused(transfer, files):
    with pytest.raises(dranmodel.DranError, match=r"reference_mask\.png: shows no face"):
        transfer(files(reference_mask=np.zeros_like(REFERENCE_MASK)))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--regions", "lips,nose"], ["nose", "eyes, lips, skin"]),
        (["--strength", "1.5"], ["1.5", "between 0 and 1"]),
        (["--strength", "nan"], ["between 0 and 1"]),
        (["--mix", "2"], ["mix is 2"]),
        (["--reference-for", "lips"], ["lips=look.png"]),
        (["--reference-for", "nose=source.png"], ["nose", "eyes, lips, skin"]),
        (["--model", "absent"], ["absent", "dvc repro"]),
        (["--source-mask", "source.png"], ["source.png", "colour"]),
        (["-o", "out.txt"], ["out.txt", ".png"]),
    ],
)
def test_bad_input_is_refused_and_writes_nothing(dran_makeup, tmp_path, options, words):
    dran_makeup(*options).refused(*words)
    assert not list(tmp_path.glob("*out*"))


def test_photos_without_masks_are_refused(dran_makeup):
    dran_makeup(masks=[], program=[BIN / "dran"]).refused("--source-mask", "--labels", "--parser")


def test_a_parser_makes_the_masks(dran_makeup, parser_model, tmp_path):
    dran_makeup("--parser", parser_model, masks=[]).succeeded()
    result, lips = np.asarray(Image.open(tmp_path / "out.png")), area("upper_lip", "lower_lip")
    assert measure_lipstick_error(result, lips) < 0.7 * measure_lipstick_error(SOURCE, lips)
    assert (result != SOURCE)[area("background")].mean() < 0.02


def test_a_reference_with_no_face_is_named(dran_makeup, parser_model, tmp_path):
    Image.new("RGB", (200, 200), "teal").save(tmp_path / "reference.png")
    dran_makeup("--parser", parser_model, masks=[]).refused("reference.png: no face was found")


def test_an_existing_file_is_replaced_only_on_request(dran_makeup, tmp_path):
    (tmp_path / "out.png").write_text("mine")
    dran_makeup().refused("out.png exists", "--overwrite")
    assert (tmp_path / "out.png").read_text() == "mine"
    dran_makeup("--overwrite", "--strength", "0").succeeded()
    assert np.array_equal(Image.open(tmp_path / "out.png"), SOURCE)


def without(*modules):
    blocked = f"import sys; sys.modules.update(dict.fromkeys({modules}))"
    return sys.executable, "-c", f"{blocked}; from dranmodel.cli.main import main; main()"


def test_applying_needs_no_pipeline_library_or_training_code(dran_makeup):
    absent = ("ray", "dvc", "prefect", "webdataset", "pyarrow", "dranmodel.training", "dranmodel.backbones.vgg")
    assert "wrote out.png" in dran_makeup(program=without(*absent)).succeeded().output


def test_help_needs_no_torch(dran_makeup):
    assert "--skin-tone" in dran_makeup("--help", program=without("torch")).succeeded().output


@pytest.fixture
def purple(tmp_path):
    """A second reference."""
    look = dataclasses.replace(Look.random(np.random.default_rng(1)), lipstick=(110, 20, 190), shadow=(20, 190, 60))
    photo, mask = draw_face(Person.random(np.random.default_rng(2)), Shot.random(np.random.default_rng(3)), look, 160)
    return save_face(tmp_path, "a=b", photo, renumber(mask, FACE, SCHEMES["mt"]))


def test_lips_and_eyes_from_different_references(dran_makeup, transfer, files, purple, tmp_path):
    dran_makeup(
        "--regions", "lips,eyes", "--reference-for", "lips=a=b.png", "--mask", "a=b.png=a=b-mask.png"
    ).succeeded()
    result, lips = np.asarray(Image.open(tmp_path / "out.png")), area("upper_lip", "lower_lip")
    only_lips = transfer(files() | {"reference": purple[0], "reference_mask": purple[1]}, regions=["lips"])
    assert np.abs(result.astype(int) - only_lips)[lips].mean() < 1
    above = np.nonzero(lips)[0].min() - 8
    assert np.array_equal(result[:above], transfer(regions=["eyes"])[:above])


def test_mixing_runs_from_one_reference_to_the_other(transfer, files, purple):
    first, second = transfer(), transfer(files() | {"reference": purple[0], "reference_mask": purple[1]})
    mixed = [transfer(second_reference=purple[0], masks=dict([purple]), mix=mix) for mix in (0, 0.3, 0.7, 1)]
    gaps = [np.abs(picture.astype(int) - first)[area("upper_lip", "lower_lip")].mean() for picture in mixed]
    assert 0 == gaps[0] < gaps[1] < gaps[2] < gaps[3]
    assert np.abs(mixed[3].astype(int) - second).mean() < 0.2


def test_a_bare_reference_removes_makeup(transfer, files):
    given = files()
    swapped = {
        "source": "reference",
        "reference": "source",
        "source_mask": "reference_mask",
        "reference_mask": "source_mask",
    }
    result = transfer(given | {name: given[other] for name, other in swapped.items()})
    lips = np.isin(REFERENCE_MASK, FACE.ids("upper_lip", "lower_lip"))
    assert measure_lipstick_error(result, lips) > 2 * measure_lipstick_error(REFERENCE, lips)


def test_gate_maps_are_written_as_a_picture(dran_makeup, tmp_path):
    dran_makeup("--gates", "gates.png").succeeded()
    picture = np.asarray(Image.open(tmp_path / "gates.png")).astype(int)
    assert picture.shape[0] == 24 + 194
    assert np.ptp(picture[24:216, :192], axis=2).max() > 120  # Vivid, which the darkened photo cannot be
