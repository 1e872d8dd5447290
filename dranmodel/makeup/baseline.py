"""Makeup transfer without learning."""

import torch
from torch import Tensor

from dranmodel.losses.histogram import cumulative_histograms, match_histograms
from dranmodel.makeup.regions import COUNT, makeup_regions
from dranmodel.metrics.pfdm import EYE_MARGIN
from dranmodel.regions.geometry import per_pixel


def region_histograms(pictures: Tensor, masks: Tensor) -> Tensor:
    """Over the regions that PFDM measures."""
    return cumulative_histograms(pictures, makeup_regions(masks, EYE_MARGIN), COUNT)


def histogram_matched(sources: Tensor, masks: Tensor, wanted: Tensor) -> Tensor:
    """Each region that the reference has takes its colour histograms `wanted`, of one picture or one per source."""
    regions = makeup_regions(masks, EYE_MARGIN)
    own = cumulative_histograms(sources, regions, COUNT)
    wanted = wanted.expand_as(own)
    edited = per_pixel(wanted[:, 0, :COUNT, -1] > 0, regions)
    return torch.where(edited[:, None], match_histograms(sources, regions, own, wanted), sources)
