"""Run every benchmark, or the modules named, print the results and write build/bench.json."""

import json
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import torch

from dranmodel.errors import exit_on_error
from dranmodel.precision import compute_dtype, default_device

OUTPUT = Path("build/bench.json")
_NEEDS = {"applying": "playwright", "waits": "prefect", "cluster": "ray"}
MODULES = (
    "shards",
    "networks",
    "layers",
    *(name for name, needs in _NEEDS.items() if find_spec(needs)),
)

with exit_on_error():
    torch.manual_seed(0)
    device = default_device()
    print(f"{device.type}, {torch.get_num_threads()} threads, {compute_dtype('auto', device)}")
    results = []
    modules = [import_module(f"benchmarks.{name}") for name in sys.argv[1:] or MODULES]
    for result in (result for module in modules for result in module.measure(device)):
        results.append(result)
        ours, baseline = result["seconds"], result["baseline_seconds"]
        print(f"{result['name']:30}{ours:9.3f} s   baseline {baseline:7.3f} s   {baseline / ours:5.2f}x", flush=True)
        if "waiting_share" in result:
            print(f"  waiting for data: {result['waiting_share']:.1%} of the step")
    OUTPUT.parent.mkdir(exist_ok=True)
    OUTPUT.write_text(json.dumps(results, indent=2) + "\n", encoding="utf-8")
