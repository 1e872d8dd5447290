"""Anyone's photos: no masks, any size, several faces, folders, and pictures in memory."""

import dataclasses
import runpy
import shutil

import numpy as np
import pytest
import torch
from PIL import Image, ImageCms
from scipy.ndimage import binary_dilation

import dranmodel
from dranmodel.makeup.apply import MakeupEditor
from dranmodel.makeup.paper.networks import Generator
from dranmodel.photos.face import Face
from dranmodel.photos.framing import close_up_frame
from dranmodel.photos.paste import Patch, paste, reshaping
from dranmodel.photos.resize import resize_mask, resize_photo
from dranmodel.regions.schemes import FACE
from stages.demo.faces import draw_face
from stages.demo.people import Look, Person, Shot
from tests.support import BIN, ROOT, documented, dran, run_cli_in_process

LIPSTICK, STORED = (200, 20, 110), ROOT / "tests/formats/first"


def drawn(seed, lipstick=None, size=256):
    rng = np.random.default_rng(seed)
    person, shot, look = Person.random(rng), Shot.random(rng, zoom=0.9, drop=0.04), Look.random(rng)
    return draw_face(person, shot, lipstick and dataclasses.replace(look, lipstick=lipstick), size)


# The detector is made for photos, and finds only most drawn faces: these among them.
(PHOTO, MASK), (LOOK, LOOK_MASK), (OTHER, OTHER_MASK) = drawn(3), drawn(1, LIPSTICK), drawn(2, size=200)
GIVEN = {"source_mask": MASK, "reference_mask": LOOK_MASK, "labels": "celebamask_hq"}
PAIR, PAIR_MASK = (
    np.hstack([np.pad(other, ((28, 28), *[(0, 0)] * (own.ndim - 1)), "edge"), own])
    for other, own in ((OTHER, PHOTO), (OTHER_MASK, MASK))
)


def lips(mask):
    return np.isin(mask, FACE.ids("upper_lip", "lower_lip"))


def wears_lipstick(result, photo, mask):
    """By chromaticity, since lipstick follows the face's exposure."""
    colors = (np.asarray(image)[lips(mask)].mean(0) for image in (result, photo))
    after, before = (np.abs(color / color.sum() - np.divide(LIPSTICK, sum(LIPSTICK))).sum() for color in colors)
    return after < 0.75 * before


@pytest.fixture(scope="module")
def models(makeup_model, parser_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for name, model in {"makeup": makeup_model, "parser": parser_model}.items():
        shutil.copytree(model, folder / name)
    return folder


@pytest.fixture(scope="module")
def model(models):
    return dranmodel.load(models / "makeup")


@pytest.fixture
def command(models, tmp_path):
    (tmp_path / "models").symlink_to(models)
    for name, photo in {"me.png": PHOTO, "look.png": LOOK, "pair.png": PAIR}.items():
        Image.fromarray(photo).save(tmp_path / name)
    return lambda line: run_cli_in_process("makeup", *line.split(), cwd=tmp_path)


def test_one_command_goes_from_photo_to_result_and_keeps_the_colour_profile(command, tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    (exif := Image.Exif()).update({0x0112: 6, 0x010F: "camera"})
    Image.fromarray(np.rot90(PHOTO)).save(tmp_path / "phone.jpg", icc_profile=profile, exif=exif, quality=95)
    command("phone.jpg look.png -o out.png").succeeded()
    result = Image.open(tmp_path / "out.png")
    assert wears_lipstick(result, PHOTO, MASK)
    assert (result.info["icc_profile"], dict(result.getexif())) == (profile, {})


@pytest.mark.parametrize("margins", [((1700, 44), (0, 2744)), ((300, 1444), (1900, 844))])
def test_a_small_face_is_found_and_the_rest_of_a_large_photo_stays(model, margins):
    photo, mask = np.pad(PHOTO, (*margins, (0, 0)), constant_values=120), np.pad(MASK, margins)
    result = np.asarray(model.transfer(photo, LOOK))
    assert result.shape == (2000, 3000, 3)
    assert wears_lipstick(result, photo, mask)
    outside = ~np.pad(np.ones_like(MASK, bool), margins)
    assert np.array_equal(result[outside], photo[outside])


def test_a_large_face_keeps_its_grain_and_changes_only_within_its_mask(model, models):
    grain = np.random.default_rng(0).integers(-6, 7, (2000, 2000, 1))
    smooth = resize_photo(PHOTO, 2000, 2000)
    photo, smooth_result = (smooth + grain).clip(0, 255).astype(np.uint8), np.asarray(model.transfer(smooth, LOOK), int)
    change = np.asarray(model.transfer(photo, LOOK), int) - photo
    allowed = np.isin(dranmodel.load(models / "parser").parse(photo), (1, 2, 6, 7, 11, 12, 17))
    assert not change[~binary_dilation(allowed)].any()  # A pixel midway between two of the parser's may take either.
    assert np.abs(change[lips(resize_mask(MASK, 2000, 2000))]).mean() > 10
    assert np.corrcoef((change + photo - smooth_result)[allowed, 0], grain[allowed, 0])[0, 1] > 0.9
    change = smooth_result - smooth
    assert max(np.abs(np.diff(change, axis=axis)).max() for axis in (0, 1)) < 0.35 * np.abs(change).max()  # No seam


def test_a_leaning_head_is_set_upright(model):
    photo, mask = (np.asarray(Image.fromarray(own).rotate(35, expand=True)) for own in (PHOTO, MASK))
    face = Face.of(photo, mask)
    small = face.view(close_up_frame(face), 64).mask
    left, right = (np.argwhere(small == FACE.regions[eye]).mean(0) for eye in ("left_eye", "right_eye"))
    assert abs(left[0] - right[0]) < 1.5
    assert wears_lipstick(model.transfer(photo, LOOK, **GIVEN | {"source_mask": mask}), photo, mask)


@pytest.mark.unit
def test_a_generator_that_changes_nothing_returns_the_photo():
    rng = np.random.default_rng(0)
    photo, rebuilt = rng.integers(0, 256, (2000, 3000, 3), np.uint8), rng.random((64, 64, 3), np.float32) * 255
    face = Face.of(photo, np.pad(MASK, ((0, 0), (0, 128))))
    view, canvas = face.view(face.aligned(), 64), photo.copy()
    for patch in (Patch(0 * rebuilt, ids=[1]), reshaping(view, rebuilt, rebuilt, np.ones((64, 64), np.float32))):
        paste(canvas, view, patch)
    assert np.array_equal(canvas, photo)


@pytest.mark.unit
def test_such_a_generator_also_returns_the_photo_through_a_whole_transfer(monkeypatch):
    photo = np.random.default_rng(0).integers(0, 256, (2000, 3000, 3), np.uint8)
    given, model = GIVEN | {"source_mask": np.pad(MASK, ((0, 0), (0, 128)))}, dranmodel.load(STORED / "makeup")
    monkeypatch.setattr(Generator, "paint", lambda self, sources, *rest: sources)
    assert np.abs(np.asarray(model.transfer(photo, LOOK, **given), np.int16) - photo).max() <= 1


@pytest.mark.unit
@pytest.mark.parametrize(
    ("options", "message"),
    [
        (GIVEN | {"labels": None}, "declare the scheme with --labels"),
        (GIVEN | {"labels": "cityscapes"}, "are 'cityscapes', and this model needs ones like 'celebamask_hq'"),
        ({}, "pass --source-mask.*--parser models/parser, which `dvc repro train@parser` makes"),
    ],
)
def test_a_scheme_or_mask_that_is_absent_or_conflicts_is_refused_with_the_remedy(options, message):
    with pytest.raises(dranmodel.DranError, match=message):
        dranmodel.load(STORED / "makeup").transfer(PHOTO, LOOK, **options)


@pytest.mark.unit
@pytest.mark.parametrize(
    ("run", "method"), [("makeup", "transfer"), ("faces", "synthesize"), ("expression", "translate")]
)
def test_applying_builds_no_discriminator_optimiser_or_loss_network(run, method, monkeypatch):
    built = set()

    def noting(start):
        return lambda self, *arguments, **options: built.add(type(self)) or start(self, *arguments, **options)

    for base in (torch.nn.Module, torch.optim.Optimizer):
        monkeypatch.setattr(base, "__init__", noting(base.__init__))
    source = MASK if run == "faces" else dranmodel.Masked(PHOTO, MASK)
    getattr(dranmodel.load(STORED / run), method)(source, dranmodel.Masked(LOOK, LOOK_MASK), labels="celebamask_hq")
    names = [f"{kind.__module__}.{kind.__name__}" for kind in built]
    assert any(name.endswith("Generator") for name in names)
    assert [name for name in names if any(word in name for word in ("Discriminator", "optim", "backbones"))] == []


@pytest.mark.parametrize(("face", "edited"), [("largest", [1]), (1, [0]), (2, [1]), ("all", [0, 1])])
@pytest.mark.parametrize("masks", [{}, GIVEN | {"source_mask": PAIR_MASK}], ids=["parsed", "given"])
def test_of_two_faces_only_the_chosen_change(model, caplog, face, edited, masks):
    result = np.asarray(model.transfer(PAIR, LOOK, face=face, **masks))
    assert "has 2 faces" in caplog.text
    for number, side in enumerate((np.s_[:, :200], np.s_[:, 200:])):
        assert wears_lipstick(result[side], PAIR[side], PAIR_MASK[side]) == (number in edited)
        assert np.array_equal(result[side], PAIR[side]) == (number not in edited)


def test_a_face_that_is_not_there_is_refused_and_its_photos_role_is_named(model):
    blank = np.zeros_like(PHOTO)
    for photos, face, message in (
        ((blank, LOOK), "largest", "^source: .* no face was found"),
        ((PHOTO, blank), "largest", "^reference: .* no face was found"),
        ((PAIR, LOOK), 3, "has 2 faces, so there is no number 3"),
        ((PAIR, LOOK), "first", "largest, all, or a number"),
    ):
        with pytest.raises(dranmodel.DranError, match=message):
            model.transfer(*photos, face=face)


def test_a_folder_run_finishes_the_rest_lists_the_skipped_and_overwrites_nothing(command, tmp_path):
    (folder := tmp_path / "in/more").mkdir(parents=True)
    Image.fromarray(OTHER).save(folder / "B.JPG")
    Image.new("RGB", (99, 99)).save(folder / "wall.png")
    shutil.copy(tmp_path / "me.png", folder.parent)
    for name in ("broken.png", "phone.heic", "notes.txt", "._me.png"):
        (folder.parent / name).write_text("text")
    command("in look.png -o out.png").refused("must name a folder")
    command("in look.png -o in/out").refused("wrote 2 of 5", "broken.png", "phone.heic", "wall.png: no face")
    assert wears_lipstick(Image.open(tmp_path / "in/out/me.png"), PHOTO, MASK)
    assert Image.open(tmp_path / "in/out/more/B.JPG").format == "JPEG"
    command("in look.png -o in/out").refused("me.png exists")
    command("me.png look.png pair.png -o looks --format webp --strength lips=1,eyes=0").succeeded()
    assert {path.name for path in (tmp_path / "looks").iterdir()} == {"me-look.webp", "me-pair.webp"}


def test_batches_give_what_single_calls_do_and_encode_each_reference_once(model, monkeypatch):
    sources = [dranmodel.Masked(*own) for own in ((PHOTO, MASK), (OTHER, OTHER_MASK))]
    references = [dranmodel.Masked(*drawn(seed, (20 * seed, 20, 110), 128)) for seed in range(10)]
    references[3], encoded, encode = "absent.png", [], MakeupEditor.encode
    with monkeypatch.context() as patched:
        patched.setattr(MakeupEditor, "encode", lambda *own: encoded.append(len(own[1])) or encode(*own))
        results = {own[:2]: own for own in model.transfer_all(iter(sources), references, labels="celebamask_hq")}
    assert (len(results), sum(encoded)) == (20, 9)
    assert "absent.png: no such file" in str(results.pop((0, 3)).error) == str(results.pop((1, 3)).error)
    for (source, reference), result in results.items():
        alone = model.transfer(sources[source], references[reference], labels="celebamask_hq")
        assert np.abs(np.asarray(result.picture, int) - alone).mean() < 0.1


def test_paths_images_arrays_and_tensors_give_the_same_picture(model, tmp_path):
    Image.fromarray(PHOTO).save(tmp_path / "me.png")
    tensor, before = torch.tensor(PHOTO).permute(2, 0, 1), PHOTO.copy()
    wanted = model.transfer(tmp_path / "me.png", LOOK, **GIVEN)
    for form in (Image.open(tmp_path / "me.png"), PHOTO, PHOTO / 255, tensor, (tensor[None] / 255).requires_grad_()):
        assert model.transfer(form, LOOK, **GIVEN) == wanted
    for form in (Image.fromarray(MASK), MASK.astype(int), torch.tensor(MASK).long()[None]):
        assert model.transfer(PHOTO, LOOK, **GIVEN | {"source_mask": form}) == wanted
    assert np.array_equal(PHOTO, before)
    for form, message in ((tensor / 127.5 - 1, "floats from 0 to 1"), (tensor.numpy(), r"array \[H, W, 3\]")):
        with pytest.raises(dranmodel.DranError, match=message):
            model.transfer(form, LOOK, **GIVEN)


def test_a_transparent_background_stays(model):
    cut_out = np.dstack([PHOTO, (MASK > 0) * np.uint8(255)])
    result = np.asarray(model.transfer(cut_out, LOOK, **GIVEN))
    assert np.array_equal(result[MASK == 0], cut_out[MASK == 0])
    assert wears_lipstick(result[..., :3], PHOTO, MASK)


def test_each_region_has_its_own_strength(model):
    def change(**options):
        return np.asarray(model.transfer(PHOTO, LOOK, **GIVEN, **options), float) - PHOTO

    assert np.array_equal(change(strength={"skin": 0, "eyes": 0, "cheeks": 0, "brows": 0}), change(regions=["lips"]))
    mixed, full = change(strength={"lips": 0.5}), change()
    above = np.nonzero(lips(MASK))[0].min() - 12
    assert np.abs(mixed - full)[:above].max() <= 1
    assert np.abs(mixed[lips(MASK)]).mean() == pytest.approx(np.abs(full[lips(MASK)]).mean() / 2, rel=0.15)
    with pytest.raises(dranmodel.DranError, match="nose has a strength, but the regions to change are eyes, lips"):
        change(strength={"nose": 1})


def test_only_a_painted_area_changes_however_it_was_painted(model):
    middle, whole = int(np.nonzero(lips(MASK))[1].mean()) // 2, np.asarray(model.transfer(PHOTO, LOOK, **GIVEN))
    (area := np.zeros((128, 128), bool))[:, middle:] = True
    layer = np.dstack([np.zeros((128, 128, 3), np.uint8), area * np.uint8(255)])
    nearly_opaque = np.dstack([*[area * np.uint8(255)] * 3, np.full(area.shape, 254, np.uint8)])
    for form in (area, area * 0.9, Image.fromarray(area), layer, nearly_opaque):
        result = np.asarray(model.transfer(PHOTO, LOOK, area=form, **GIVEN))
        assert np.array_equal(result[:, : 2 * middle], PHOTO[:, : 2 * middle])
        assert np.array_equal(result[:, 2 * middle + 4 :], whole[:, 2 * middle + 4 :])
    for form, message in ((area[:64], "same view"), (area & False, "marks no area"), (PHOTO, "marks no area")):
        with pytest.raises(dranmodel.DranError, match=message):
            model.transfer(PHOTO, LOOK, area=form, **GIVEN)


def test_the_guides_commands_and_programs_run(command, tmp_path, monkeypatch):
    for name in ("me", "a", "b", "photos/me", "look", "looks/pink"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(LOOK if "look" in name else PHOTO).save(tmp_path / f"{name}.jpg", quality=98)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(BIN), prepend=":")
    dran(documented("docs/applying.md")[0], cwd=tmp_path, program=("sh", "-ec")).succeeded()
    results = [tmp_path / "out.png", tmp_path / "results/me.jpg", tmp_path / "my-looks/me.jpg"]
    assert [wears_lipstick(Image.open(path), PHOTO, MASK) for path in results] == [True] * 3
    (tmp_path / "guide.py").write_text("".join(documented("docs/applying.md", language="python")))
    made = runpy.run_path("guide.py")
    assert wears_lipstick(made["picture"], PHOTO, MASK)
    assert made["output"].shape == made["source"].shape
