"""Find files as people store them: in any letter case, among system litter."""

import os
import shlex
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from dranmodel.errors import DranError
from dranmodel.photos.read import LISTED_SUFFIXES
from stages.sources.roles import SPLIT_WORDS, DirectoryRoles, get_directory_roles

# Part of a layout, so never a mere wrapper
_PHOTO_FOLDERS = ("images", "leftimg8bit", "celeba-hq-img", *SPLIT_WORDS)
_MAX_LISTED_DIRECTORIES = 20


def folded(name: str) -> str:
    """Equal for names that differ only in letter case, or in how macOS and Linux write accents."""
    return unicodedata.normalize("NFC", name).casefold()


def source_of(file: Path, root: Path) -> str:
    return unicodedata.normalize(
        "NFC", os.fsencode(file.relative_to(root).as_posix()).decode(errors="backslashreplace")
    )


def _is_ignored(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _entries(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not _is_ignored(path.name))


def subfolders(folder: Path) -> dict[str, Path]:
    """By folded name."""
    return {folded(path.name): path for path in _entries(folder) if path.is_dir()}


def describe_directories(parent: Path) -> str:
    """For an error message about an unknown layout."""
    names = [f"{path.name}/" for path in subfolders(parent).values()]
    if len(names) > _MAX_LISTED_DIRECTORIES:
        names[_MAX_LISTED_DIRECTORIES:] = [f"and {len(names) - _MAX_LISTED_DIRECTORIES} more"]
    return f"it has {', '.join(names) or 'no subdirectories'}"


def reject_directory_links(root: Path) -> None:
    """DVC hashes a symlinked file, and `root` itself if it is a symlink, but does not enter a symlink below it."""
    for parent, directory_names, _ in os.walk(root):
        directory_names[:] = sorted(name for name in directory_names if not _is_ignored(name))
        for link in (Path(parent, name) for name in directory_names):
            if link.is_symlink():
                command = shlex.join(["cp", "-rs", str(link.resolve()), str(link)])
                raise DranError(
                    f"{link} is a symlink to a directory, in which DVC would not notice changes; move the directory "
                    f"there, or remove the link and link its files: {command}"
                )


def unwrapped(folder: Path) -> Path:
    """The folder itself or, where an archive unpacked into one of its own, that one."""
    inner = [path for path in _entries(folder) if path.is_dir() or path.suffix.lower() in LISTED_SUFFIXES]
    wrapped = len(inner) == 1 and inner[0].is_dir() and subfolders(inner[0])
    return unwrapped(inner[0]) if wrapped and folded(inner[0].name) not in _PHOTO_FOLDERS else folder


def file_named(folder: Path, name: str) -> Path | None:
    return next((path for path in _entries(folder) if folded(path.name) == folded(name)), None)


def pictures_below(folder: Path, but_not: Path | None = None) -> Iterator[Path]:
    for path in _entries(folder):
        if path.is_dir():
            yield from pictures_below(path) if path != but_not else ()
        elif path.suffix.lower() in LISTED_SUFFIXES:
            yield path


def name_parts(name: str) -> tuple[str, ...]:
    """A path as typed on any system: its folded parts, without a picture's extension."""
    path = PurePosixPath(folded(name).replace("\\", "/"))
    return (path.with_suffix("") if path.suffix in LISTED_SUFFIXES else path).parts


def get_image_roles(images: Sequence[Path], root: Path) -> list[DirectoryRoles]:
    """For each image of the dataset at `root`, what the names of its directories stand for."""
    top = unwrapped(root)
    names = {parent: PurePosixPath(folded(source_of(parent, top))).parts for parent in {path.parent for path in images}}
    roles = get_directory_roles(names.values())
    return [roles[names[image.parent]] for image in images]


def endings(source: str) -> list[tuple[str, ...]]:
    """Every way to name a photo by the end of its path, the fullest first."""
    parts = name_parts(source)
    return [parts[start:] for start in range(len(parts))]
