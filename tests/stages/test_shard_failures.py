import numpy as np
import pytest
from PIL import ExifTags, Image

from dranmodel.errors import DranError
from dranmodel.regions.convert import renumber
from dranmodel.regions.schemes import FACE, SCHEMES
from stages.shards import convert
from stages.shards.labelling import Labelling
from tests.palette_parser import PALETTE, PaletteScorer, crop_mask, draw_portrait
from tests.support import contents, sharded

pytestmark = pytest.mark.unit

IMAGE_COUNT = 5


@pytest.fixture
def raw(tmp_path):
    """Five faces, and one image that is too tall."""
    (directory := tmp_path / "raw").mkdir()
    for index in range(IMAGE_COUNT):
        Image.fromarray(PALETTE[crop_mask(index, 0.56)]).save(directory / f"{index}.png")
    Image.new("RGB", (40, 32767)).save(directory / "tall.png")
    return directory


@pytest.fixture
def build(raw, tmp_path):
    def build_shards(name="faces", **settings):
        labelling = Labelling(FACE, "palette@1", PaletteScorer())
        return sharded(tmp_path / "out" / name, labelling, layout="folder", path=raw, labels="parser", **settings)

    return build_shards


@pytest.fixture
def cache_directory(build, tmp_path):
    """After a failed build."""
    with pytest.raises(DranError, match=r"(?s)1 of 6 photos.*tall\.png: is 40x32767.*skip_faulty"):
        build()
    return tmp_path / "out/.faces.cache"


@pytest.fixture
def opened_names(monkeypatch):
    names, open_photo = [], convert.open_photo
    monkeypatch.setattr(convert, "open_photo", lambda path: names.append(path.name) or open_photo(path))
    return names


def test_a_failed_build_is_resumed_and_equals_a_fresh_one(build, cache_directory, opened_names):
    shards = build(skip_faulty=True)
    assert (opened_names, len(shards.rows)) == (["tall.png"], IMAGE_COUNT)
    assert list(cache_directory.parent.iterdir()) == [shards.folder]
    assert contents(shards.folder) == contents(build("fresh", skip_faulty=True).folder)


def test_an_interrupted_build_is_resumed(build, opened_names, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("stages.shards.build.write_manifest", interrupt)
        with pytest.raises(KeyboardInterrupt):
            build(skip_faulty=True)
    opened_names.clear()
    build(skip_faulty=True)
    assert opened_names == ["tall.png"]


def test_excluded_deleted_and_corrupted_images_leave_the_cache_even_if_the_build_fails(build, raw, cache_directory):
    assert len(list(cache_directory.iterdir())) == IMAGE_COUNT
    (raw / "1.png").unlink()
    (raw / "2.png").write_bytes(b"junk")
    with pytest.raises(DranError, match="2 of 4 photos"):
        build(exclude=["0.png"])
    assert len(list(cache_directory.iterdir())) == IMAGE_COUNT - 3
    with pytest.raises(DranError, match="leaves no photo"):
        build(exclude=[path.name for path in raw.iterdir()])
    assert not list(cache_directory.iterdir())


def test_a_changed_image_is_not_taken_from_the_cache(build, raw, cache_directory, opened_names):
    Image.fromarray(PALETTE[crop_mask(9, 0.56)]).save(raw / "0.png")
    build(skip_faulty=True)
    assert sorted(opened_names) == ["0.png", "tall.png"]


@pytest.mark.parametrize("length", [0, 20, -20])
def test_a_truncated_cache_entry_is_converted_again(build, cache_directory, opened_names, length):
    entry = next(cache_directory.iterdir())
    entry.write_bytes(entry.read_bytes()[:length])
    assert len(build(skip_faulty=True).rows) == IMAGE_COUNT
    assert len(opened_names) == 2


def save_pairs(directory, scheme_names):
    for subdirectory in ("images", "masks"):
        (directory / subdirectory).mkdir(parents=True)
    for index, name in enumerate(scheme_names):
        mask = draw_portrait(index)[0]
        Image.fromarray(PALETTE[mask]).save(directory / f"images/{index}.png")
        Image.fromarray(renumber(mask, FACE, SCHEMES[name])).save(directory / f"masks/{index}.png")
    return {"layout": "folder", "path": directory, "labels": "celebamask_hq", "skip_faulty": True}


def test_a_scheme_that_most_masks_contradict_is_rejected_despite_skip_faulty(tmp_path):
    settings = save_pairs(tmp_path / "raw", ["bisenet"] * 4 + ["celebamask_hq"])
    with pytest.raises(DranError, match=r"(?s)4 of 5 masks do not fit.*set datasets\.faces\.labels: bisenet"):
        sharded(tmp_path / "faces", **settings)
    assert not (tmp_path / "faces").exists()


def test_a_few_masks_of_another_scheme_are_skipped(tmp_path):
    settings = save_pairs(tmp_path / "raw", ["bisenet"] + ["celebamask_hq"] * 2)
    assert len(sharded(tmp_path / "faces", **settings).rows) == 2


def test_no_scheme_is_suggested_for_masks_that_fit_none(tmp_path):
    settings = save_pairs(tmp_path / "raw", ["celebamask_hq"])
    Image.new("L", (64, 64), 77).save(tmp_path / "raw/masks/0.png")
    with pytest.raises(DranError, match=r"(?s)ids \[77\].*no built-in scheme fits"):
        sharded(tmp_path / "faces", **settings)


def test_a_mask_drawn_on_the_stored_pixels_follows_its_images_orientation(tmp_path):
    settings = save_pairs(tmp_path / "raw", ["celebamask_hq"])
    expected = sharded(tmp_path / "upright", **settings).rows[0].content
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    for name, options in (("images", {"exif": exif}), ("masks", {})):
        with Image.open(path := tmp_path / f"raw/{name}/0.png") as image:
            Image.fromarray(np.rot90(image)).save(path, **options)
    assert sharded(tmp_path / "rotated", **settings).rows[0].content == expected
