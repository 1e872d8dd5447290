"""Each case against its baseline. Every side has a process of its own, for its peak memory.

python -m benchmarks.networks makeup.infer ours
"""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import torch

from benchmarks.cases import CASES, Job
from benchmarks.inputs import drawn_batch
from benchmarks.plain_makeup import PlainGenerator, PlainTrainer
from benchmarks.timing import Result, seconds_of, summarised
from dranmodel.photos.tensors import to_signed
from dranmodel.precision import default_device

_ROUNDS = {"infer": 11, "train_step": 3}


def _plain_makeup(job: str, device: torch.device) -> Job:
    case = CASES["makeup_paper"]
    if job == "train_step":
        trainer, batch = PlainTrainer(case.objective(), device), case.batch()  # type: ignore[arg-type]
        return lambda: trainer.step(batch)
    plain = PlainGenerator(case.generator()).to(device).eval()  # type: ignore[arg-type]
    pictures, masks, *_ = drawn_batch(case.size, pools=2, batch_size=1).to(device)
    return torch.inference_mode()(lambda: plain(*to_signed(pictures.contiguous()).chunk(2), *masks.chunk(2)))


def _alone(name: str, side: str) -> dict[str, object]:
    (case, job), device = name.split("."), default_device()
    if (case, side) == ("makeup_paper", "baseline"):
        work = _plain_makeup(job, device)
    else:
        work = getattr(CASES[case], job)(device, "auto" if side == "ours" else "fp32")
    warm_ups, rounds = (5, 20) if device.type == "cuda" else (1, _ROUNDS[job])
    seconds = [seconds_of(work) for _ in range(warm_ups + rounds)][warm_ups:]
    # A process's own account of its peak would start from its parent's.
    peak = 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text(encoding="utf-8"))[0])
    return {"seconds": seconds, "peak": torch.cuda.max_memory_reserved() if device.type == "cuda" else peak}


def measure(device: torch.device) -> Iterator[Result]:
    for name in (f"{case}.{job}" for case in CASES for job in _ROUNDS):
        commands = ([sys.executable, "-m", __name__, name, side] for side in ("ours", "baseline"))
        ours, baseline = (json.loads(subprocess.check_output(command)) for command in commands)
        peaks = {"peak_mib": ours["peak"] >> 20, "baseline_peak_mib": baseline["peak"] >> 20}
        yield summarised(name, list(zip(ours["seconds"], baseline["seconds"], strict=True))) | peaks


if __name__ == "__main__":
    print(json.dumps(_alone(*sys.argv[1:])))
