"""Regions' mean colours: synthesis without learning, and a measure of how well a style is taken."""

import torch
from torch import Tensor

from dranmodel.layers.codes import membership, paint, region_means
from dranmodel.precision import without_autocast
from dranmodel.regions.schemes import Scheme


def _members(masks: Tensor, pictures: Tensor, scheme: Scheme) -> Tensor:
    return membership(masks, scheme.id_count(), pictures.float())


def mean_colours(masks: Tensor, references: Tensor, reference_masks: Tensor, scheme: Scheme) -> Tensor:
    """Of uint8 pictures. A region that the reference lacks takes the mean of the whole picture."""
    members, theirs = (_members(own, references, scheme) for own in (masks, reference_masks))
    overall = references.float().mean((2, 3))[:, None]
    offsets = torch.where(theirs.amax((2, 3))[..., None] > 0, region_means(references, theirs) - overall, 0)
    with without_autocast(references):
        return (paint(offsets, members) + overall.mT[..., None]).round().byte()


def colour_error(results: Tensor, masks: Tensor, references: Tensor, reference_masks: Tensor, scheme: Scheme) -> Tensor:
    """[B] on 0-255: how far the regions' mean colours are from the reference's, by area, over those that both have."""
    labelled = list(scheme.labelled().values())
    members, theirs = (_members(own, references, scheme)[:, labelled] for own in (masks, reference_masks))
    gaps = (region_means(results, members) - region_means(references, theirs)).abs().mean(2)
    areas = members.sum((2, 3)) * theirs.amax((2, 3))
    return (gaps * areas).sum(1) / areas.sum(1)
