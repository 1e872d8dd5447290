"""Where the masks of a call's photos come from."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from dranmodel.api.parsing import ParserModel
from dranmodel.errors import DranError
from dranmodel.photos.face import Choice, Face, among, chosen, divided, logger
from dranmodel.photos.given import File, Picture, identity, is_file, name_of
from dranmodel.photos.read import Photo, open_photo
from dranmodel.photos.read_mask import read_mask
from dranmodel.regions.schemes import FACE, Scheme, describe_extra_regions, find_scheme


@dataclass(frozen=True)
class Masked:
    """A photo with its mask, wherever a photo may be given."""

    photo: Picture
    mask: Picture


Given = Picture | Masked


def masked(photo: Given, mask: Picture | None) -> Given:
    return photo if mask is None or isinstance(photo, Masked) else Masked(photo, mask)


def index_masks(masks: Mapping[File, Picture]) -> dict[Hashable, Picture]:
    """Key the `masks` option by each image's `identity`. It may list images that a call does not use."""
    indexed: dict[Hashable, Picture] = {}
    for key, mask in masks.items():
        if not (is_file(key) and Path(key).is_file()):
            raise DranError(
                f"masks has the key {str(key)!r}, which names no image file; correct the path, or use "
                "dranmodel.Masked(image, mask) for an image in memory"
            )
        if identity(indexed.setdefault(identity(key), mask)) != identity(mask):
            raise DranError(f"masks has two different masks for {key}, under two paths to that file; remove one")
    return indexed


@dataclass(frozen=True)
class Masks:
    labels: str | None  # The scheme of the given masks
    parser: Callable[[], ParserModel | None]  # Opened only if it is needed
    known: Mapping[Hashable, Picture]  # By the photo's identity
    wanted: Scheme
    _said: set[str] = field(default_factory=set)

    def warn(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            logger.warning("%s", text)

    @staticmethod
    def name(given: Given) -> str:
        return name_of(given.photo if isinstance(given, Masked) else given)

    def read(self, mask: Picture, photo: np.ndarray | None = None, orientation: int = 1) -> np.ndarray:
        if self.labels is None:
            raise DranError(
                f"{name_of(mask)} does not say how it numbers its regions; declare the scheme with --labels"
            )
        scheme = self.wanted if self.labels == self.wanted.name else find_scheme(self.labels)
        if scheme.standard().regions != self.wanted.regions:
            raise DranError(
                f"the labels are {scheme.name!r}, and this model needs ones like {self.wanted.name!r}"
                + describe_extra_regions(scheme, self.wanted)
            )
        return read_mask(mask, scheme, photo, orientation)

    def faces(self, given: Given, role: str, face: Choice) -> tuple[Photo, list[Face]]:
        """Errors start with the photo's role."""
        picture, mask = (given.photo, given.mask) if isinstance(given, Masked) else (given, None)
        mask = self.known.get(identity(picture)) if mask is None else mask
        try:
            photo = open_photo(picture)
            if mask is None:
                return photo, self._parsed(photo.pixels, name_of(picture), face)
            ids = self.read(mask, photo.pixels, photo.orientation)
            if self.wanted == FACE and not among(ids, FACE.ids("skin", "nose", "neck")).any():
                raise DranError(
                    f"{name_of(mask)}: shows no face in the {self.labels!r} scheme; check it and its scheme"
                )
            whole = Face.of(photo.pixels, ids)
            return photo, chosen(divided(whole) if self.wanted == FACE else [whole], face, name_of(picture))
        except DranError as error:
            raise DranError(f"{role}: {error}") from error

    def face(self, given: Given, role: str) -> Face:
        return self.faces(given, role, "largest")[1][0]

    def _parsed(self, photo: np.ndarray, name: str, face: Choice) -> list[Face]:
        if self.wanted == FACE and (parser := self.parser()) is not None:
            return parser.find(photo, name, face)
        parsing = ", or --parser models/parser, which `dvc repro train@parser` makes" if self.wanted == FACE else ""
        raise DranError(f"{name} has no mask; pass --source-mask, --reference-mask or --mask, with --labels{parsing}")
