"""git, with its complaints as errors."""

import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path

from dranmodel.errors import DranError

_UNPUSHED = "dran.unpushed"  # In the repository's own configuration


def git(*arguments: str | Path, folder: Path = Path(), check: bool = True) -> str:
    done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True)
    if done.returncode and check:
        raise DranError(f"`git {arguments[0]}` failed: {done.stderr.strip() or done.stdout.strip()}")
    return done.stdout.strip()


def upstream(folder: Path = Path()) -> tuple[str, str]:
    """The remote and the branch there that the current branch follows; `origin` and its own name at first."""
    if not (branch := git("branch", "--show-current", folder=folder)):
        raise DranError("the workspace is on no branch; run `git switch` to the team's")
    remote, merge = (git("config", f"branch.{branch}.{key}", folder=folder, check=False) for key in ("remote", "merge"))
    if (remote := remote or "origin") not in git("remote", folder=folder).split():
        raise DranError("the workspace has no git remote; add the team's with `git remote add origin URL`")
    return remote, merge.removeprefix("refs/heads/") or branch


def note_unpushed(tag: str) -> None:
    """Only tags made here are pushed. Any other that the remote lacks was deleted there, perhaps to erase a person."""
    git("config", "--add", _UNPUSHED, tag)


def unpushed_tags(remote: str) -> list[str]:
    ours, theirs = (
        {name.removeprefix("refs/tags/"): sha for sha, name in map(str.split, listing.splitlines())}
        for listing in (git("show-ref", "--tags", check=False), git("ls-remote", "--tags", "--refs", remote))
    )
    noted = sorted(ours.keys() & git("config", "--get-all", _UNPUSHED, check=False).split())
    if taken := [tag for tag in noted if theirs.get(tag, ours[tag]) != ours[tag]]:
        raise DranError(
            f"the team has its own {taken[0]}; run `git tag --delete {shlex.join(noted)}` and `git pull --tags`, "
            "then register or promote again"
        )
    return [tag for tag in noted if tag not in theirs]


def push_with_tags(remote: str, branch: str, tags: Sequence[str]) -> None:
    references = (f"HEAD:refs/heads/{branch}", *(f"refs/tags/{tag}" for tag in tags))
    git("push", "--atomic", "--set-upstream", remote, *references)
    git("config", "--unset-all", _UNPUSHED, check=False)
