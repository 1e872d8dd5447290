"""Have work done where `cluster` says."""

import signal
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from dranmodel.errors import DranError
from dranmodel.precision import default_device
from stages.cluster.orders import Event, Order, Work
from stages.params.schema import Cluster

Listen = Callable[[Any], None]  # Takes the work's news


def _pass_on(listen: Listen, event: Event) -> None:
    if event.notice is not None:
        tqdm.write(event.notice)
    if event.news is not None:
        listen(event.news)


def perform(work: Work, cluster: Cluster, folder: Path, listen: Listen) -> None:
    """Returns only once the work is finished, and all that it wrote is in `folder`."""
    if cluster.address == "none":
        perform_here(work, cluster, folder, listen)
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that it too stops the workers
    # Ray reads its settings when it is imported, and they differ between the two.
    if cluster.is_local:
        from stages.cluster.local import local_ray  # isort: skip
        from stages.cluster.driver import drive

        order = Order.of(work, cluster, folder=folder.resolve(), workspace=Path.cwd())
        with local_ray():
            drive(order, lambda event: _pass_on(listen, event))
    else:
        from stages.cluster.remote import perform_remotely

        perform_remotely(work, cluster, folder, lambda event: _pass_on(listen, event))


def perform_here(work: Work, cluster: Cluster, folder: Path, listen: Listen) -> None:
    """In this process, which spares small work Ray's start."""
    device = torch.device("cpu") if cluster.device == "cpu" else default_device()
    if device.type == "cpu" and cluster.device == "cuda" and cluster.is_local:
        raise DranError("cluster.device is cuda, and torch can use no GPU here; mend the driver, or set it to cpu")
    print(f"Running in this process, on {device.type}.", flush=True)
    work.perform(device, folder, lambda event: _pass_on(listen, Event.decode(event.encode())))
