"""Check every node that could be given a worker."""

import shutil
import tempfile
import uuid
from pathlib import Path
from typing import NamedTuple

import ray
import torch
import torch.distributed as dist
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from dranmodel.backbones.catalogue import CATALOGUE, REMEDY
from dranmodel.errors import DranError
from dranmodel.weights import read_tensors
from stages import paths
from stages.cluster.capacity import Placement
from stages.cluster.inputs import node_cache, node_workspace
from stages.cluster.orders import Event, Order, Tell
from stages.cluster.storage import Storage
from stages.cluster.versions import versions


class Findings(NamedTuple):
    versions: str
    facts: list[str]
    faults: list[str]


def _gpus(expected: int) -> str:
    if (usable := torch.cuda.device_count() if torch.cuda.is_available() else 0) < expected:
        raise DranError(f"Ray sees {expected} GPUs, and torch (CUDA {torch.version.cuda}) can use {usable}")
    if not dist.is_nccl_available():
        raise DranError("this torch was built without NCCL")
    nccl = ".".join(map(str, torch.cuda.nccl.version()))
    return f"{usable} x {torch.cuda.get_device_name(0)}, CUDA {torch.version.cuda}, NCCL {nccl}"


def _storage(order: Order) -> str:
    storage, name = Storage(order.cluster), Path("results", uuid.uuid4().hex)
    with tempfile.TemporaryDirectory() as folder:
        (probe := Path(folder, "probe")).write_bytes(b"probe")
        storage.put(probe, name)
        storage.get(name, probe)
        storage.delete(name)
    cache = node_cache()
    return f"storage can be written and read; {shutil.disk_usage(cache).free / 2**30:.0f} GiB free in {cache}"


def _weights(order: Order) -> str:
    def read(root: Path) -> str:
        for weights in CATALOGUE:
            read_tensors(weights.path(root / paths.PRETRAINED), REMEDY)
        return "pretrained weights load"

    if order.workspace is not None:
        return read(order.workspace)
    files = {path: name for path, name in order.files.items() if path.is_relative_to(paths.PRETRAINED)}
    with node_workspace(Storage(order.cluster), files) as root:
        return read(root)


def _examine(order: Order, gpus: int) -> Findings:
    checks = [lambda: _gpus(gpus)] * bool(gpus) + [lambda: _storage(order)] * (order.workspace is None)
    found = Findings(versions(), [], [])
    for check in [*checks, lambda: _weights(order)]:
        try:
            found.facts.append(check())
        except (DranError, OSError, RuntimeError) as error:
            found.faults.append(str(error))
    return found


def survey(order: Order, placement: Placement, tell: Tell) -> None:
    nodes = [node for node in ray.nodes() if node["Alive"] and placement.room([node["Resources"]])]
    # It reserves nothing, so that busy nodes answer too, yet it must see their GPUs.
    seeing = {"env_vars": {"RAY_EXPERIMENTAL_NOSET_CUDA_VISIBLE_DEVICES": "1"}} if placement.on_gpu else {}
    examine = ray.remote(num_cpus=0, max_calls=1, max_retries=0, runtime_env=seeing)(_examine)
    asked = [
        examine.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)).remote(
            order, int(node["Resources"]["GPU"]) if placement.on_gpu else 0
        )
        for node in nodes
    ]
    faults, kinds = [], set()
    for node, answer in zip(nodes, asked, strict=True):
        try:
            found = ray.get(answer)
        except ray.exceptions.RayError as error:  # Such as a package that the node lacks
            faults.append(f"node {node['NodeManagerAddress']}: {str(error).strip().splitlines()[-1]}")
            continue
        tell(Event(notice="\n  ".join([f"Node {node['NodeManagerAddress']}: {found.versions}", *found.facts])))
        faults += [f"node {node['NodeManagerAddress']}: {fault}" for fault in found.faults]
        kinds.add(found.versions)
    if len(kinds) > 1:
        faults.append("the nodes' versions differ, as shown above; start them all from one image")
    if faults:
        raise DranError("the cluster is not ready:" + "".join(f"\n  {fault}" for fault in faults))
