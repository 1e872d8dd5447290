"""What each worker takes, and whether the nodes hold them all. Ray Train would wait for ever if they do not."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from stages.params.schema import Cluster

Nodes = Sequence[Mapping[str, float]]  # Each live node's resources


class Placement(NamedTuple):
    on_gpu: bool
    cpus: int

    def resources(self) -> dict[str, float]:
        return {"CPU": self.cpus, "GPU": 1} if self.on_gpu else {"CPU": self.cpus}

    def room(self, nodes: Nodes) -> int:
        """For how many such workers."""
        return sum(int(min(node.get(kind, 0) // need for kind, need in self.resources().items())) for node in nodes)


def total(nodes: Nodes, kind: str) -> int:
    return int(sum(node.get(kind, 0) for node in nodes))


def place(cluster: Cluster, nodes: Nodes) -> Placement:
    """`auto` asks Ray and not torch, so a GPU that torch cannot use is an error and not a slow run."""
    on_gpu = cluster.device == "cuda" or (cluster.device == "auto" and total(nodes, "GPU") > 0)
    if on_gpu:  # Each GPU's share of its node, so that other runs can have the other GPUs
        largest = int(min((node.get("CPU", 0) // node["GPU"] for node in nodes if node.get("GPU")), default=1))
    else:
        shares = range(total(nodes, "CPU") // cluster.workers, 0, -1)
        largest = next((cpus for cpus in shares if Placement(False, cpus).room(nodes) >= cluster.workers), 1)
    return Placement(on_gpu, cluster.cpus or max(1, largest))


def shortfall(cluster: Cluster, placement: Placement, nodes: Nodes) -> str | None:
    if (room := placement.room(nodes)) >= cluster.workers:
        return None
    where = "this machine" if cluster.is_local else "the cluster"
    kind = "GPU" if placement.on_gpu else "CPU"
    if total(nodes, kind) < cluster.workers:
        return f"cluster.workers asks for {cluster.workers} {kind}s, and {where} has {total(nodes, kind)}"
    return (
        f"cluster.workers asks for {cluster.workers} workers of {placement.cpus} CPUs, and {where} has room for {room}"
    )


def refusal(cluster: Cluster, lack: str) -> str:
    growing = "" if cluster.is_local else ", or set cluster.wait if the cluster grows by itself"
    return f"{lack}; change cluster.workers, cluster.cpus or cluster.device{growing}"
