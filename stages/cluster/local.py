"""A private Ray on this machine: it talks to no one, listens on loopback only, and leaves nothing behind.

Ray has no public switch for some of this. Its version is pinned, and tests/stages/test_privacy.py
watches a real run.
"""

import logging
import os
import secrets
import shlex
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from stages.cluster.processes import await_end

if "ray" in sys.modules:
    raise ImportError("import stages.cluster.local before ray, which reads its settings when it is imported")
_LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"
os.environ.update(
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # Despite its name, this binds every Ray service to loopback on Linux.
    RAY_ENABLE_UV_RUN_RUNTIME_ENV="0",
    RAY_AUTH_MODE="token",  # Other users of the machine can reach loopback too.
    RAY_AUTH_TOKEN=secrets.token_hex(32),
    RAY_USAGE_STATS_REPORT_URL="",  # Some ways of starting report that they will not report.
    RAY_worker_niceness="0",  # Or any other program starves the workers.
    # On a CPU, whatever wakes up stalls all of a step's threads. No one reads these reports.
    RAY_enable_metrics_collection="0",
    RAY_enable_ray_event="0",
    RAY_event_stats="0",
    RAY_task_events_report_interval_ms="0",
    REPORTER_UPDATE_INTERVAL_MS="600000",
    AUTOSCALER_UPDATE_INTERVAL_S="600",
    GLOO_SOCKET_IFNAME=_LOOPBACK,
    NCCL_SOCKET_IFNAME=_LOOPBACK,
)

import ray  # noqa: E402

OBJECT_STORE_BYTES = 200 * 2**20  # No data goes through it; by default it would reserve a third of the memory.


@contextmanager
def private_home() -> Iterator[Path]:
    """For a Ray started in the block, whose processes end with it."""
    with tempfile.TemporaryDirectory(prefix="dran-", dir="/tmp") as folder:  # Socket paths must be short.
        # Even with usage statistics off, Ray asks the clouds' metadata services where it runs unless ~ has this file.
        Path(folder, "ray_bootstrap_config.yaml").write_text("{}\n")
        home, python = Path.home(), sys.executable
        if shlex.quote(python) != python:  # Ray starts workers through a shell, and leaves this path unquoted.
            Path(folder, "python").symlink_to(sys.prefix)
            sys.executable = str(Path(folder, "python", os.path.relpath(python, sys.prefix)))
        os.environ.update(HOME=folder, RAY_TMPDIR=folder)
        try:
            yield Path(folder)
        finally:
            os.environ["HOME"], sys.executable = str(home), python
            _stop()


@contextmanager
def local_ray() -> Iterator[None]:
    with private_home() as home:
        ray.init(
            address="local",
            include_dashboard=False,
            log_to_driver=False,
            logging_level=logging.ERROR,
            object_store_memory=OBJECT_STORE_BYTES,
            _temp_dir=str(home),
        )
        ray._private.worker._global_node.kill_log_monitor()  # type: ignore[attr-defined]
        yield


def _stop() -> None:
    # Listed first, because workers stop being our descendants when their parent exits.
    started = psutil.Process().children(recursive=True)
    ray.shutdown()
    for process in started:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    await_end(started, seconds=5)
