"""`cluster.storage`: all that the nodes and the stage's machine have in common. A file appears whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

from pyarrow import fs

from dranmodel.errors import DranError
from dranmodel.files import is_hidden, remove_drafts, replacing
from stages.params.schema import Cluster

_DISK = fs.LocalFileSystem()
_TRIES = 5


def _s3(bucket: str, endpoint: str | None) -> fs.FileSystem:
    if endpoint:  # This is not AWS, so its metadata service is not to be asked for keys.
        os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
    region = (os.environ.get("AWS_REGION") or "us-east-1") if endpoint else fs.resolve_s3_region(bucket)
    retries = fs.AwsStandardS3RetryStrategy(max_attempts=_TRIES)
    return fs.S3FileSystem(
        endpoint_override=endpoint, region=region, connect_timeout=3, request_timeout=60, retry_strategy=retries
    )


class Storage:
    def __init__(self, cluster: Cluster) -> None:
        assert cluster.storage is not None
        self.title = cluster.storage + (f" at {cluster.endpoint}" if cluster.endpoint else "")
        scheme, _, path = cluster.storage.rpartition("://")
        self._root, self._on_disk = Path(path), not scheme
        with self._doing("open"):
            if self._on_disk:
                self._root.stat()  # It is never made: a share that is not mounted would pass for an empty one.
                self._system = _DISK
            elif scheme == "s3":
                self._system = _s3(self._root.parts[0], cluster.endpoint)
            else:
                self._system = fs.GcsFileSystem(retry_time_limit=timedelta(minutes=1))

    @contextmanager
    def _doing(self, action: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise DranError(
                f"cannot {action} cluster.storage, {self.title} ({error}). Earlier checkpoints are intact: "
                "check the connection, the keys and the free space, then run this again to continue"
            ) from error

    def sizes(self, folder: Path) -> dict[Path, int]:
        """Of the files below it, by their paths within it."""
        with self._doing("list"):
            base = self._root / folder
            found = self._system.get_file_info(fs.FileSelector(str(base), allow_not_found=True, recursive=True))
        sizes = {Path(own.path).relative_to(base): own.size for own in found if own.is_file}
        return {name: size for name, size in sizes.items() if not is_hidden(name)}  # Drafts, and `..`

    def put(self, source: Path, name: Path) -> None:
        with self._doing(f"write {name} to"):
            if self._on_disk:
                with replacing(self._root / name) as draft:
                    _copy(_DISK, source, _DISK, draft)
            else:
                _copy(_DISK, source, self._system, self._root / name)

    def get(self, name: Path, target: Path) -> None:
        with self._doing(f"copy {name} to {target.parent} from"), replacing(target) as draft:
            _copy(self._system, self._root / name, _DISK, draft)

    def delete(self, name: Path) -> None:
        with self._doing(f"delete {name} from"):
            self._system.delete_file(str(self._root / name))

    def remove_drafts(self, folder: Path) -> None:
        """What a killed writer left. Only a folder's one writer may call it."""
        if self._on_disk:
            remove_drafts(self._root / folder, "*")


def _copy(system: fs.FileSystem, source: Path, other: fs.FileSystem, target: Path) -> None:
    source, target = (path.absolute() if own is _DISK else path for own, path in ((system, source), (other, target)))
    fs.copy_files(str(source), str(target), source_filesystem=system, destination_filesystem=other)
