"""Run a function in other processes, which start with the heavy imports done."""

import multiprocessing
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor, as_completed
from datetime import timedelta

import torch
import torch.distributed as dist

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["tests.support", "torch._dynamo", "torchvision", "torchmetrics"])


def _as_worker(rank, count, folder, function, arguments):
    torch.set_num_threads(1)
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    dist.init_process_group("gloo", f"file://{folder}/group", timedelta(minutes=1), count, rank)
    result = function(*arguments)
    dist.barrier()
    return result


def on_workers(count, function, *arguments):
    """Each worker's result."""
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(count, CONTEXT) as pool:
        results = [pool.submit(_as_worker, rank, count, folder, function, arguments) for rank in range(count)]
        for result in as_completed(results):  # The first failure is the cause of the others.
            result.result()
        return [result.result() for result in results]
