"""A sample as it is stored: a PNG photo and a PNG mask."""

import hashlib
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from dranmodel.errors import DranError
from dranmodel.photos.resize import resize_mask, resize_photo
from stages.shards.manifest import Row

PHOTO, MASK, FACTS = "png", "mask.png", "json"


class Stored(NamedTuple):
    photo: bytes
    mask: bytes

    @classmethod
    def encode(cls, photo: np.ndarray, mask: np.ndarray) -> "Stored":
        return cls(
            *(cv2.imencode(".png", pixels)[1].tobytes() for pixels in (cv2.cvtColor(photo, cv2.COLOR_RGB2BGR), mask))
        )

    @classmethod
    def read(cls, folder: Path, row: Row) -> "Stored":
        with (folder / row.shard).open("rb") as file:
            file.seek(row.photo_offset)
            photo = file.read(row.photo_bytes)
            file.seek(row.mask_offset)
            return cls(photo, file.read(row.mask_bytes)).verified(folder, row)

    def digest(self) -> str:
        return hashlib.sha256(self.photo + self.mask).hexdigest()[:32]

    def verified(self, folder: Path, row: Row) -> "Stored":
        if self.digest() != row.content:
            raise damaged(folder / row.shard)
        return self

    def decode(self, shape: tuple[int, int] | None) -> tuple[np.ndarray, np.ndarray]:
        photo = cv2.imdecode(np.frombuffer(self.photo, np.uint8), cv2.IMREAD_COLOR_RGB)
        mask = cv2.imdecode(np.frombuffer(self.mask, np.uint8), cv2.IMREAD_GRAYSCALE)
        assert photo is not None
        assert mask is not None
        return (
            (photo, mask)
            if shape is None or shape == mask.shape
            else (resize_photo(photo, *shape), resize_mask(mask, *shape))
        )


def damaged(shard: Path) -> DranError:
    return DranError(f"{shard} is damaged; run `dvc checkout --force` or `dvc repro shard@{shard.parent.name}`")
