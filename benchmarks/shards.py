"""The `shard` stage as a command, on 1024x1024 JPEG photos with 512x512 masks, the sizes of CelebAMask-HQ."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import torch
from PIL import Image

from benchmarks.plain_shards import write_shards
from benchmarks.timing import Result, compare
from dranmodel.makeup.config import DOMAINS
from dranmodel.photos.resize import resize_mask
from stages import paths
from stages.demo.faces import draw_face
from stages.demo.people import Person, Shot

_PHOTOS, _DISTINCT, _SIZE = 500, 50, 256
# A child's own account of its peak memory would start from this large process's.
_STAGE = """
import runpy, pathlib, re
runpy.run_module("stages.shard", run_name="__main__")
print(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
"""


def _draw(raw: Path, photos: int) -> None:
    """With grain, because flat colours would decode and compress faster than any photo."""
    rng, drawn = np.random.default_rng(0), []
    for number in range(photos):
        names = f"images/{DOMAINS[number % 2]}/{number}.jpg", f"segs/{DOMAINS[number % 2]}/{number}.png"
        files = [raw / name for name in names]
        for file in files:
            file.parent.mkdir(parents=True, exist_ok=True)
        if number < _DISTINCT:
            photo, mask = draw_face(Person.random(rng), Shot.random(rng), None, 1024)
            grain = cv2.resize(rng.normal(0, 6, (400, 400, 3)), (1024, 1024), interpolation=cv2.INTER_CUBIC)
            Image.fromarray((photo + grain).clip(0, 255).astype(np.uint8)).save(files[0], quality=85)
            Image.fromarray(resize_mask(mask, 512, 512)).save(files[1])
            drawn.append(files)
        else:
            for original, file in zip(drawn[number % _DISTINCT], files, strict=True):
                os.link(original, file)


def _workspace(root: Path, photos: int) -> Path:
    _draw(root / "raw", photos)
    (root / "none.txt").touch()
    dataset = {"layout": "mt", "path": "raw", "labels": "celebamask_hq", "test_list": "none.txt", "size": _SIZE}
    (root / paths.PARAMS).write_text(
        json.dumps({"demo": {}, "parsers": {}, "datasets": {"faces": dataset}, "runs": {}})
    )
    return root


def _shard(root: Path) -> tuple[float, int]:
    """Seconds and peak KiB of a build from nothing, start-up and data card included."""
    shutil.rmtree(root / paths.SHARDS, ignore_errors=True)
    start, environment = time.perf_counter(), os.environ | {"PYTHONPATH": str(Path.cwd())}
    command = [sys.executable, "-c", _STAGE, "faces"]
    done = subprocess.run(command, cwd=root, env=environment, capture_output=True, check=True)
    return time.perf_counter() - start, int(done.stdout.split()[-1])


def measure(device: torch.device) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        small, large = (_workspace(Path(folder, str(photos)), photos) for photos in (_PHOTOS, 10 * _PHOTOS))

        def baseline() -> None:
            shutil.rmtree(small / "plain", ignore_errors=True)
            write_shards(small / "raw", small / "plain", _SIZE)

        yield compare("shard.build", lambda: _shard(small), baseline, rounds=3, warm_ups=0)
        (seconds, memory), (more_seconds, more_memory) = _shard(small), _shard(large)
        yield {
            "name": "shard.ten_times",
            "seconds": more_seconds,
            "baseline_seconds": 10 * seconds,
            "peak_mib": more_memory // 1024,
            "baseline_peak_mib": memory // 1024,
        }
