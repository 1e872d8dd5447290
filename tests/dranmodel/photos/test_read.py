import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from dranmodel.errors import DranError
from dranmodel.photos.read import read_photo
from dranmodel.photos.read_mask import read_mask, read_mask_parts
from dranmodel.photos.resize import resize_mask
from dranmodel.photos.write import mask_picture, write_picture
from dranmodel.regions.schemes import FACE, Scheme
from tests.support import drawn_faces

pytestmark = pytest.mark.unit

PHOTO, MASK = (pixels[:, 8:56] for pixels in drawn_faces(1, 64, made_up=True)[0])
GREY = PHOTO[..., 1]


@pytest.fixture
def saved(tmp_path):
    def save(image, **options):
        (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(tmp_path / "file.png", **options)
        return tmp_path / "file.png"

    return save


def test_grey_16_bit_and_rgba_photos_read_as_they_look(saved):
    assert np.array_equal(read_photo(saved(GREY)), np.dstack([GREY] * 3))
    assert np.array_equal(read_photo(saved(GREY.astype(np.uint16) * 257)), np.dstack([GREY] * 3))
    assert np.array_equal(read_photo(saved(np.dstack([PHOTO, np.full_like(GREY, 255)]))), PHOTO)
    assert (read_photo(saved(np.dstack([PHOTO, np.zeros_like(GREY)]))) == 255).all()


def test_exif_rotation_is_applied(saved):
    exif = Image.Exif()
    exif[0x0112] = 6
    assert np.array_equal(read_photo(saved(np.rot90(PHOTO), exif=exif)), PHOTO)


def test_unreadable_photos_are_refused_by_name(saved, tmp_path):
    path = saved(PHOTO)
    for content, cause in ((path.read_bytes()[:300], "truncated"), (b"hello", "not a picture"), (b"", "not a picture")):
        path.write_bytes(content)
        with pytest.raises(DranError, match=rf"file\.png: .*{cause}"):
            read_photo(path)
    with pytest.raises(DranError, match=r"absent\.png: no such file"):
        read_photo(tmp_path / "absent.png")


@pytest.mark.parametrize("side", [8001, 14000])
def test_the_pixel_limit(saved, side):
    with pytest.raises(DranError, match="64,000,000 pixels"):
        read_photo(saved(Image.new("1", (side, side))))


def test_grey_palette_rgb_and_16_bit_masks_are_equal(saved):
    palette = Image.fromarray(MASK)
    palette.putpalette(np.random.default_rng(0).integers(0, 256, 768, dtype=np.uint8).tobytes())
    for image in (MASK, palette, np.dstack([MASK] * 3), MASK.astype(np.uint16)):
        assert np.array_equal(read_mask(saved(image), FACE, PHOTO), MASK)


def test_an_unlisted_colour_is_refused_with_its_value_and_count(saved):
    coloured = np.dstack([MASK] * 3)
    coloured[:2, :3] = (9, 0, 4)
    with pytest.raises(DranError, match=r"\(9, 0, 4\) in 6 pixels"):
        read_mask(saved(coloured), FACE, PHOTO)


def test_a_jpeg_mask_is_refused_even_if_named_png(saved):
    with pytest.raises(DranError, match=r"file\.png: is a JPEG.*lossy"):
        read_mask(saved(MASK, format="JPEG"), FACE, PHOTO)


def test_a_mask_of_another_view_is_refused(saved):
    with pytest.raises(DranError, match=r"64x48.*48x64"):
        read_mask(saved(MASK.T), FACE, PHOTO)


@given(st.integers(1, 150), st.integers(1, 150))
def test_resizing_a_mask_invents_no_id(height, width):
    assert set(np.unique(resize_mask(MASK * 10, height, width))) <= set(np.unique(MASK * 10))


def test_a_colour_mask_maps_exactly_through_the_schemes_table(saved):
    assert np.array_equal(read_mask(saved(np.array(FACE.palette(), np.uint8)[MASK]), FACE, PHOTO), MASK)


def test_0_and_255_are_binary_void_or_refused_as_the_scheme_says(saved):
    inside, regions = (MASK > 0).astype(np.uint8), {"ground": 0, "figure": 1}
    binary, with_void = Scheme(name="b", regions=regions, binary=True), Scheme(name="v", regions=regions, void=255)
    for image in (inside, inside * 255, inside > 0):
        assert np.array_equal(read_mask(saved(image), binary, PHOTO), inside)
    assert np.array_equal(read_mask(saved(inside * 255), with_void, PHOTO), inside * 255)
    with pytest.raises(DranError, match=r"holds ids \[255\]"):
        read_mask(saved(inside * 255), FACE, PHOTO)


def test_a_written_mask_reads_back_identical(tmp_path):
    write_picture(tmp_path / "mask.png", mask_picture(MASK, FACE))
    assert np.array_equal(read_mask(tmp_path / "mask.png", FACE, PHOTO), MASK)


def test_lips_above_the_eyes_are_refused(saved):
    with pytest.raises(DranError, match="lips would lie above the eyes"):
        read_mask(saved(MASK[::-1]), FACE, PHOTO)


def test_an_ear_labelled_as_an_eye_passes(saved):
    photo, mask = drawn_faces(1, 256, made_up=False)[0]
    mask[130:200, 210:255] = FACE.regions["left_eye"]
    assert np.array_equal(read_mask(saved(mask), FACE, photo), mask)


@given(st.permutations(["skin", "glasses", "left_eye", "left_ear", "lower_lip", "hair", "necklace", "neck"]))
def test_parts_merge_in_the_official_order_however_they_are_listed(tmp_path_factory, names):
    folder = tmp_path_factory.mktemp("parts")
    columns = {"skin": range(6), "glasses": [1, 2], "left_eye": [2], "left_ear": [3, 5], "lower_lip": [4]}
    columns |= {"hair": [5], "necklace": [6, 7], "neck": [7]}
    for name in names:
        row = np.isin(range(9), columns[name]) * np.uint8(255)
        Image.fromarray(np.dstack([row[None]] * 3)).save(folder / f"{name}.png")
    merged = read_mask_parts({name: folder / f"{name}.png" for name in names}, np.zeros((1, 9, 3)))
    assert merged[0].tolist() == [1, 3, 4, 8, 12, 13, 16, 17, 0]
