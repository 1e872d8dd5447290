"""One module per DVC stage, each run as `python -m stages.<stage> <key>` from the workspace's root."""

import os

# Libraries read these when imported. Child processes inherit them, and a cluster's jobs are given them.
QUIET = {
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_UPDATE_CHECK": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "WDS_SECURE": "1",
}
FAST = {
    # Huge pages for torch's large tensors: page faults otherwise take half of a paper-size step on a CPU.
    "THP_MEM_ALLOC_ENABLE": "1",
    # Workers keep freed memory. Otherwise glibc hands it back every step, and page faults take a fifth of the time.
    "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(2**30),
    "MALLOC_ARENA_MAX": "1",  # Ray Train runs the loop on a thread, whose own arena would ignore those two.
    # Each of these costs a process or a thread, for nothing that the project uses.
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
    "RAY_TRAIN_METRICS_ENABLED": "0",
}
os.environ.update(FAST | os.environ | QUIET)
