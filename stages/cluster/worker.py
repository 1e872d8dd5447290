"""What runs inside Ray Train's workers."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from ipaddress import ip_address
from pathlib import Path
from typing import Any

import psutil
import ray
import torch
import torch.distributed as dist
from ray.train import get_context
from ray.train.backend import Backend
from ray.train.collective import broadcast_from_rank_zero
from ray.train.torch import TorchConfig, get_device

from dranmodel.errors import DranError
from stages.cluster.capacity import Placement
from stages.cluster.inputs import node_workspace
from stages.cluster.mirror import Mirror
from stages.cluster.orders import Event, Order, Tell
from stages.cluster.processes import free_port
from stages.cluster.storage import Storage

_PATIENCE = timedelta(minutes=30)  # The others wait while the first worker validates and saves.


class _NoRendezvous(Backend):
    share_cuda_visible_devices = True


class OwnRendezvous(TorchConfig):
    """Ray's own listens on every interface, even for one worker."""

    @property
    def backend_cls(self) -> type[Backend]:
        return _NoRendezvous


def _meeting_place(address: str, scratch: Path) -> str:
    if ip_address(address).is_loopback:
        return (scratch / "group").as_uri()
    return f"tcp://{address}:{free_port(address)}"


def _join_group(on_gpu: bool, scratch: Path) -> None:
    context, address = get_context(), ray.util.get_node_ip_address()
    # Left to itself gloo takes the host name's address, which on many machines is a loopback one.
    for interface, addresses in psutil.net_if_addrs().items():
        if any(own.address == address for own in addresses):
            os.environ.setdefault("GLOO_SOCKET_IFNAME", interface)
    dist.init_process_group(
        "cpu:gloo,cuda:nccl" if on_gpu else "gloo",
        init_method=broadcast_from_rank_zero(_meeting_place(address, scratch)),
        rank=context.get_world_rank(),
        world_size=context.get_world_size(),
        timeout=_PATIENCE,
    )


@contextmanager
def _telling(send: Callable[[str], None], mirror: Mirror | None) -> Iterator[Tell]:
    """Uploads and messages leave in order on a thread, so the steps do not wait for them."""
    pending: deque[Future[None]] = deque()

    def deliver(files: list[Path], event: Event) -> None:
        if mirror:
            mirror.push(files)
        send(event.encode())

    with ThreadPoolExecutor(1) as sender:

        def tell(event: Event) -> None:
            # One checkpoint is on its way at a time: the loop deletes older ones.
            while pending and (event.saved or pending[0].done()):
                pending.popleft().result()
            pending.append(sender.submit(deliver, mirror.changed() if mirror and event.wrote else [], event))

        yield tell
        for future in pending:
            future.result()


def _perform(order: Order, placement: Placement, send: Callable[[str], None], scratch: Path) -> None:
    context, mirror = get_context(), None
    if placement.on_gpu and not torch.cuda.is_available():
        raise DranError("Ray sees a GPU that torch cannot use; mend the driver, or set cluster.device to cpu")
    cores = psutil.cpu_count(logical=False) or placement.cpus  # Hyperthreads slow convolutions down.
    torch.set_num_threads(max(1, min(placement.cpus, cores // context.get_local_world_size())))
    with ExitStack() as stack:
        if (root := order.workspace) is None:
            root = stack.enter_context(node_workspace(storage := Storage(order.cluster), order.files))
            if context.get_world_rank() == 0:
                mirror = Mirror(storage, order.folder, root / order.folder, order.steps)
                mirror.pull_checkpoint()
                mirror.changed()
        os.chdir(root)
        if context.get_world_size() > 1:
            _join_group(placement.on_gpu, scratch)
        device = get_device() if placement.on_gpu else torch.device("cpu")
        order.work().perform(device, root / order.folder, stack.enter_context(_telling(send, mirror)))


def work(config: dict[str, Any]) -> None:
    order: Order = config["order"]
    try:
        _perform(order, config["placement"], config["events"].put, config["scratch"])
    except (DranError, OSError) as error:
        where = "" if order.cluster.is_local else f"on node {ray.util.get_node_ip_address()}: "
        raise DranError(f"{where}{error}") from None
