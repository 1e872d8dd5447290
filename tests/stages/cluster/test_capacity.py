import pytest
from hypothesis import given
from hypothesis import strategies as st

from stages.cluster.capacity import Placement, place, shortfall
from stages.params.schema import Cluster

pytestmark = pytest.mark.unit

GPU_NODES = [{"memory": 1}, {"CPU": 48, "GPU": 4}, {"CPU": 32, "GPU": 4}]


@pytest.mark.parametrize(
    ("settings", "placement", "lack"),
    [
        ({"workers": 8}, Placement(True, 8), None),
        ({"workers": 9}, Placement(True, 8), "asks for 9 GPUs, and this machine has 8"),
        ({"workers": 8, "cpus": 12}, Placement(True, 12), "8 workers of 12 CPUs, and this machine has room for 6"),
        ({"workers": 2, "device": "cpu"}, Placement(False, 32), None),
    ],
)
def test_gpus_are_used_where_ray_sees_them(settings, placement, lack):
    cluster = Cluster(**settings)
    found = shortfall(cluster, placement, GPU_NODES)
    assert place(cluster, GPU_NODES) == placement
    assert found == lack or lack in found


@given(st.lists(st.integers(0, 64), min_size=1, max_size=5), st.integers(1, 40))
def test_cpu_workers_get_the_largest_share_that_fits(sizes, workers):
    cluster, nodes = Cluster(workers=workers), [{"CPU": size} for size in sizes]
    cpus = place(cluster, nodes).cpus
    assert (shortfall(cluster, Placement(False, cpus), nodes) is None) == (workers <= sum(sizes))
    assert sum(size // (cpus + 1) for size in sizes) < workers
