"""Between stored pictures (uint8) and what networks see ([-1, 1]). Tensors are [B, 3, H, W], channels-last."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor


def stack_photos(photos: Sequence[np.ndarray]) -> Tensor:
    return torch.from_numpy(np.stack(photos)).permute(0, 3, 1, 2)


def stack_samples(samples: Sequence[tuple[np.ndarray, np.ndarray]]) -> tuple[Tensor, Tensor]:
    """Pairs of a photo and its mask."""
    photos, masks = zip(*samples, strict=True)
    return stack_photos(photos), torch.from_numpy(np.stack(masks))


def unstack_photos(pictures: Tensor) -> list[np.ndarray]:
    return list(pictures.permute(0, 2, 3, 1).cpu().numpy())


def to_signed(pictures: Tensor) -> Tensor:
    return pictures / 127.5 - 1


def to_bytes(images: Tensor) -> Tensor:
    return ((images.float() + 1) * 127.5).round().clamp(0, 255).to(torch.uint8)
