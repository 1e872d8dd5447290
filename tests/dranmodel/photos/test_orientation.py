import struct

import numpy as np
import pytest
from PIL import ExifTags, Image

from dranmodel.photos.read import open_photo

pytestmark = pytest.mark.unit

UPRIGHT = np.kron(np.arange(6, dtype=np.uint8).reshape(2, 3, 1) * 50, np.ones((16, 16, 3), np.uint8))
STORED = {
    1: UPRIGHT,
    2: UPRIGHT[:, ::-1],
    3: UPRIGHT[::-1, ::-1],
    4: UPRIGHT[::-1],
    5: UPRIGHT.swapaxes(0, 1),
    6: np.rot90(UPRIGHT),
    7: UPRIGHT[::-1, ::-1].swapaxes(0, 1),
    8: np.rot90(UPRIGHT, -1),
}
ASCII, SHORT, RATIONAL = 2, 3, 5


def build_exif(*entries):
    """An EXIF block from (tag, type, count, 4-byte value) entries, without the type checks of Pillow's writer."""
    directory = b"".join(struct.pack("<HHI4s", *entry) for entry in entries)
    return b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(entries)) + directory + bytes(4)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif"])
@pytest.mark.parametrize("orientation", STORED)
def test_every_orientation_is_applied_and_reported(tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(STORED[orientation]).save(path := tmp_path / f"image{suffix}", exif=exif, lossless=True)
    image = open_photo(path)
    assert image.orientation == orientation
    np.testing.assert_allclose(image.pixels, UPRIGHT, atol=4)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp"])
@pytest.mark.parametrize(
    "mistyped_entry", [(ExifTags.Base.XResolution, ASCII, 3, b"72"), (ExifTags.Base.WhitePoint, ASCII, 2, b"x")]
)
def test_a_mistyped_tag_does_not_prevent_rotation(tmp_path, mistyped_entry, suffix):
    exif = build_exif((ExifTags.Base.Orientation, SHORT, 1, b"\6"), mistyped_entry)
    Image.fromarray(STORED[6]).save(path := tmp_path / f"image{suffix}", exif=exif, lossless=True)
    np.testing.assert_allclose(open_photo(path).pixels, UPRIGHT, atol=4)
    with Image.open(path) as image:
        np.testing.assert_allclose(open_photo(image).pixels, UPRIGHT, atol=4)


@pytest.mark.parametrize("entry", [(SHORT, 1, b"\0"), (SHORT, 1, b"\11"), (ASCII, 4, b"top")])
def test_an_invalid_orientation_is_ignored(tmp_path, entry):
    Image.fromarray(UPRIGHT).save(path := tmp_path / "image.png", exif=build_exif((ExifTags.Base.Orientation, *entry)))
    image = open_photo(path)
    assert image.orientation == 1
    np.testing.assert_array_equal(image.pixels, UPRIGHT)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp"])
@pytest.mark.parametrize(
    "exif",
    [b"Exif\0\0not a TIFF header", b"Exif\0\0II*\0", build_exif((ExifTags.Base.Orientation, RATIONAL, 1, bytes(4)))],
    ids=["header", "truncated", "rational"],
)
def test_corrupt_exif_does_not_reject_intact_pixels(tmp_path, exif, suffix):
    Image.fromarray(UPRIGHT).save(path := tmp_path / f"image{suffix}", exif=exif, lossless=True)
    np.testing.assert_allclose(open_photo(path).pixels, UPRIGHT, atol=4)
