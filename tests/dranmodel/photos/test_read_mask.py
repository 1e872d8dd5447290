import io
import pickle

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from dranmodel.api.masks import Masked, Masks
from dranmodel.errors import DranError
from dranmodel.photos.crop import cut_to
from dranmodel.photos.face import Face
from dranmodel.photos.read_mask import SchemeMismatchError, read_area, read_mask, read_mask_parts
from dranmodel.photos.resize import resize_mask, resize_photo
from dranmodel.regions.convert import renumber
from dranmodel.regions.schemes import FACE, SCHEMES, STREET, Scheme
from tests.support import drawn_faces

pytestmark = pytest.mark.unit

FACE_IMAGE, FACE_MASK = drawn_faces(1, 128, made_up=False)[0]
GRAYS = np.repeat(np.arange(256, dtype=np.uint8)[:, None], 3, axis=1)
PLANTS = Scheme(
    name="plants",
    regions={"soil": 0, "leaf": 1, "stem": 2},
    colours={"soil": (0, 0, 0), "leaf": (0, 255, 0), "stem": (90, 60, 0)},
)
# The transposes that turn an upright image into the stored pixels of each EXIF orientation
TO_STORED = {
    2: np.fliplr,
    3: lambda pixels: np.rot90(pixels, 2),
    4: np.flipud,
    5: lambda pixels: pixels.swapaxes(0, 1),
    6: np.rot90,
    7: lambda pixels: np.rot90(pixels, 2).swapaxes(0, 1),
    8: lambda pixels: np.rot90(pixels, -1),
}


def draw_street_mask():
    mask = np.full((128, 256), STREET.regions["sky"], np.uint8)
    for name, corners in {
        "building": [(0, 5), (110, 50), (110, 80), (0, 100)],
        "vegetation": [(255, 0), (140, 45), (140, 80), (255, 100)],
        "sidewalk": [(0, 90), (125, 70), (255, 90), (255, 127), (0, 127)],
        "road": [(10, 127), (125, 70), (245, 127)],
        "car": [(90, 75), (130, 72), (135, 100), (85, 104)],
    }.items():
        cv2.fillPoly(mask, [np.array(corners)], STREET.regions[name])
    return mask


STREET_MASK = draw_street_mask()


def encode_palette_png(indices, palette):
    image, file = Image.fromarray(indices.astype(np.uint8)), io.BytesIO()
    image.putpalette(np.asarray(palette, np.uint8).tobytes())
    image.save(file, "PNG")
    return Image.open(file)


def repack_palette(ids, colors, seed):
    """Like a PNG optimizer: keep only the colors in use, in a new order."""
    order = np.random.default_rng(seed).permutation(np.unique(ids))
    indices = np.zeros(256, np.uint8)
    indices[order] = range(len(order))
    return encode_palette_png(indices[ids], np.array(colors)[order])


def make_exif(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return exif


@pytest.fixture
def save_mask(tmp_path):
    def save(mask, **options):
        (Image.fromarray(mask) if isinstance(mask, np.ndarray) else mask).save(tmp_path / "mask.png", **options)
        return tmp_path / "mask.png"

    return save


def test_mt_id_14_is_glasses(save_mask):
    mask = renumber(FACE_MASK, FACE, SCHEMES["mt"])
    mask[60:62, 40:90] = 14
    assert (read_mask(save_mask(mask), SCHEMES["mt"], FACE_IMAGE)[60:62, 40:90] == FACE.regions["glasses"]).all()


@pytest.mark.parametrize(
    ("actual", "declared"), [("bisenet", "celebamask_hq"), ("bisenet", "mt"), ("scgan", "mt"), ("mt", "scgan")]
)
def test_a_scheme_mismatch_names_the_file_and_the_fitting_scheme(save_mask, actual, declared):
    with pytest.raises(SchemeMismatchError, match=rf"mask\.png: .*'{declared}' scheme") as caught:
        read_mask(save_mask(renumber(FACE_MASK, FACE, SCHEMES[actual])), SCHEMES[declared], FACE_IMAGE)
    assert pickle.loads(pickle.dumps(caught.value)).fitting_schemes[0] == actual


def test_a_mask_that_fits_only_another_scheme_is_rejected_without_a_misfit():
    ids = np.zeros((64, 64), np.uint8)
    ids[:4], ids[4:50], ids[50:] = SCHEMES["mt"].ids("hair", "skin", "neck")
    for row, name in enumerate(("left_brow", "left_eye", "nose", "upper_lip", "lower_lip"), 1):
        ids[8 * row : 8 * row + 2, 28:36] = SCHEMES["mt"].regions[name]
    with pytest.raises(SchemeMismatchError, match="form a face only in 'mt'"):
        read_mask(ids, FACE, None)


@given(st.integers(0, 2**32), st.sampled_from(sorted(SCHEMES)), st.booleans())
def test_a_repacked_palette_gives_the_ids_that_it_shows(seed, name, in_color):
    scheme, standard = SCHEMES[name], SCHEMES[name].standard()
    ids = renumber(FACE_MASK if standard == FACE else STREET_MASK, standard, scheme)
    expected = renumber(ids, scheme, standard)
    mask = repack_palette(expected, standard.palette(), seed) if in_color else repack_palette(ids, GRAYS, seed)
    assert np.array_equal(read_mask(mask, scheme, None), expected)


@given(st.integers(0, 2**32), st.booleans())
def test_a_repacked_palette_needs_no_anatomy(seed, in_color):
    ids = STREET_MASK % 3
    mask = repack_palette(ids, PLANTS.palette() if in_color else GRAYS, seed)
    assert np.array_equal(read_mask(mask, PLANTS, None), ids)


@pytest.mark.parametrize("name", ["celebamask_hq", "bisenet", "mt", "scgan"])
@pytest.mark.parametrize("palette", [FACE.palette(), STREET.palette(), GRAYS[:20] * 13], ids=["face", "other", "ramp"])
def test_indices_are_the_ids_under_a_display_palette(name, palette):
    ids = renumber(FACE_MASK, FACE, SCHEMES[name])
    mask = read_mask(encode_palette_png(ids, palette), SCHEMES[name], None)
    assert np.array_equal(mask, renumber(ids, SCHEMES[name], FACE))


def test_a_repacked_palette_hides_no_stray_id():
    with pytest.raises(SchemeMismatchError, match=r"holds ids \[255\]"):
        read_mask(repack_palette(np.where(STREET_MASK == 26, 255, STREET_MASK), GRAYS, 0), STREET, None)


def test_a_repacked_palette_of_unknown_colors_is_rejected():
    with pytest.raises(DranError, match="PNG optimizer"):
        read_mask(
            repack_palette(STREET_MASK, FACE.palette()[::-1] + np.array([1, 0, 0]), 0),
            SCHEMES["cityscapes_train"],
            None,
        )


def test_a_binary_mask_is_white_whichever_index_that_has():
    inside, scheme = FACE_MASK > 0, Scheme(name="binary", regions={"ground": 0, "figure": 1}, binary=True)
    assert np.array_equal(read_mask(encode_palette_png(~inside, GRAYS[[255, 0]]), scheme, None), inside)


def test_a_one_bit_mask_is_rejected_if_white_could_be_a_region_or_void(save_mask):
    scheme = Scheme(name="void", regions={"ground": 0, "figure": 1}, void=255)
    with pytest.raises(DranError, match=r"mask\.png: .*indices \[0, 1\] but shows the ids \[0, 255\]"):
        read_mask(save_mask(FACE_MASK > 0), scheme, None)


def test_a_repacked_part_file_marks_its_white_pixels(save_mask):
    inside = FACE_MASK > 0
    parts = {"skin": save_mask(encode_palette_png(~inside, GRAYS[[255, 0]]))}
    assert np.array_equal(read_mask_parts(parts, FACE_IMAGE), inside)


@pytest.mark.parametrize("resample", [Image.BILINEAR, Image.BICUBIC, Image.LANCZOS])
@pytest.mark.parametrize("scale", [0.7, 1.5])
@pytest.mark.parametrize("in_color", [False, True])
@pytest.mark.parametrize(("ids", "scheme"), [(FACE_MASK, FACE), (STREET_MASK, STREET)], ids=["face", "street"])
def test_an_interpolated_mask_is_rejected(save_mask, ids, scheme, in_color, scale, resample):
    mask = Image.fromarray(np.array(scheme.palette(), np.uint8)[ids] if in_color else ids)
    mask = mask.resize((round(mask.width * scale), round(mask.height * scale)), resample)
    with pytest.raises(DranError, match=r"mask\.png: was resized with interpolation.*nearest-neighbor"):
        read_mask(save_mask(mask), scheme, None)


def test_color_image_given_as_a_mask_is_not_reported_as_interpolated(save_mask):
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (8, 8, 3), np.uint8)).resize((128, 128))
    with pytest.raises(DranError, match="colour") as error:
        read_mask(save_mask(image), FACE, None)
    assert "interpolation" not in str(error.value)


@given(st.integers(1, 300), st.integers(1, 300), st.floats(0, 1), st.integers(0, 2**32))
def test_nearest_neighbor_resizing_and_speckle_are_not_interpolation(height, width, speckle_fraction, seed):
    rng, ids = np.random.default_rng(seed), resize_mask(FACE_MASK, height, width)
    ids = np.where(rng.random(ids.shape) < speckle_fraction, rng.integers(0, 19, ids.shape, np.uint8), ids)
    scheme = Scheme(name="numbered", regions={f"region{label_id}": label_id for label_id in range(19)})
    assert np.array_equal(read_mask(ids, scheme, None), ids)


@pytest.mark.parametrize("orientation", TO_STORED)
@pytest.mark.parametrize("width", [128, 104], ids=["square", "portrait"])
@pytest.mark.parametrize("drawn_on", ["stored", "upright", "stored_with_tag"])
def test_a_mask_of_a_rotated_image_is_aligned(save_mask, tmp_path, orientation, width, drawn_on):
    image, expected = (np.roll(pixels, -9, axis=1)[:, :width] for pixels in (FACE_IMAGE, FACE_MASK))
    Image.fromarray(TO_STORED[orientation](image)).save(tmp_path / "image.jpg", exif=make_exif(orientation))
    mask = save_mask(
        expected if drawn_on == "upright" else TO_STORED[orientation](expected),
        exif=make_exif(orientation if drawn_on == "stored_with_tag" else 1),
    )
    face = Masks(FACE.name, lambda: None, {}, FACE).face(Masked(tmp_path / "image.jpg", mask), "source")
    assert np.array_equal(face.mask, expected)


@pytest.mark.parametrize("dtype", ["<u2", ">u2", "i4"])
def test_a_deep_mask_of_a_rotated_image_is_aligned(save_mask, dtype):
    path = save_mask(np.rot90(FACE_MASK).astype(dtype), format="TIFF")
    assert np.array_equal(read_mask(path, FACE, FACE_IMAGE, orientation=6), FACE_MASK)


def test_part_files_of_a_rotated_image_are_aligned(save_mask):
    skin = FACE.regions["skin"] == FACE_MASK
    assert np.array_equal(read_mask_parts({"skin": save_mask(np.rot90(skin))}, FACE_IMAGE, orientation=6), skin)


def test_an_area_on_the_stored_pixels_is_aligned(save_mask):
    area = FACE_MASK[:, :100] == FACE.regions["skin"]
    assert np.array_equal(read_area(save_mask(np.rot90(area)), FACE_IMAGE[:, :100], orientation=6), area)


def test_an_undecidable_orientation_is_rejected(save_mask):
    with pytest.raises(DranError, match=r"mask\.png: .*EXIF orientation 6; save both"):
        read_mask(save_mask(FACE_MASK), FACE, np.zeros_like(FACE_IMAGE), orientation=6)


@pytest.mark.parametrize("shape", [(128, 96), (96, 128), (1200, 900)])
@pytest.mark.parametrize("orientation", [1, 6])
def test_a_stretched_bisenet_mask_stays_aligned(shape, orientation):
    image, expected = resize_photo(FACE_IMAGE, *shape), resize_mask(FACE_MASK, *shape)
    stretched = resize_mask(renumber(FACE_MASK, FACE, SCHEMES["bisenet"]), 512, 512)
    mask = read_mask(np.rot90(stretched) if orientation == 6 else stretched, SCHEMES["bisenet"], image, orientation)
    assert mask.shape[0] / mask.shape[1] == pytest.approx(shape[0] / shape[1], rel=0.005)
    assert np.mean(cut_to(image, mask, (64, 64))[1] == cut_to(image, expected, (64, 64))[1]) > 0.96
    assert np.mean(resize_mask(Face.of(image, mask).mask, *shape) == expected) > 0.98


@pytest.mark.parametrize(("name", "side"), [("celebamask_hq", 512), ("bisenet", 256)])
def test_other_stretched_masks_are_rejected(name, side):
    mask = resize_mask(renumber(FACE_MASK, FACE, SCHEMES[name]), side, side)
    with pytest.raises(DranError, match="not the shape of its photo"):
        read_mask(mask, SCHEMES[name], FACE_IMAGE[:, :96])
