"""Faults that the user can put right, and how commands show them."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager


class DranError(ValueError):
    """Its message names the file or setting at fault and the remedy."""


class UnsupportedFormatError(DranError):
    """A stored file has a format version that this release cannot read. It may be intact, so do not replace it."""


def check_format(source: object, version: object, latest_version: int) -> None:
    """Call this before reading any other field of `source`, since a later format may have changed them all."""
    if version not in range(1, latest_version + 1):
        raise UnsupportedFormatError(
            f"{source} has format {version}, and this release reads up to {latest_version}; upgrade dranmodel"
        )


def check_share(name: str, value: float) -> None:
    try:
        is_in_range = 0 <= value <= 1
    except (TypeError, ValueError):  # ValueError is for an array of several values.
        raise DranError(f"{name} is {value!r}; it must be a number between 0 and 1") from None
    if not is_in_range:
        raise DranError(f"{name} is {value}; it must lie between 0 and 1")


@contextmanager
def explaining_memory(message: str) -> Iterator[None]:
    """On a CPU, and from CUDA's own libraries, torch's want of memory is a plain RuntimeError."""
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if isinstance(error, MemoryError) or re.search("out of memory|allocate memory|ALLOC_FAILED", str(error)):
            raise DranError(message) from None
        raise


@contextmanager
def exit_on_error() -> Iterator[None]:
    """End a command with one message and no traceback. Other exceptions are bugs, and keep theirs."""
    try:
        yield
    except (DranError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(130)
