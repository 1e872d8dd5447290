"""Spectral norm, with the values and stored tensors of torch's own, in half the passes over the weight."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.parametrize import register_parametrization

from dranmodel.precision import without_autocast

_FIRST_ITERATIONS = 15


class _Divided(torch.autograd.Function):
    """By sigma, which is u·Mv."""

    @staticmethod
    def forward(context: Any, matrix: Tensor, u: Tensor, v: Tensor, sigma: Tensor) -> Tensor:
        context.save_for_backward(matrix, u, v, sigma)
        return matrix * sigma.reciprocal()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        matrix, u, v, sigma = context.saved_tensors
        with without_autocast(gradient):
            along = gradient.flatten() @ matrix.flatten() / sigma**2
            return (gradient * sigma.reciprocal()).addcmul_(-along * u[:, None], v), None, None, None


class _SpectralNorm(nn.Module):
    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        matrix = weight.detach().flatten(1)
        u, v = (F.normalize(matrix.new_empty(side).normal_(), dim=0) for side in matrix.shape)
        for _ in range(_FIRST_ITERATIONS):
            v = F.normalize((u := F.normalize(matrix @ v, dim=0)) @ matrix, dim=0)
        self._u, self._v = nn.Buffer(u), nn.Buffer(v)

    def forward(self, weight: Tensor) -> Tensor:
        rows = weight.permute(0, 2, 3, 1)  # As a channels-last weight lies in memory
        matrix, stored = rows.flatten(1), self._v.view(weight.shape[1:]).permute(1, 2, 0)
        with torch.no_grad(), without_autocast(weight):
            u, v = self._u.clone(), stored.flatten().clone()
            if self.training:
                projected = (u := F.normalize(matrix @ v, dim=0)) @ matrix
                v = F.normalize(projected, dim=0)
                self._u.copy_(u)
                self._v.copy_(v.view(stored.shape).permute(2, 0, 1).flatten())
            else:
                projected = u @ matrix
            sigma = projected @ v
        return _Divided.apply(matrix, u, v, sigma).view(rows.shape).permute(0, 3, 1, 2)


def spectral_norm(convolution: nn.Conv2d) -> nn.Conv2d:
    register_parametrization(convolution, "weight", _SpectralNorm(convolution.weight))
    return convolution
