"""Detect label masks that were resized with interpolation."""

import numpy as np

from dranmodel.errors import DranError

# Real masks reach a scattered fraction of 0.025, and then only at 32 px, with fewer pixels than the minimum count.
_MIN_SCATTERED_FRACTION = 0.03
_MIN_SCATTERED_COUNT = 20
_MIN_BLENDED_FRACTION = 0.4  # Of the one-pixel runs. In random speckle, a third lie between their neighbors' values.


def is_interpolated(ids: np.ndarray) -> bool:
    """Whether the region boundaries in `ids` [H, W] hold blends of the values on their two sides.

    A thin region can also lie between its neighbors' ids, but it repeats one id, where blends scatter over many.
    """
    transition_count, triples = 0, []
    for rows in (ids, ids.T):
        is_transition = rows[:, 1:] != rows[:, :-1]
        transition_count += int(np.count_nonzero(is_transition))
        row, column = np.divmod(np.flatnonzero(is_transition[:, 1:] & is_transition[:, :-1]), max(rows.shape[1] - 2, 1))
        triples.append([rows[row, column + offset] for offset in range(3)])
    before, middle, after = np.concatenate(triples, axis=1).astype(np.int64)
    low, high = np.minimum(before, after), np.maximum(before, after)
    is_blended = (low < middle) & (middle < high)
    if is_blended.sum() <= _MIN_BLENDED_FRACTION * len(middle):
        return False
    keys, counts = np.unique((low << 32 | high << 16 | middle)[is_blended], return_counts=True)
    _, pair_starts = np.unique(keys >> 16, return_index=True)
    scattered_count = counts.sum() - np.maximum.reduceat(counts, pair_starts).sum()
    return bool(scattered_count >= max(_MIN_SCATTERED_COUNT, _MIN_SCATTERED_FRACTION * transition_count))


def reject_interpolation(pixels: np.ndarray) -> None:
    """Raise if ids [H, W], or any channel of colors [H, W, 3], are interpolated."""
    if any(map(is_interpolated, np.moveaxis(np.atleast_3d(pixels), 2, 0))):
        raise DranError(
            "was resized with interpolation, which blends the labels at region boundaries into false ones; "
            "use the original mask, or resize it with nearest-neighbor sampling"
        )
