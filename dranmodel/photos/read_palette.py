"""Decide whether a palette mask's ids are its indices or the values that its palette shows.

PNG optimizers turn gray and color masks into palette images, and drop and reorder palette entries.
"""

import cv2
import numpy as np

from dranmodel.errors import DranError
from dranmodel.regions.convert import renumber
from dranmodel.regions.fit import MIN_FIT_SCORE, score_fit
from dranmodel.regions.schemes import FACE, STREET, Scheme


def _decode_entries(entries: np.ndarray, scheme: Scheme) -> np.ndarray | None:
    """The ids of RGB `entries` [N, 3], or None if one is neither a gray nor a color of `scheme`."""
    color_ids = {color: scheme.regions[name] for name, color in reversed(scheme.colours.items())}
    ids = np.array([color_ids.get(tuple(entry), -1) for entry in entries.tolist()])
    is_gray, is_listed = (entries == entries[:, :1]).all(axis=1), ids >= 0
    if not (is_gray | is_listed).all():
        return None
    return entries[:, 0] if is_gray.all() and not is_listed.all() else np.where(is_listed, ids, entries[:, 0])


def _decode_standard_colors(entries: np.ndarray, scheme: Scheme) -> np.ndarray | None:
    """Like `_decode_entries`, through the colors of the standard scheme, such as Cityscapes' for train ids."""
    standard = scheme.standard()
    ids = _decode_entries(entries, standard)
    if ids is None or not set(map(tuple, entries.tolist())) <= set(standard.colours.values()):
        return None
    return renumber(ids[None], standard, scheme)[0]


def _is_display_ramp(used_indices: np.ndarray, entries: np.ndarray) -> bool:
    """Whether `entries` are grays proportional to their indices, which is how small ids are made visible."""
    brightest = int(entries.max())
    ramp = used_indices * brightest / max(used_indices[-1], 1)
    return brightest >= 128 and bool((np.abs(entries - ramp[:, None]) <= 1).all())


def decode_palette(indices: np.ndarray, palette: np.ndarray, scheme: Scheme) -> np.ndarray:
    """The ids in `scheme` of upright `indices` [H, W] into an RGB `palette` [N, 3]."""
    used_indices = np.flatnonzero(cv2.calcHist([indices], [0], None, [256], [0, 256]))
    if used_indices[-1] >= len(palette):
        return indices
    entries, is_compacted = palette[used_indices], len(used_indices) == len(palette)
    entry_ids = _decode_entries(entries, scheme)
    if entry_ids is None and is_compacted:
        entry_ids = _decode_standard_colors(entries, scheme)
    if entry_ids is None:
        if is_compacted and scheme.standard() in (FACE, STREET) and len(palette) > 2:
            score = score_fit(indices, scheme)
            if score is not None and score < MIN_FIT_SCORE:
                raise DranError(
                    f"has palette colors outside the {scheme.name!r} scheme, and its indices do not fit the scheme "
                    "either, as happens when a PNG optimizer reorders the palette; use the original mask"
                )
        return indices
    if scheme.binary:
        entry_ids = np.where(entry_ids == 255, 1, entry_ids)
    if np.array_equal(entry_ids, used_indices):
        return indices

    table = np.zeros(256, np.uint8)
    table[used_indices] = entry_ids
    shown_ids = cv2.LUT(indices, table)
    shown_score, index_score = score_fit(shown_ids, scheme), score_fit(indices, scheme)
    if index_score is None or (shown_score or 0) >= MIN_FIT_SCORE:
        return shown_ids
    if not _is_display_ramp(used_indices, entries):
        # A compacted palette's indices are ranks, which can fit the scheme by chance.
        return indices if index_score >= MIN_FIT_SCORE and not is_compacted else shown_ids
    if shown_score is None or index_score >= MIN_FIT_SCORE:
        return indices
    raise DranError(
        f"has the palette indices {used_indices.tolist()} but shows the ids {entry_ids.tolist()}, and the "
        f"{scheme.name!r} scheme allows both; save it as an 8-bit grayscale PNG of ids"
    )
