"""Statistics that a model keeps of its training data."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import nn


@contextmanager
def measuring(network: nn.Module) -> Iterator[None]:
    """Batch norm takes the plain mean of the batches run in the block, and spectral norm follows the weights."""
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.reset_running_stats()
            layer.momentum = None
    network.train()
    try:
        yield
    finally:
        network.eval()
