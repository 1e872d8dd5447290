"""A work's input files, from the stage's machine through the storage into each node's cache.

They go by their SHA-256, so only those that have changed travel again.
"""

import os
import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from dranmodel.errors import DranError
from dranmodel.files import remove_drafts, sha256
from dranmodel.progress import progress_bar
from stages.cluster.storage import Storage

_FILES = Path("files")
_TRANSFERS = 8
_KEPT_SECONDS = 30 * 24 * 3600


def upload(storage: Storage, paths: Iterable[Path]) -> dict[Path, str]:
    stored, listed = storage.sizes(_FILES), sorted(set(paths))
    with ThreadPoolExecutor(_TRANSFERS) as pool:
        files = dict(zip(listed, pool.map(sha256, listed), strict=True))
        absent = {name: path for path, name in files.items() if stored.get(Path(name)) != path.stat().st_size}
        if absent:
            with progress_bar("upload", len(absent), "file") as bar:
                for _ in pool.map(lambda name: storage.put(absent[name], _FILES / name), absent):
                    bar.update()
    return files


def node_cache() -> Path:
    cache = Path(os.environ.get("DRAN_CACHE") or Path.home() / ".cache/dran")
    for name in (_FILES, "workers"):
        (cache / name).mkdir(mode=0o700, parents=True, exist_ok=True)  # They hold people's faces.
    return cache


@contextmanager
def node_workspace(storage: Storage, files: Mapping[Path, str]) -> Iterator[Path]:
    """A worker's own folder, with links to the cached files."""
    cache = node_cache()
    with FileLock(cache / "lock"):  # A node's workers would otherwise each download every file.
        _tidy(cache)
        with ThreadPoolExecutor(_TRANSFERS) as pool:
            list(pool.map(lambda name: _fetch(storage, cache, name), set(files.values())))
        root = Path(tempfile.mkdtemp(dir=cache / "workers"))
        (in_use := FileLock(root / "lock")).acquire()
        for path, name in files.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).hardlink_to(cache / _FILES / name)
    try:
        yield root
    finally:
        shutil.rmtree(root, ignore_errors=True)
        in_use.release()


def _fetch(storage: Storage, cache: Path, name: str) -> None:
    if not (cached := cache / _FILES / name).exists():
        storage.get(_FILES / name, unchecked := cached.with_suffix(".unchecked"))
        if sha256(unchecked) != name:
            raise DranError(f"{_FILES / name} in {storage.title} is damaged; delete it, and it will be uploaded again")
        unchecked.rename(cached)
    cached.touch()


def _tidy(cache: Path) -> None:
    """Remove killed workers' folders, and files that no work has asked for in a month."""
    for root in (cache / "workers").iterdir():
        with suppress(Timeout), FileLock(root / "lock", timeout=0):
            shutil.rmtree(root, ignore_errors=True)
    remove_drafts(cache / _FILES, "*")
    for path in (cache / _FILES).iterdir():
        if time.time() - path.stat().st_mtime > _KEPT_SECONDS:
            path.unlink()
