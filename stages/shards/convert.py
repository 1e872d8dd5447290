"""From a record's raw files to a stored sample."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import PIL

from dranmodel.errors import DranError, UnsupportedFormatError
from dranmodel.files import digest
from dranmodel.parsing.faces import parse_face
from dranmodel.photos.align import Frame
from dranmodel.photos.crop import cut_to
from dranmodel.photos.framing import crop_square, is_tight_crop, zoom_frame
from dranmodel.photos.read import open_photo
from dranmodel.photos.read_mask import read_mask, read_mask_parts
from dranmodel.photos.resize import resize_mask
from dranmodel.regions.anatomy import Anatomy
from dranmodel.regions.schemes import FACE
from stages.fingerprint import digest_modules, find_converter_modules
from stages.shards.cache import SampleCache
from stages.shards.duplicates import appearance
from stages.shards.labelling import Labelling
from stages.shards.manifest import Row, read_manifest
from stages.shards.samples import Stored
from stages.shards.write import Converted, Place
from stages.sources.record import Record

_CLOSE_UP = 0.75  # The side of an MT photo, as a share of an aligned frame's


class _Sample(NamedTuple):
    image: np.ndarray
    mask: np.ndarray
    padding: float = 0.0
    tight_crop: bool = False


def _read_reusable_rows(shard_directory: Path) -> dict[str, Row]:
    """The last build's rows by their `inputs`. Missing or damaged shards give none, and a later format raises."""
    try:
        return {row.inputs: row for row in read_manifest(shard_directory)[1]}
    except UnsupportedFormatError:
        raise
    except DranError:
        return {}


class Converter:
    """Copies a sample from the last build, or from a failed build's cache, when nothing that made it has changed."""

    def __init__(
        self, labelling: Labelling, shape: tuple[int, int], close_up: bool, last_build: Path, cache: SampleCache
    ) -> None:
        self.cache = cache
        self.close_up = close_up
        self.labelling, self.shape, self.last_build = labelling, shape, last_build
        self.standard = labelling.scheme.standard()
        code = digest_modules(find_converter_modules(uses_parser=bool(labelling.parser)))
        self.recipe = digest(
            [code, cv2.__version__, PIL.__version__, repr((shape, close_up, labelling.scheme, labelling.parser))]
        )
        self.built = _read_reusable_rows(last_build)

    def __call__(self, place: Place) -> Converted | DranError:
        """The sample, or what is wrong with it."""
        record = place.record
        if record.fault is not None:
            return DranError(f"{record.photo}: {record.fault}")
        parser = self.labelling.parser
        labelled_by = "dataset" if not parser else "correction" if record.mask else f"model {parser}"
        try:
            parts = (item for part in sorted(record.parts.items()) for item in part)
            inputs = digest([self.recipe, record.photo, record.mask or "", repr(record.scheme), *parts])[:32]
            if cached := self.cache.load_sample(place, inputs):
                return cached
            if row := self.built.get(inputs):
                with suppress(DranError, OSError):
                    stored, framing = Stored.read(self.last_build, row), (row.padding, row.tight_crop)
                    return Converted(place, stored, inputs, labelled_by, row.areas, row.appearance, *framing)
            image, mask, padding, tight_crop = self._aligned(record) if parser else _Sample(*self._fitted(record))
        except DranError as error:
            return error
        except OSError as error:
            return DranError(str(error))
        areas = np.bincount(mask.ravel(), minlength=256)[list(self.standard.regions.values())].tolist()
        stored = Stored.encode(image, mask)
        converted = Converted(place, stored, inputs, labelled_by, areas, appearance(image), padding, tight_crop)
        self.cache.save_sample(converted)
        return converted

    def _fitted(self, record: Record) -> tuple[np.ndarray, np.ndarray]:
        """A photo of another shape is cut, around its face if it has one, and never stretched."""
        source = open_photo(record.photo, at_least=self.shape)
        photo, scheme = source.pixels, record.scheme or self.labelling.scheme
        if record.mask:
            mask = read_mask(record.mask, scheme, photo, orientation=source.orientation)
        else:
            mask = read_mask_parts(record.parts, photo, orientation=source.orientation)
        if self.standard != FACE or photo.shape[0] == photo.shape[1]:
            return cut_to(photo, mask, self.shape)
        face = Anatomy(mask, FACE).centre("skin", "nose")
        return cut_to(photo, mask, self.shape, (0.5, 0.5) if face is None else (face[::-1] / mask.shape).tolist())

    def _aligned(self, record: Record) -> _Sample:
        """Frame the face by its corrected mask, or else by the parser's."""
        source, size = open_photo(record.photo), self.shape[0]
        image = source.pixels
        if record.mask is None:
            assert self.labelling.scorer is not None
            try:
                face, aligned = parse_face(image, self.labelling.scorer)
            except DranError as error:
                raise DranError(f"{record.photo}: {error}") from error
            frame, tight_crop = self._choose_frame(aligned, image.shape)
            mask = face.mask(size, frame)
        else:
            mask = resize_mask(read_mask(record.mask, FACE, image, orientation=source.orientation), *image.shape[:2])
            if (corrected := Frame.around_face(mask)) is None:
                raise DranError(f"{record.mask}: shows no eyes or no lips, by which the face is aligned")
            frame, tight_crop = self._choose_frame(corrected, image.shape)
            mask = frame.cut_mask(mask, size)
        return _Sample(frame.cut(image, size), mask, frame.measure_padding(image.shape), tight_crop)

    def _choose_frame(self, aligned: Frame, image_shape: tuple[int, ...]) -> tuple[Frame, bool]:
        """The frame to store, and whether the image is a tight crop, which keeps its own framing."""
        frame = zoom_frame(aligned, _CLOSE_UP * aligned.side) if self.close_up else aligned
        return (crop_square(aligned, image_shape), True) if is_tight_crop(frame, image_shape) else (frame, False)
