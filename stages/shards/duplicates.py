"""Find the same picture in two splits, even after it was resized or saved again."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

import cv2
import numpy as np

from stages.shards.manifest import SPLITS, Row

_BANDS = 16  # Of 16 bits. Two hashes that differ in fewer bits than this agree on a whole band.


def appearance(photo: np.ndarray) -> str:
    """A perceptual hash: the signs of the picture's 16x16 lowest frequencies."""
    grey = cv2.resize(cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY), (64, 64), interpolation=cv2.INTER_AREA)
    return np.packbits(cv2.dct(grey.astype(np.float64))[:16, :16] > 1e-6).tobytes().hex()


def duplicates_across_splits(rows: Sequence[Row]) -> list[tuple[Row, Row]]:
    """Each photo that has a twin in another split, with one such twin: a test photo, if there is one."""
    alike: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in rows:
        alike[row.appearance, row.split].append(row)
    twins = defaultdict(set)
    for band in range(_BANDS):
        buckets = defaultdict(list)
        for look in alike:
            buckets[look[0][band::_BANDS]].append(look)
        for one, other in (pair for bucket in buckets.values() for pair in combinations(bucket, 2)):
            if one[1] != other[1] and (int(one[0], 16) ^ int(other[0], 16)).bit_count() < _BANDS:
                twins[one].add(other)
                twins[other].add(one)
    latest = {look: max(own, key=lambda twin: (SPLITS.index(twin[1]), twin)) for look, own in twins.items()}
    return [(row, alike[twin][0]) for look, twin in sorted(latest.items()) for row in alike[look]]


def leaks(rows: Sequence[Row]) -> set[str]:
    """The keys of the photos from which a model would learn, or be chosen by, a photo that is held out from them."""
    pairs = duplicates_across_splits(rows)
    return {row.key for row, twin in pairs if SPLITS.index(row.split) < SPLITS.index(twin.split)}
