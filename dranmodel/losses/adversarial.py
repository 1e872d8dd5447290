"""Adversarial losses on a discriminator's scores."""

import torch
import torch.nn.functional as F
from torch import Tensor


def least_squares(scores: Tensor, real: bool) -> Tensor:
    return (scores.float() - float(real)).square().mean()


def log_loss(scores: Tensor, real: bool) -> Tensor:
    return F.softplus(-scores.float() if real else scores.float()).mean()


def hinge(scores: Tensor, real: bool) -> Tensor:
    """The discriminator's side. The generator's is the negative mean score."""
    return (1 - scores.float() if real else 1 + scores.float()).relu().mean()


def gradient_penalty(scores: Tensor, images: Tensor) -> Tensor:
    """R1: the squared gradient norm of each image's mean score. A mean over samples, so workers can share it."""
    (gradient,) = torch.autograd.grad(scores.float().flatten(1).mean(1).sum(), images, create_graph=True)
    return gradient.square().flatten(1).sum(1).mean()
