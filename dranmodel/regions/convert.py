"""Convert masks between label schemes, by region name."""

import cv2
import numpy as np

from dranmodel.errors import DranError
from dranmodel.regions.schemes import FACE, VOID, Scheme


def renumber(mask: np.ndarray, source: Scheme, target: Scheme) -> np.ndarray:
    """Regions that the target lacks become background, or else void. An id outside the source scheme is refused."""
    void = target.void[0] if target.void else VOID
    lacking = target.regions.get("background", void)
    moves = dict.fromkeys(source.void, void)
    moves |= {number: target.regions.get(name, lacking) for number, name in source.get_region_names().items()}
    if source.binary:
        moves[255] = moves[1]
    table, is_stray = np.zeros(256, np.uint8), np.ones(256, np.uint8)
    table[list(moves)], is_stray[list(moves)] = list(moves.values()), 0

    narrow = mask.astype(np.uint8, copy=False)
    if cv2.countNonZero(cv2.LUT(narrow, is_stray)) or (narrow is not mask and (narrow != mask).any()):
        found = np.setdiff1d(mask, list(moves)).tolist()
        raise DranError(
            f"holds ids {found[:12]}{' and more' if len(found) > 12 else ''}, but the {source.name!r} scheme "
            f"allows only {sorted(moves)}; declare the scheme that the mask was made with"
        )
    return cv2.LUT(narrow, table)


def standardise(mask: np.ndarray, scheme: Scheme) -> np.ndarray:
    """The mask in the numbering that shards and networks use."""
    mask = renumber(mask, scheme, scheme.standard())
    return mask if scheme.reliable_sides or scheme.standard() != FACE else _sides_by_position(mask)


def ids_from_colours(pixels: np.ndarray, scheme: Scheme) -> np.ndarray:
    """RGB [H, W, 3] to the scheme's ids: by its colour table, exactly, or as grey values. Never by brightness."""
    ids, known = np.zeros(pixels.shape[:2], np.uint8), np.zeros(pixels.shape[:2], bool)
    for name, colour in reversed(scheme.colours.items()):
        inside = cv2.inRange(pixels, np.array(colour), np.array(colour)) > 0
        ids[inside], known[inside] = scheme.regions[name], True
    if known.all():
        return ids
    grey = (pixels == pixels[..., :1]).all(axis=2)
    if grey.all():
        return np.ascontiguousarray(pixels[..., 0])
    unlisted = pixels[~known & ~grey] if (~known & ~grey).any() else pixels[~known]
    count = int((unlisted == unlisted[0]).all(axis=1).sum())
    raise DranError(
        f"has the colour {tuple(unlisted[0].tolist())} in {count} pixels, which the {scheme.name!r} scheme lacks; "
        "save the mask with ids as grey values or palette indices"
    )


def _sides_by_position(mask: np.ndarray) -> np.ndarray:
    """Join each left and right pair, and divide it again by where its patches lie."""
    for part, middle in (("eye", "nose"), ("brow", "nose"), ("ear", "skin")):
        left, right = FACE.ids(f"left_{part}", f"right_{part}")
        pair = (mask == left) | (mask == right)
        columns = np.nonzero(mask == FACE.regions[middle])[1]
        if not pair.any() or not columns.size:
            continue
        _, patches, statistics, centres = cv2.connectedComponentsWithStats(pair.astype(np.uint8))
        midline = columns.mean()
        # In a turned face the nose can lie beyond both eyes, so two patches far apart set the midline themselves.
        largest = 1 + np.argsort(-statistics[1:, cv2.CC_STAT_AREA])[:2]
        if np.ptp(centres[largest, 0]) > np.ptp(columns) / 2:
            midline = centres[largest, 0].mean()
        mask[pair] = np.where(centres[:, 0] > midline, left, right)[patches[pair]]
    return mask
