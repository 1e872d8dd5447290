"""Within Ray: find room for an order's workers, run them under Ray Train, and start again when one is lost.

On a cluster it is the job's entry point, and tells its events through the job's log.
"""

import os
import sys
import tempfile
import threading
import time
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import OutOfMemoryError, RayError
from ray.train import FailureConfig, PreemptionError, RunConfig, ScalingConfig, TrainingFailedError
from ray.train.torch import TorchTrainer
from ray.train.v2._internal.exceptions import (
    WorkerGroupStartupFailedError,
    WorkerGroupStartupTimeoutError,
    WorkerHealthCheckTimeoutError,
)
from ray.util.queue import Queue
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy
from torch.distributed import DistError

from dranmodel.errors import DranError
from stages.cluster.capacity import Nodes, Placement, place, refusal, shortfall
from stages.cluster.orders import EVENT_MARK, ORDER, Event, Order, Tell
from stages.cluster.survey import survey
from stages.cluster.worker import OwnRendezvous, work
from stages.params.schema import Cluster

# Ray Train would retry bugs and full disks too, and a start that can never succeed without end.
_NO_RETRIES: dict[str, Any] = {"max_failures": 0, "controller_failure_limit": 0, "max_preemption_failures": 0}
_LOSSES = (RayError, DistError, PreemptionError, WorkerGroupStartupFailedError, WorkerHealthCheckTimeoutError)
_REPLACEMENT_SECONDS = 900


def _nodes() -> Nodes:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def _await_room(cluster: Cluster, placement: Placement, patience: float, tell: Tell) -> None:
    """Nodes that are missing are awaited for `patience` seconds, and those that other runs hold without a limit."""
    if not patience and (lack := shortfall(cluster, placement, _nodes())):
        raise DranError(refusal(cluster, lack))
    request = ray.util.placement_group([placement.resources()] * cluster.workers)  # Autoscalers answer it.
    deadline, told = time.monotonic() + patience, None
    while not request.wait(2):
        if not (lack := shortfall(cluster, placement, _nodes())):
            deadline = time.monotonic() + max(patience, _REPLACEMENT_SECONDS)
        elif time.monotonic() > deadline:
            raise DranError(f"{lack}, even after waiting; add nodes or raise cluster.wait, then run this again")
        if (notice := f"Waiting: {lack or 'other runs hold the workers'}.") != told:
            tell(Event(notice=(told := notice)))
    ray.util.remove_placement_group(request)


def _attempt(order: Order, placement: Placement, events: Queue, tell: Tell) -> None:
    outcome: Future[object] = Future()

    def fit(scratch: str) -> None:
        try:
            trainer = TorchTrainer(
                work,
                train_loop_config={"order": order, "placement": placement, "events": events, "scratch": Path(scratch)},
                torch_config=OwnRendezvous(),
                scaling_config=ScalingConfig(
                    num_workers=order.cluster.workers,
                    use_gpu=placement.on_gpu,
                    resources_per_worker=placement.resources(),
                ),
                # The loop keeps its own checkpoints, so no worker needs Ray's storage.
                run_config=RunConfig(name="work", storage_path=scratch, failure_config=FailureConfig(**_NO_RETRIES)),
            )
            outcome.set_result(trainer.fit())
        except BaseException as error:
            outcome.set_exception(error)
        events.put(None)

    with tempfile.TemporaryDirectory(prefix="dran-work-", ignore_cleanup_errors=True) as scratch:
        # In the main thread, Ray would take over Ctrl-C and exit with status 0, as if training had finished.
        threading.Thread(target=fit, args=[scratch], daemon=True).start()
        while (text := events.get()) is not None:
            tell(Event.decode(text))
    outcome.result()


def _raise_unless_lost(error: TrainingFailedError, order: Order) -> None:
    """A new start helps only after a worker or its node was lost."""
    failures = getattr(error, "worker_failures", {}).values() or [getattr(error, "controller_failure", error)]
    causes = [getattr(own, "health_check_failure", own) for own in failures]
    for cause in causes:
        if isinstance(cause, DranError):
            raise cause from None
        if isinstance(cause, OutOfMemoryError):
            raise DranError(order.out_of_memory) from None
    # The others often feel a death before Ray reports it. gloo raises plain RuntimeErrors.
    if not any(isinstance(own, _LOSSES) or "gloo" in str(own).lower() for own in causes):
        raise error


def _starting_again(cluster: Cluster, losses: int) -> str:
    if losses > cluster.retries:
        raise DranError(
            f"a worker or its node was lost, and cluster.retries = {cluster.retries} is used up. The system may have "
            "ended it for want of memory, which the run's accumulation saves; run this again to continue"
        )
    return f"Starting again ({losses} of {cluster.retries}): a worker or its node was lost."


def drive(order: Order, tell: Tell) -> None:
    cluster, placement = order.cluster, place(order.cluster, _nodes())
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    events, losses = Queue(actor_options={"num_cpus": 0, "scheduling_strategy": here}), 0

    def tell_and_count(event: Event) -> None:
        nonlocal losses
        losses = 0 if event.saved else losses
        tell(event)

    _await_room(cluster, placement, cluster.wait, tell)
    placement = place(cluster, _nodes())  # The cluster may have grown.
    if order.surveys:
        survey(order, placement, tell)
    each = f"{'1 GPU' if placement.on_gpu else 'no GPU'} and {placement.cpus} CPU{'s' * (placement.cpus > 1)}"
    tell(Event(notice=f"Workers: {cluster.workers}, with {each} each."))
    while True:
        try:
            return _attempt(order, placement, events, tell_and_count)
        except OutOfMemoryError:  # Ray chose one of its own processes to end.
            raise DranError(order.out_of_memory) from None
        except TrainingFailedError as error:
            # A start times out when another run has taken the room first, which is no loss.
            if not isinstance(getattr(error, "controller_failure", None), WorkerGroupStartupTimeoutError):
                _raise_unless_lost(error, order)
                tell(Event(notice=_starting_again(cluster, losses := losses + 1)))
        _await_room(cluster, placement, max(cluster.wait, _REPLACEMENT_SECONDS), tell)


def _log(event: Event) -> None:
    os.write(1, f"{EVENT_MARK}{event.encode()}\n".encode())  # One write, which Ray's own lines cannot split


if __name__ == "__main__":
    ray.init(address="auto")
    try:
        drive(Order.model_validate_json(Path(ORDER).read_bytes()), _log)
    except (DranError, OSError) as failure:
        _log(Event(error=str(failure)))
        sys.exit(1)
