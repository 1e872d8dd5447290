"""Time two ways of doing one job."""

import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

import torch

Result = dict[str, Any]


def seconds_of(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - start


def compare(
    name: str, ours: Callable[[], object], baseline: Callable[[], object], rounds: int, warm_ups: int = 2
) -> Result:
    """Medians. The two take turns, so that a change in the machine's load meets both."""
    return summarised(name, [(seconds_of(ours), seconds_of(baseline)) for _ in range(warm_ups + rounds)][warm_ups:])


def summarised(name: str, times: Sequence[tuple[float, float]]) -> Result:
    """From each round's seconds: ours, and the baseline's."""
    own, base = zip(*times, strict=True)
    return {
        "name": name,
        "seconds": statistics.median(own),
        "baseline_seconds": statistics.median(base),
        "range": [min(own), max(own)],
        "baseline_range": [min(base), max(base)],
    }
