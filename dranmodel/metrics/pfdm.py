"""The Proportionate Face Distance Metric: how far a result's colours are from its reference's, region by region."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from dranmodel.losses.histogram import LEVELS

EYE_MARGIN = 10  # In pixels at 256. Fixed, so that scores do not move with a model's settings.


def pfdm(results: Tensor, references: Tensor, groups: Mapping[str, Sequence[int]]) -> dict[str, Tensor]:
    """Scores [B] from cumulative histograms [B, 3, R + 1, 256]: each group's distance, and their `total`.

    A region's distance is the mean gap between the two cumulative shares, over levels and channels. A group
    averages its regions by their area in the result. It is NaN, and left out of the total, when the two pictures
    share none of them. The total is the sum of the groups, times the share of the frame that the regions cover.
    """
    areas, reference_areas = results[:, 0, :, -1], references[:, 0, :, -1]
    gap = results.double() / results[..., -1:].clamp_min(1) - references.double() / references[..., -1:].clamp_min(1)
    distances = gap.abs().sum(3).mean(1) / (LEVELS - 1)
    weights = areas * (reference_areas > 0)
    scores = {
        name: (distances * weights)[:, list(group)].sum(1) / weights[:, list(group)].sum(1)
        for name, group in groups.items()
    }
    face_share = areas[:, :-1].sum(1).double() / areas.sum(1)
    return {"total": face_share * torch.stack(list(scores.values())).nansum(0), **scores}
