"""How much an edit changes what it should leave alone. Pictures are uint8 [B, 3, H, W], areas bool [B, H, W]."""

from torch import Tensor


def _mean_within(values: Tensor, area: Tensor) -> Tensor:
    return (values * area[:, None]).sum((2, 3)) / area.sum((1, 2))[:, None]


def mean_change(results: Tensor, sources: Tensor, area: Tensor) -> Tensor:
    """[B]: the mean absolute difference on 0-255; NaN for an empty area."""
    return _mean_within((results.double() - sources).abs(), area).mean(1)


def colour_shift(results: Tensor, sources: Tensor, area: Tensor) -> Tensor:
    """[B]: how far the area's mean colour moves on 0-255, averaged over channels; NaN for an empty area."""
    return _mean_within(results.double() - sources, area).abs().mean(1)
