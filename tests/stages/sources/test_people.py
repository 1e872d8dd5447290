from pathlib import Path

import pytest

from stages.sources.people import photos_of
from stages.sources.record import Record

pytestmark = pytest.mark.unit

PHOTOS = [
    Record(name, Path(), "", own)
    for name, own in {"a/1.jpg": "Ana", "b/2.jpg": "Ana", "b/3.jpg": None, "4.jpg": "Bo"}.items()
]


@pytest.mark.parametrize(
    ("names", "found"),
    [
        (["ANA"], {"a/1.jpg", "b/2.jpg"}),
        (["2.JPG"], {"a/1.jpg", "b/2.jpg"}),
        (["b\\3.jpg"], {"b/3.jpg"}),
        (["An"], set()),
        ([], set()),
    ],
)
def test_a_subject_or_any_of_their_photos_names_them_all(names, found):
    assert photos_of(names, PHOTOS) == found
