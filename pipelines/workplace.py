"""Where a flow's commands run: one flow at a time, each command in a process group that ends with the flow."""

import fcntl
import os
import shutil
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from prefect import get_run_logger

from dranmodel.errors import DranError
from dranmodel.workspace.wheel import Wheel
from pipelines.git import git, upstream
from stages import paths
from stages.params.load import load_params
from stages.params.schema import Params

FLOWS = Path("build/flows")
_STOP_SECONDS = 20  # Prefect kills a cancelled flow after 30.


@dataclass(frozen=True)
class Workplace:
    folder: Path
    lock: int  # Commands inherit it, so one that outlives a killed flow still keeps the next flow out.
    cluster: str | None = None

    def run(self, *arguments: str, log: bool = True) -> str:
        """`python -m` with these arguments. Gives its last lines."""
        search = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])  # Stages call plain `python`.
        process = subprocess.Popen(
            [sys.executable, "-m", *arguments],
            cwd=self.folder,
            env=os.environ | {"PATH": search, "PYTHONUNBUFFERED": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
            pass_fds=[self.lock],
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A service's children would ignore it.
        )
        last: deque[str] = deque(maxlen=6)
        try:
            for line in filter(None, map(str.strip, process.stdout or ())):
                last.append(line)
                if log:
                    get_run_logger().info("%s", line)
            process.wait()
        finally:
            if process.poll() is None:
                _interrupt(process)
        if process.returncode:
            raise DranError("\n".join([f"`{' '.join(arguments)}` failed:", *last]))
        return "\n".join(last)

    def on_cluster(self, *arguments: str) -> None:
        self.run(*(("infra", "submit", self.cluster, sys.executable, "-m") if self.cluster else ()), *arguments)

    @contextmanager
    def with_cluster(self, target: str | None) -> Iterator["Workplace"]:
        """A cluster that exists already is someone else's, and is left so."""
        if target and self.run("infra", "exists", target, log=False).splitlines()[-1] == "no":
            self._mark.write_text(target, encoding="utf-8")
        try:
            if target and self._mark.exists():
                self.run("infra", "up", target)
            yield replace(self, cluster=target)
        finally:
            self.take_cluster_down()

    @property
    def _mark(self) -> Path:
        """Names the cluster that a flow has brought up, so that the next one can end it if this one is killed."""
        (self.folder / FLOWS).mkdir(parents=True, exist_ok=True)
        return self.folder / FLOWS / "cluster"

    def take_cluster_down(self) -> None:
        if self._mark.exists():
            try:
                self.run("infra", "down", self._mark.read_text(encoding="utf-8"))
            except DranError as error:
                raise DranError(f"{error}\nOnce you have seen that the cluster is down, delete {self._mark}") from None
            self._mark.unlink()


def _interrupt(process: subprocess.Popen) -> None:
    """As Ctrl-C would: DVC passes no signal on, and a stage then stops its Ray or its job."""
    os.killpg(process.pid, signal.SIGINT)
    with suppress(subprocess.TimeoutExpired):
        process.communicate(timeout=_STOP_SECONDS)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def locked(name: str) -> Iterator[int | None]:
    """None if another flow has the lock."""
    FLOWS.mkdir(parents=True, exist_ok=True)
    with (FLOWS / f"{name}.lock").open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            yield None
        else:
            yield file.fileno()


def refresh_clone(clone: Path) -> None:
    """Make it the team's branch as last pushed. Of a failed flow's work, checkpoints and caches stay."""
    remote, branch = upstream()
    clone.mkdir(parents=True, exist_ok=True)
    git("init", "--quiet", folder=clone)
    for stale in (clone / ".git").rglob("*.lock"):  # Of a killed git, since this flow is the only one
        stale.unlink()
    url = git("remote", "get-url", remote)
    settings = {"remote.origin.url": str(Path(url).resolve()) if Path(url).exists() else url}
    settings |= {"remote.origin.fetch": "+refs/heads/*:refs/remotes/origin/*"}
    for key, value in (settings | {"user.name": "DRAN retraining", "user.email": "retraining@localhost"}).items():
        git("config", key, value, folder=clone)
    refresh_tags(clone)
    git("checkout", "--quiet", "--force", "-B", branch, "--track", f"origin/{branch}", folder=clone)
    git("clean", "--quiet", "--force", "--", "metrics", "labels", "dvc.lock", folder=clone)
    if (keys := Path(".dvc/config.local")).exists():
        shutil.copy(keys, clone / keys)
    if not (launched := clone / paths.INFRA).is_symlink():  # Or a cluster that the workspace started cannot be reached.
        launched.parent.mkdir(exist_ok=True)
        launched.symlink_to(os.path.relpath(paths.INFRA, launched.parent))
    paths.INFRA.mkdir(parents=True, exist_ok=True)
    if wheel := Wheel.pinned(clone):  # The team's, which may be newer than the installed one
        wheel.unpack(clone)


def refresh_tags(clone: Path) -> None:
    git("fetch", "--quiet", "--force", "--prune", "--prune-tags", "origin", folder=clone)


def params_in(folder: Path) -> Params:
    with chdir(folder):  # They are checked against its label files and imports.
        return load_params()


def link_raw_folders(clone: Path) -> None:
    """Raw photos and parent models may be in neither git nor DVC, so the clone reads the workspace's."""
    params = params_in(clone)
    made = ("data/demo", "models", "pretrained")
    parents = [paths.PARENTS / run.start_from.weights for run in params.runs.values() if run.start_from]
    for path in (*(own.path for own in params.datasets.values()), *(p.path for p in params.parsers.values()), *parents):
        tracked = any(Path(f"{clone / own}.dvc").exists() for own in (path, *path.parents[:-1]))
        link = Path(os.path.normpath(clone / path))
        if path.is_absolute() or tracked or any(map(path.is_relative_to, made)) or link.exists() or not path.exists():
            continue
        if not link.is_relative_to(FLOWS):
            raise DranError(f"{path} lies too far outside the workspace for its clone; give it as an absolute path")
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(path.resolve())
