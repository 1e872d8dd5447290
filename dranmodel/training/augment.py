"""Augmentation on the device. All randomness comes in as a batch's `chance`."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dranmodel.photos.tensors import to_signed
from dranmodel.precision import without_autocast
from dranmodel.regions.geometry import look_up
from dranmodel.regions.schemes import VOID, Scheme
from dranmodel.training.objective import Batch


def flip(images: Tensor, masks: Tensor, chosen: Tensor, mirrored_ids: Tensor) -> tuple[Tensor, Tensor]:
    """Mirror the chosen samples (bool [B]). A left eye becomes a right eye."""
    swapped = look_up(mirrored_ids, masks.flip(2)).to(masks.dtype)
    images = torch.where(chosen[:, None, None, None], images.flip(3), images)
    return images, torch.where(chosen[:, None, None], swapped, masks)


def warp(
    images: Tensor, masks: Tensor, zoom: Tensor, angle: Tensor, shift: Tensor, bend: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Zoom [B], turn [B] and move [B, 2] float images and their masks alike. Beyond the picture, the mask is void.

    `bend` [B, 2, h, w] is a coarse map of further moves. Moves are in halves of the picture's side.
    """
    cos, sin, aspect = angle.cos() / zoom, angle.sin() / zoom, images.shape[3] / images.shape[2]
    matrix = torch.stack([cos, -sin / aspect, shift[:, 0], sin * aspect, cos, shift[:, 1]], dim=1).view(-1, 2, 3)
    with without_autocast(images):  # bf16 coordinates would miss by whole pixels.
        grid = F.affine_grid(matrix, list(images.shape), align_corners=False)
        if bend is not None:
            grid = grid + F.interpolate(bend, images.shape[2:], mode="bilinear", align_corners=True).permute(0, 2, 3, 1)
        images = F.grid_sample(images, grid, padding_mode="border", align_corners=False)
        masks = F.grid_sample(masks[:, None].float() - VOID, grid, mode="nearest", align_corners=False) + VOID
    return images.contiguous(memory_format=torch.channels_last), masks[:, 0].to(torch.uint8)


def recolour(images: Tensor, gains: Tensor, saturation: Tensor, brightness: Tensor) -> Tensor:
    """Of images in [-1, 1], with a gain per channel [B, 3], and a saturation and a brightness [B]."""
    grey = images.mean(1, keepdim=True)
    images = grey + (images - grey) * saturation[:, None, None, None]
    return ((images + 1) * gains[:, :, None, None] - 1 + brightness[:, None, None, None]).clamp(-1, 1)


class Flipper(nn.Module):
    """Gives a batch's images in [-1, 1] and its masks, half of them mirrored. It uses the first draw of `chance`."""

    mirrored_ids: Tensor

    def __init__(self, scheme: Scheme) -> None:
        super().__init__()
        self.register_buffer("mirrored_ids", torch.tensor(scheme.mirrored()))

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        return flip(to_signed(batch.pictures), batch.masks, batch.chance[:, 0] > 0.5, self.mirrored_ids)
