"""Where faces may be, by the detector that ships inside OpenCV. It needs no download, and a parser checks it."""

import threading
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from cv2.data import haarcascades

from dranmodel.photos.align import Frame
from dranmodel.photos.resize import halved, resize_photo

_FRAME_PER_BOX = 1.55  # An aligned frame's side over the side of the detector's box
_SEARCH_SIDES = (256, 1024)  # Portraits are found in a small copy; only a small face costs a finer search.
_per_thread = threading.local()  # A cascade keeps state while it searches.


def _boxes(photo: np.ndarray, longest_side: int, most: int) -> Iterator[Frame]:
    if not hasattr(_per_thread, "cascade"):
        # Read here, because OpenCV cannot open every path that Python can.
        text = Path(haarcascades, "haarcascade_frontalface_alt2.xml").read_text(encoding="utf-8")
        storage = cv2.FileStorage(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        _per_thread.cascade = cv2.CascadeClassifier()
        _per_thread.cascade.read(storage.getFirstTopLevelNode())
    shrink = max(1, max(photo.shape) / longest_side)
    small = resize_photo(halved(photo, 2 * shrink)[0], *(max(1, round(side / shrink)) for side in photo.shape[:2]))
    found = _per_thread.cascade.detectMultiScale(cv2.cvtColor(small, cv2.COLOR_RGB2GRAY), 1.15, 3, minSize=(32, 32))
    for side, left, top in sorted(((box[2], box[0], box[1]) for box in found), reverse=True)[:most]:
        yield Frame.upright(shrink * (left + side / 2), shrink * (top + 0.45 * side), shrink * side * _FRAME_PER_BOX)


def face_candidates(photo: np.ndarray, most: int) -> Iterator[Frame]:
    """The likeliest first: detections from large to small, then where a portrait's face would be, then smaller ones."""
    height, width = photo.shape[:2]
    coarse, fine = _SEARCH_SIDES
    yield from _boxes(photo, coarse, most)
    # The detector misses turned, tightly cropped and heavily painted faces.
    side = min(height, width)
    yield Frame.upright(width / 2, side / 2 + (height - side) / 4, side)
    if max(height, width) > coarse:
        yield from _boxes(photo, fine, most)
