"""Find a person's photos."""

from collections.abc import Collection, Sequence
from typing import Protocol

from stages.sources.identifiers import get_identifier_key
from stages.sources.listing import endings, name_parts


class Photo(Protocol):
    @property
    def source(self) -> str: ...

    @property
    def subject(self) -> str | None: ...


def photos_of(names: Collection[str], photos: Sequence[Photo]) -> set[str]:
    """Their sources. A name is a subject's, or the end of a photo's path, which stands for its subject too."""
    subjects, ends = set(map(get_identifier_key, names)), {name_parts(name.strip()) for name in names}
    named = [photo for photo in photos if ends.intersection(endings(photo.source))] if names else []
    subjects |= {get_identifier_key(photo.subject) for photo in named if photo.subject}
    of_subjects = [photo for photo in photos if photo.subject and get_identifier_key(photo.subject) in subjects]
    return {photo.source for photo in (*named, *of_subjects)}
