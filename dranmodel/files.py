"""Writes that land whole or not at all, and file digests."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a path at which to make a file or folder. It replaces `target` only if the block succeeds.

    A replaced file keeps its mode.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=f".{target.name}.", suffix=".partial", dir=target.parent))
    draft, old = scratch / target.name, scratch / f"{target.name}.old"
    try:
        yield draft
        if draft.is_file():
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            if target.is_file():
                shutil.copymode(target, draft)
        elif target.is_dir():
            target.rename(old)  # A rename cannot overwrite a folder that has files.
        draft.replace(target)
    finally:
        if old.exists() and not target.exists():
            old.rename(target)
        shutil.rmtree(scratch)


def remove_drafts(folder: Path, pattern: str) -> None:
    """Delete what `replacing` left in a killed process, for targets whose names match `pattern`."""
    for scratch in folder.glob(f".{pattern}.????????.partial"):
        shutil.rmtree(scratch)


def files_below(folder: Path) -> list[Path]:
    """Relative to it, without drafts and other hidden ones."""
    names = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return [name for name in names if not is_hidden(name)]


def is_hidden(name: Path) -> bool:
    return any(part.startswith(".") for part in name.parts)


def identify_file(path: Path) -> Hashable:
    """A key that is equal for all paths to one file, links included. A missing file's key is its resolved path."""
    with suppress(OSError, ValueError):  # ValueError is for a NUL in the path.
        path = path.resolve()  # `missing/../a.png` is `a.png` once `replacing` has made the parent directories.
        status = path.stat()
        return status.st_dev, status.st_ino
    return path


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest(parts: Iterable[Path | str]) -> str:
    """One SHA-256 over strings and the contents of files."""
    total = hashlib.sha256()
    for part in parts:
        total.update(hashlib.sha256(part.encode()).digest() if isinstance(part, str) else bytes.fromhex(sha256(part)))
    return total.hexdigest()
