"""Datasets, command-line batches and the web page read the same image files."""

import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from dranmodel.api.editing import Editing
from dranmodel.api.masks import Masks
from dranmodel.api.parsing import ParserModel
from dranmodel.cli.files import Batch
from dranmodel.errors import DranError
from dranmodel.photos.paste import Patch
from dranmodel.photos.read import MAX_SIDE, read_photo
from dranmodel.regions.schemes import FACE
from stages.shards.labelling import Labelling
from tests.palette_parser import PALETTE, PaletteScorer, crop_mask
from tests.support import sharded

pytestmark = pytest.mark.unit

GRAY = np.tile(np.arange(0, 256, 4, dtype=np.uint8), (64, 1))
RGB = np.dstack([GRAY] * 3)
FILE_NAMES = ["a.jfif", "b.avif", "c.HEIC", "int32.tif", "float32.tif", "unit.tif", "uint16.tif", "wide.tif"]


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """The same image in each of FILE_NAMES."""
    directory = tmp_path_factory.mktemp("formats")
    for name in ("a.jfif", "b.avif"):
        Image.fromarray(RGB).save(directory / name, quality=95)
    pillow_heif.from_pillow(Image.fromarray(RGB)).save(directory / "c.HEIC", quality=95)
    for name, values in {
        "int32": GRAY.astype(np.int32),
        "float32": GRAY.astype(np.float32),
        "unit": GRAY / np.float32(255),
        "uint16": GRAY.astype(np.uint16),
        "wide": GRAY.astype(np.int32) * 257,
    }.items():
        Image.fromarray(values).save(directory / f"{name}.tif")
    return directory


@pytest.mark.parametrize("name", FILE_NAMES)
def test_each_format_is_read_from_a_path_and_from_an_upload(directory, name):
    from gradio.data_classes import ImageData

    from dranmodel.ui.studio import shown
    from dranmodel.ui.widgets import upload

    np.testing.assert_allclose(read_photo(directory / name), RGB, atol=3)
    uploaded_path = upload("Image").preprocess(ImageData(path=str(directory / name), orig_name=name))
    np.testing.assert_array_equal(shown(uploaded_path), read_photo(directory / name))


def test_a_dataset_reads_each_format(directory, tmp_path):
    for subdirectory in ("images", "masks"):
        (tmp_path / "raw" / subdirectory).mkdir(parents=True)
    for path in directory.iterdir():
        (tmp_path / "raw/images" / path.name).write_bytes(path.read_bytes())
        Image.fromarray(crop_mask(0, 1)).save(tmp_path / f"raw/masks/{path.stem}.png")
    shards = sharded(tmp_path / "shards", Labelling(FACE), layout="folder", path=tmp_path / "raw", labels=FACE.name)
    assert {row.source for row in shards.rows} == {f"images/{name}" for name in FILE_NAMES}


def test_a_batch_lists_each_format_and_writes_png_for_heic_and_avif(directory, tmp_path):
    batch = Batch.planned(directory, None, [directory / "a.jfif"], None, tmp_path, "same", each=False)
    assert {path.name for path in batch.outputs()} == {"a.jfif", "b.png", "c.png", *FILE_NAMES[3:]}


@pytest.mark.parametrize("value", [-1, 70_000, np.nan])
def test_values_of_an_unknown_range_are_rejected(tmp_path, value):
    Image.fromarray(np.full((4, 4), value, np.float32)).save(tmp_path / "image.tif")
    with pytest.raises(DranError, match=r"image\.tif: holds values from .* save it with 8 or 16 bits"):
        read_photo(tmp_path / "image.tif")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", FILE_NAMES[:4])
@given(position=st.floats(0, 0.999), value=st.integers(0, 255), truncate=st.booleans())
def test_a_corrupt_file_is_read_or_rejected_by_name(directory, tmp_path_factory, name, position, value, truncate):
    data = bytearray((directory / name).read_bytes())
    index = int(position**2 * len(data))
    data[index] = value
    (path := tmp_path_factory.getbasetemp() / f"corrupt-{name}").write_bytes(data[:index] if truncate else data)
    try:
        is_valid_outcome = read_photo(path).dtype == np.uint8
    except DranError as error:
        is_valid_outcome = path.name in str(error)
    assert is_valid_outcome


class Brightening(Editing):
    def view(self, face, name):
        return face.view(face.frame, 32)

    def encode(self, references, names):
        return None

    def patches(self, views, looks, which):
        return [Patch(np.full((32, 32, 3), 9, np.float32)) for _ in views]


def test_a_batch_lists_the_images_that_it_cannot_read_parse_or_write_and_writes_the_rest(tmp_path):
    (sources := tmp_path / "sources").mkdir()
    face = PALETTE[crop_mask(0, 1)]
    for name in ("a.png", "z.png"):
        Image.fromarray(face).save(sources / name)
    Image.fromarray(np.pad(face, ((0, 17_000), (0, 0), (0, 0)))).save(sources / "long.png")
    for name, size in {
        "tall": (40, MAX_SIDE + 1),
        "limit": (40, MAX_SIDE),
        "row": (MAX_SIDE, 1),
        "dot": (1, 1),
    }.items():
        Image.new("RGB", size).save(sources / f"{name}.png")
    batch = Batch.planned(sources, None, [sources / "a.png"], None, tmp_path / "out", "webp", each=False)
    editing = Brightening(Masks(None, lambda: ParserModel(PaletteScorer()), {}, FACE), "largest", None)
    with pytest.raises(DranError, match=r"tall\.png: is 40x32767") as raised:
        batch.write(editing.results(*batch.given()), demo=False)
    assert all(name in str(raised.value) for name in ("limit.png", "row.png", "dot.png", "long."))
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["a.webp", "z.webp"]
