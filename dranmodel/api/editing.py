"""Edit every source with every reference: photos in, photos out, and the faces in batches between."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain, islice, product
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from dranmodel.api.masks import Given, Masks
from dranmodel.errors import DranError
from dranmodel.photos.face import Choice, Face, View, check_choice, logger
from dranmodel.photos.given import Picture, is_file_object
from dranmodel.photos.paste import Patch, paste, within_area
from dranmodel.photos.paste_gain import GainPatch, paste_gain
from dranmodel.photos.read import Photo
from dranmodel.photos.read_mask import read_area

Sample = tuple[np.ndarray, np.ndarray]  # A picture and its mask, at the model's size
_BATCH = 8


class Result(NamedTuple):
    source: int  # Its position among those given
    reference: int
    picture: Image.Image | None
    error: DranError | None  # Why there is no picture

    def unwrapped(self) -> Image.Image:
        if self.picture is None:
            raise self.error or AssertionError
        return self.picture


class _Source(NamedTuple):
    photo: Photo
    views: list[View]
    area: np.ndarray | None

    def edited(self, patches: Iterable[Patch | GainPatch]) -> Image.Image:
        canvas = self.photo.canvas()
        for view, patch in zip(self.views, patches, strict=False):
            if isinstance(patch, GainPatch):
                paste_gain(canvas, view, patch)
            else:
                paste(canvas, view, patch)
        if self.area is not None:
            canvas = within_area(canvas, self.photo.canvas(), self.area, min(view.frame.side for view in self.views))
            if np.array_equal(canvas, self.photo.pixels):
                logger.warning("nothing changed within the painted area; paint it broadly, over the chosen regions")
        return self.photo.picture(canvas)


def batched[T](items: Iterable[T]) -> Iterator[list[T]]:
    rest = iter(items)
    return iter(lambda: list(islice(rest, _BATCH)), [])


def listed(given: Any) -> list[Any]:
    """None, one or several, of photos or of names."""
    if given is None:
        return []
    is_single = isinstance(given, str) or is_file_object(given)  # Both are iterable.
    return list(given) if isinstance(given, Sequence | Set | Iterator) and not is_single else [given]


def _attempt[T](job: Callable[[], T]) -> T | DranError:
    try:
        return job()
    except DranError as error:
        return error


def as_arrays(maps: Tensor) -> np.ndarray:
    """[B, C, H, W] to float32 [B, H, W, C]."""
    return maps.permute(0, 2, 3, 1).float().contiguous().cpu().numpy()


@dataclass
class Editing[Looks](ABC):
    """One call's settings. A reference is any number of photos, which a task makes into one look."""

    finder: Masks
    face: Choice
    area: Picture | None

    def __post_init__(self) -> None:
        check_choice(self.face)

    @abstractmethod
    def view(self, face: Face, name: str) -> View: ...

    @abstractmethod
    def encode(self, references: Sequence[Sequence[Sample]], names: Sequence[str]) -> Looks: ...

    @abstractmethod
    def patches(self, views: Sequence[View], looks: Looks, which: Tensor) -> Sequence[Patch | GainPatch]:
        """`which` has each view's position in `looks`."""

    def samples(self, photos: Sequence[Given]) -> list[Sample]:
        """Of references, whose full-size photos are not kept."""
        return [self.view(self.finder.face(photo, "reference"), self.finder.name(photo)).sample for photo in photos]

    def _source(self, given: Given) -> _Source:
        photo, faces = self.finder.faces(given, "source", self.face)
        area = None if self.area is None else read_area(self.area, photo.pixels, photo.orientation)
        return _Source(photo, [self.view(face, self.finder.name(given)) for face in faces], area)

    def results(self, sources: Sequence[Given], references: Sequence[Sequence[Given]]) -> Iterator[Result]:
        """Each reference is encoded once. Memory does not grow with the number of photos."""
        source = lru_cache(maxsize=1)(lambda number: _attempt(lambda: self._source(sources[number])))
        for numbers in batched(range(len(references))):
            samples = {}
            for number in numbers:
                if isinstance(seen := _attempt(partial(self.samples, references[number])), DranError):
                    yield from (Result(own, number, None, seen) for own in range(len(sources)))
                else:
                    samples[number] = seen
            if samples:
                names = [", ".join(map(self.finder.name, references[number])) for number in samples]
                looks = self.encode(list(samples.values()), names)
                for pairs in batched(product(range(len(sources)), enumerate(samples))):
                    yield from self._edited([(own, source(own), *other) for own, other in pairs], looks)

    def _edited(self, pairs: Sequence[tuple[int, _Source | DranError, int, int]], looks: Looks) -> Iterator[Result]:
        jobs = ((view, look) for _, own, look, _ in pairs if isinstance(own, _Source) for view in own.views)
        patches = chain.from_iterable(
            self.patches([view for view, _ in batch], looks, torch.tensor([look for _, look in batch]))
            for batch in batched(jobs)
        )
        for number, own, _, reference in pairs:
            outcome = (own.edited(patches), None) if isinstance(own, _Source) else (None, own)
            yield Result(number, reference, *outcome)
