"""How close a picture is to the one that it should equal."""

import torch
from torch import Tensor
from torchmetrics.functional import mean_squared_error
from torchmetrics.functional.image import peak_signal_noise_ratio, structural_similarity_index_measure

_PERFECT_PSNR = 100


def fidelity(results: Tensor, truths: Tensor) -> dict[str, Tensor]:
    """Scores [B] of uint8 pictures, taken on 0-1."""
    results, truths = results / 255, truths / 255

    def ssim(data_range: float) -> Tensor:
        scores = structural_similarity_index_measure(results, truths, data_range=data_range, reduction="none")
        assert isinstance(scores, Tensor)
        return scores

    psnr = peak_signal_noise_ratio(results, truths, data_range=1.0, reduction="none", dim=(1, 2, 3))
    pairs = zip(results.flatten(1), truths.flatten(1), strict=True)
    return {
        "psnr": psnr.clamp_max(_PERFECT_PSNR),
        "rmse": torch.stack([mean_squared_error(result, truth, squared=False) for result, truth in pairs]),
        "ssim": ssim(1.0),
        "ssim_range_2": ssim(2.0),  # Once scikit-image's default for floats, so it may be what the paper reports.
    }
