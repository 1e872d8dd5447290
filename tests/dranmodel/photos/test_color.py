import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image, ImageCms

from dranmodel.photos.read import open_photo
from dranmodel.photos.write import write_picture

pytestmark = pytest.mark.unit

D50 = (0.9642, 1.0, 0.8249)
# The D50 XYZ coordinates of the red, green and blue primaries
SRGB = (0.4361, 0.2225, 0.0139), (0.3851, 0.7169, 0.0971), (0.1431, 0.0606, 0.7141)
DISPLAY_P3 = (0.5151, 0.2412, -0.0011), (0.2920, 0.6922, 0.0419), (0.1571, 0.0666, 0.7841)
ADOBE_RGB = (0.6097, 0.3111, 0.0195), (0.2053, 0.6257, 0.0609), (0.1492, 0.0632, 0.7446)
GAMMA = 2.2
SKIN = np.full((16, 16, 3), (200, 130, 100), np.uint8)


def encode_fixed(*values):
    return struct.pack(f">{len(values)}i", *(round(value * 65536) for value in values))


def build_profile(primaries):
    """A minimal ICC matrix profile."""
    tags = {b"wtpt": b"XYZ \0\0\0\0" + encode_fixed(*D50)}
    for channel, primary in zip((b"r", b"g", b"b"), primaries, strict=True):
        tags[channel + b"XYZ"] = b"XYZ \0\0\0\0" + encode_fixed(*primary)
        tags[channel + b"TRC"] = b"para" + bytes(8) + encode_fixed(GAMMA)
    table, data, start = struct.pack(">I", len(tags)), b"", 132 + 12 * len(tags)
    for name, content in tags.items():
        table += struct.pack(">4sII", name, start + len(data), len(content))
        data += content
    header = struct.pack(">I4xI12s12x4s28x", start + len(data), 0x04000000, b"mntrRGB XYZ ", b"acsp")
    return (header + encode_fixed(*D50)).ljust(128, b"\0") + table + data


def compute_srgb(pixels, primaries):
    linear = (pixels / 255) ** GAMMA @ np.array(primaries) @ np.linalg.inv(SRGB)
    return 255 * (1.055 * linear ** (1 / 2.4) - 0.055)


def tag_image(pixels, profile):
    image = Image.fromarray(pixels)
    image.info["icc_profile"] = profile
    return image


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".webp", ".tif", ".avif"])
@pytest.mark.parametrize("primaries", [DISPLAY_P3, ADOBE_RGB])
def test_wide_gamut_files_are_read_as_srgb(tmp_path, primaries, suffix):
    Image.fromarray(SKIN).save(path := tmp_path / f"image{suffix}", icc_profile=build_profile(primaries), quality=100)
    expected = compute_srgb(SKIN, primaries)
    assert np.abs(expected - SKIN).max() > 8
    np.testing.assert_allclose(open_photo(path).pixels, expected, atol=3)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".bmp"])
@pytest.mark.parametrize("primaries", [DISPLAY_P3, ADOBE_RGB])
def test_a_written_result_shows_the_models_color(tmp_path, primaries, suffix):
    pixels = np.dstack([SKIN, np.full((16, 16), 255, np.uint8)])
    pixels[-1, -1, 3] = 0
    source = open_photo(tag_image(pixels, build_profile(primaries)))
    canvas = source.canvas()
    canvas[:8] = 180, 60, 80
    write_picture(path := tmp_path / f"result{suffix}", source.picture(canvas))
    np.testing.assert_allclose(open_photo(path).pixels[:8], canvas[:8], atol=3)


@given(arrays(np.uint8, st.sampled_from([(6, 6, 3), (6, 6, 4)])), arrays(bool, (6, 6)))
def test_unedited_pixels_are_identical(pixels, edited):
    source = open_photo(tag_image(pixels, profile := build_profile(DISPLAY_P3)))
    canvas = source.canvas()
    canvas[edited] ^= 128
    result = source.picture(canvas)
    np.testing.assert_array_equal(np.asarray(result)[~edited, :3], pixels[~edited, :3])
    assert result.info["icc_profile"] == profile


def test_a_slight_edit_does_not_clip_a_color_outside_srgb():
    red = np.full((2, 2, 3), (255, 0, 0), np.uint8)
    source = open_photo(tag_image(red, build_profile(DISPLAY_P3)))
    np.testing.assert_allclose(source.picture(source.canvas() - np.uint8([1, 0, 0])), red, atol=2)


@pytest.mark.parametrize(
    "profile", [b"junk", ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()], ids=["invalid", "srgb"]
)
def test_an_srgb_or_invalid_profile_changes_no_pixel(profile):
    np.testing.assert_array_equal(open_photo(tag_image(SKIN, profile)).pixels, SKIN)
