"""What DRAN and RIN cost: within a step, whose whole time is the baseline, and with 35 regions against 3."""

from collections.abc import Iterator
from functools import partial
from typing import Any
from unittest.mock import patch

import torch
from torch.profiler import profile, record_function

from benchmarks.cases import CASES, Case, Job
from benchmarks.timing import Result, compare, summarised
from dranmodel.layers.dran import DRAN
from dranmodel.layers.rin import RIN

_MARK, _BACKWARD = "region-wise layer", "autograd::engine::evaluate_function"


def _marked(owner: type, method: str) -> Any:
    original = getattr(owner, method)

    def marked(*arguments: Any) -> Any:
        with record_function(_MARK):
            return original(*arguments)

    return patch.object(owner, method, marked)


def _within(event: Any, name: str) -> bool:
    return event.cpu_parent is not None and (event.cpu_parent.name.startswith(name) or _within(event.cpu_parent, name))


def _share(name: str, case: Case) -> Result:
    """On the CPU, forwards and backwards. The profiler numbers an operation and its gradient alike."""
    (step := case.train_step(torch.device("cpu")))()
    with _marked(DRAN, "encode"), _marked(DRAN, "modulate"), _marked(RIN, "modulate"), profile() as trace:
        record_function("step")(step)()
    events = [event for event in trace.events() or () if not _within(event, _BACKWARD)]
    numbers = {event.sequence_nr for event in events if _within(event, _MARK)} - {-1}
    own = [e for e in events if e.name == _MARK or (e.name.startswith(_BACKWARD) and e.sequence_nr in numbers)]
    times = (
        sum(event.cpu_time_total for event in part) / 1e6 for part in (own, (e for e in events if e.name == "step"))
    )
    return summarised(f"{name}.layers", [(next(times), next(times))])


def _passes(kind: str, regions: int, device: torch.device) -> Job:
    features = torch.randn(4, 64, 64, 256, device=device).permute(0, 3, 1, 2).requires_grad_()
    labels = torch.randint(regions, (4, 16, 16), device=device)
    if kind == "dran":
        forward = partial(DRAN(256, [[1]] * regions).to(device), features, features, labels, labels)
    else:
        forward = partial(RIN(256, 512).to(device), features, labels, torch.randn(4, regions, 512, device=device))
    return lambda: forward().sum().backward()


def measure(device: torch.device) -> Iterator[Result]:
    for kind in ("dran", "rin"):
        yield compare(f"{kind}.35_regions", _passes(kind, 35, device), _passes(kind, 3, device), rounds=11)
    yield from (_share(name, case) for name, case in CASES.items())
