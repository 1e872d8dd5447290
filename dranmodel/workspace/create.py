"""Make a workspace, link a clone of one to the library, or bring one up to the installed release."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from packaging.version import Version

from dranmodel.errors import DranError
from dranmodel.files import replacing
from dranmodel.workspace.wheel import LIBRARY, Wheel

_USERS_OWN = "params.yaml"  # An upgrade leaves it alone.


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)


def _git(folder: Path, *arguments: str | Path) -> None:
    if subprocess.run(["git", *arguments], cwd=folder).returncode:
        raise DranError(f"`git {arguments[0]}` failed in {folder}, as shown above")


def _link(folder: Path) -> None:
    """So that one dvc.yaml serves a checkout and a workspace, and DVC sees the library change."""
    if (link := folder / LIBRARY.name).is_symlink():
        link.unlink()
    if not link.exists():
        link.symlink_to(LIBRARY, target_is_directory=True)


def _create(folder: Path, wheel: Wheel) -> None:
    files = wheel.workspace_files()
    taken = [name for name, own in files.items() if (folder / name).exists() and (folder / name).read_bytes() != own]
    if taken := taken + [LIBRARY.name] * (folder / LIBRARY.name).exists():
        raise DranError(f"{folder} already has {', '.join(taken[:5])}; name a new folder, or move those away")
    for name, content in files.items():
        _write(folder / name, content)
    _git(folder, "init", "--quiet")
    wheel.save(folder)
    _git(folder, "add", "--force", "--", wheel.path, *files)


def _merged(edited: bytes, old: bytes, new: bytes) -> tuple[bytes, bool]:
    """And whether the edits conflict with the release's changes."""
    with tempfile.TemporaryDirectory() as folder:
        for name, content in (("yours", edited), ("old", old), ("new", new)):
            Path(folder, name).write_bytes(content)
        done = subprocess.run(["git", "merge-file", "yours", "old", "new"], cwd=folder, capture_output=True)
        return Path(folder, "yours").read_bytes(), done.returncode != 0


def _describe_removal(name: str, old: dict[str, bytes], new: dict[str, bytes]) -> str:
    """For an edited file that `new` lacks. An added file with its content or its base name counts as its new path."""
    added = sorted(new.keys() - old.keys())
    if new_paths := [path for path in added if new[path] == old[name] or Path(path).name == Path(name).name]:
        return f"{name} has moved to {' or '.join(new_paths)}; make your edits there, then delete {name}"
    return f"{name} is not in this release, so your edits to it no longer apply; move them elsewhere, then delete it"


def _upgrade(folder: Path, pinned: Wheel, wheel: Wheel) -> list[str]:
    """Return a description of each conflict with the user's edits."""
    old, new, conflicts, marked_files = pinned.workspace_files(), wheel.workspace_files(), [], []
    for name in sorted(name for name in old.keys() | new.keys() if old.get(name) != new.get(name)):
        path = folder / name
        own = path.read_bytes() if path.exists() else None
        if name == _USERS_OWN or (name in old and own is None):
            continue
        if own == old.get(name):
            _write(path, new[name]) if name in new else path.unlink()
        elif own is not None and name in new:
            content, conflict = _merged(own, old.get(name, b""), new[name])
            _write(path, content)
            marked_files += [name] * conflict
        else:
            conflicts.append(_describe_removal(name, old, new))
    if marked_files:
        conflicts.append(f"settle the marked places in {', '.join(marked_files)}")
    wheel.save(folder)
    if pinned.path != wheel.path:
        (folder / pinned.path).unlink()
    return conflicts


def initialise(folder: Path, upgrade: bool) -> str:
    """Gives what to tell the user."""
    if shutil.which("git") is None:
        raise DranError("a workspace is a git repository, and git is not installed; install it")
    wheel, pinned = Wheel.installed(), Wheel.pinned(folder)
    if pinned is None:
        if upgrade:
            raise DranError(f"{folder} is not a workspace that `dran init` made; in a checkout, use `git pull`")
        _create(folder, wheel)
        _link(folder)
        return f"Made a workspace in {folder}. There, run `{'dvc repro' if shutil.which('dvc') else 'make demo'}`."
    if Version(wheel.version) < Version(pinned.version):
        raise DranError(
            f"{folder} pins dranmodel {pinned.version}, and {wheel.version} is installed; run `make install`"
        )
    if pinned != wheel and not upgrade:
        raise DranError(
            f"{folder} pins another build of dranmodel ({pinned.version}) than the installed one ({wheel.version}); "
            "run `make install` there to get the pinned one, or pass --upgrade to pin this one"
        )
    conflicts = _upgrade(folder, pinned, wheel) if pinned != wheel else []
    _link(folder)
    if conflicts:
        raise DranError("\n  ".join(["the upgrade conflicts with your edits:", *conflicts]))
    return f"The workspace uses dranmodel {wheel.version}." + " Follow CHANGELOG.md, then commit." * (pinned != wheel)
