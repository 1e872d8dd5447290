"""Record work as a CUDA graph, and replay it: launching these networks' kernels costs more than running them."""

import threading
import warnings
from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map_only

_WARM_UP = 3  # Real calls, in which kernels are chosen or compiled and optimisers make their state
_MOST_GRAPHS = 16  # Each keeps its inputs and results on the device.
_TURN = threading.RLock()  # Graphs have fixed buffers, and only one can be recorded at a time.


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[Any]
    result: Any


class Replay:
    """Calls one owner's methods. Once called often enough with the same shapes and constants, a method is replayed.

    It must have static shapes and never wait for the device. Its tensors may come in lists, tuples and named tuples.
    """

    def __init__(self, device: torch.device) -> None:
        self._device, self._stream, self._pool = device, torch.cuda.Stream(device), torch.cuda.graph_pool_handle()
        self._calls, self._room, self._busy = Counter[Hashable](), _MOST_GRAPHS, False
        self.recordings: dict[Hashable, _Recording] = {}

    def __call__[T](self, method: Callable[..., T], *arguments: object) -> T:
        leaves, nesting = tree_flatten(arguments)
        key = method.__name__, nesting, *((own.shape, own.dtype) if isinstance(own, Tensor) else own for own in leaves)
        with _TURN, torch.cuda.device(self._device):
            if self._busy:  # The outer method's graph takes this one in.
                return method(*arguments)
            if (recording := self.recordings.get(key)) is None:
                return self._rehearse(key, method, arguments) if self._room else method(*arguments)
            for place, leaf in zip(recording.inputs, leaves, strict=True):
                if isinstance(leaf, Tensor):
                    place.copy_(leaf, non_blocking=True)
            recording.graph.replay()
            return tree_map_only(Tensor, torch.clone, recording.result)

    def _rehearse[T](self, key: Hashable, method: Callable[..., T], arguments: tuple[object, ...]) -> T:
        """On the stream and the thread that record, as torch asks of a warm-up."""
        self._calls[key] += 1
        self._stream.wait_stream(usual := torch.cuda.current_stream())
        self._busy = True
        try:
            with torch.cuda.stream(self._stream):
                result = method(*arguments)
                if self._calls[key] == _WARM_UP:
                    self._record(key, method, arguments)
            return result
        finally:
            self._busy = False
            usual.wait_stream(self._stream)

    def _record(self, key: Hashable, method: Callable[..., object], arguments: tuple[object, ...]) -> None:
        """Recording runs nothing."""
        fixed, graph = (
            tree_map_only(Tensor, lambda own: own.to(self._device, copy=True), arguments),
            torch.cuda.CUDAGraph(),
        )
        try:
            # A loader's thread goes on pinning memory, which the default mode forbids.
            with torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
                result = method(*fixed)
        except RuntimeError as error:
            self._room = 0
            warnings.warn(f"no CUDA graph can be recorded, so this runs more slowly: {error}", stacklevel=1)
        else:
            self._room -= 1
            self.recordings[key] = _Recording(graph, tree_leaves(fixed), result)
