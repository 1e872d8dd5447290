"""Read a registry: gto's git tags over DVC's artifacts. A version's card is its tag's message."""

import json
import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from dvc.exceptions import DvcException
from dvc.repo import Repo
from gto.exceptions import GTOException
from gto.registry import GitRegistry

from dranmodel.errors import DranError, check_format
from dranmodel.files import replacing

FORMAT = 1
CANDIDATE, PRODUCTION = "candidate", "production"
SHARDS = "-shards"  # Ends a dataset's name, which may otherwise be a run's too
CARD = "version.json"  # In a fetched folder
_TODAYS = "todays-default"
_REFERENCE = re.compile(r"([\w-]+)(?:@(v\S+)|#([\w-]+))?")


class Version(NamedTuple):
    name: str
    number: str
    commit: str
    message: str  # Of its tag

    def __str__(self) -> str:
        return f"{self.name}@{self.number}"

    @property
    def card(self) -> dict[str, Any]:
        """Empty if gto itself registered it. Parsed on use, so that a later format blocks no other version."""
        try:
            card = json.loads(self.message)
            version = card["format"]
        except (ValueError, TypeError, KeyError):
            return {}
        check_format(f"the card of {self}", version, FORMAT)
        return card

    @property
    def data_version(self) -> str:
        """A dataset's own, or that of a model's training set."""
        return self.card.get("data_version") or self.card.get("content", "")

    def described(self) -> str:
        return json.dumps({"version": str(self), "commit": self.commit} | self.card, indent=2) + "\n"


@contextmanager
def explained(action: str) -> Iterator[None]:
    try:
        yield
    except (DvcException, GTOException) as error:
        raise DranError(f"cannot {action}: {error}") from error


def dvc_repository(root: Path = Path()) -> Repo:
    """With today's default remote at every commit. DVC would use each commit's own, which may since be replaced."""
    with Repo(str(root)) as repo:
        remote = repo.config["remote"].get(repo.config["core"].get("remote"))
    return Repo(str(root), config=remote and {"core": {"remote": _TODAYS}, "remote": {_TODAYS: remote}})


class Registry:
    """As its tags stood when it was opened."""

    def __init__(self, root: Path = Path()) -> None:
        self.root = root
        with explained("read the registry"), GitRegistry.from_url(str(root)) as registry:
            self._artifacts = registry.get_artifacts()

    def versions(self, name: str | None = None) -> list[Version]:
        """Newest first within each name."""
        return [
            Version(own, version.version, version.commit_hexsha, version.registrations[-1].message)
            for own, artifact in sorted(self._artifacts.items())
            if name in (None, own)
            for version in artifact.get_versions()
            if version.registrations
        ]

    def holders(self, name: str, stage: str) -> list[Version]:
        """The version in a stage, and then those that held it before and were not rolled back."""
        known = {version.number: version for version in self.versions(name)}
        held = [own.stages.get(stage) for own in self._artifacts[name].get_versions()] if known else []
        # gto's own answer goes by a version's first assignment, which is wrong after a rollback.
        latest = sorted((own for own in held if own and own.is_active), key=lambda own: own.activated_at, reverse=True)
        return [known[own.version] for own in latest if own.version in known]

    def find(self, reference: str) -> Version:
        """`name@v1.2.0`, `name#stage`, or `name` for the newest."""
        if not (parts := _REFERENCE.fullmatch(reference)):
            raise DranError(f"{reference!r} is not like makeup, makeup@v1.0.0 or makeup#{PRODUCTION}")
        name, number, stage = parts.groups()
        found = self.holders(name, stage) if stage else [v for v in self.versions(name) if number in (None, v.number)]
        if not found:
            known = ", ".join(map(str, self.versions(name) or self.versions())) or "nothing; try `git fetch --tags`"
            raise DranError(f"there is no {reference}; the registry has {known}")
        return found[0]

    def fetch(self, version: Version, target: Path) -> None:
        """It replaces `target`."""
        with explained(f"fetch {version}"), dvc_repository(self.root) as repo, replacing(target) as draft:
            repo.artifacts.download(version.name, version=version.number, out=str(draft.absolute()))
            (draft / CARD).write_text(version.described(), encoding="utf-8")


@contextmanager
def opened(repository: str | None, own: Path = Path()) -> Iterator[Registry]:
    """Another team's, from its git URL, or else the workspace's."""
    if repository is None:
        yield Registry(own)
        return
    with tempfile.TemporaryDirectory() as folder:
        if subprocess.run(["git", "clone", "--quiet", "--", repository, folder]).returncode:
            raise DranError(f"cannot clone {repository}, as shown above")
        yield Registry(Path(folder))
