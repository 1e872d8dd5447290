"""What data-parallel workers exchange. Without a torch process group, this process is the only worker."""

from typing import Any

import torch.distributed as dist
from torch import Tensor
from torch.distributed._functional_collectives import all_reduce


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def count() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def own_share(total: int) -> range:
    """This worker's stretch of `range(total)`. The first worker's is empty only if all are."""
    start, stop = (-(-total * number // count()) for number in (rank(), rank() + 1))
    return range(start, stop)


def from_first[T](value: T) -> T:
    values = [value]
    if count() > 1:
        dist.broadcast_object_list(values, src=0)
    return values[0]


def gathered[T](value: T) -> list[T]:
    """Every worker's, in their order."""
    values: list[Any] = [value] * count()
    if count() > 1:
        dist.all_gather_object(values, value)
    return values


def add_up(tensor: Tensor) -> None:
    """Replace it by its sum over the workers."""
    if count() > 1:
        dist.all_reduce(tensor)


def summed(tensor: Tensor) -> Tensor:
    """Over several workers. Unlike `add_up`, it has a gradient, and can be compiled."""
    return all_reduce(tensor, "sum", dist.group.WORLD)  # type: ignore[arg-type]
