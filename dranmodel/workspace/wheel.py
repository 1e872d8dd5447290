"""The library as a wheel. A workspace keeps one in git, so teammates get the same code wherever it came from."""

import hashlib
import tomllib
from base64 import urlsafe_b64encode
from importlib import metadata
from pathlib import Path
from typing import NamedTuple, Self
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

from dranmodel.errors import DranError
from dranmodel.files import replacing

LIBRARY = Path(__file__).resolve().parents[1]
VENDOR = Path("vendor")  # Within a workspace
_FILES = "dranmodel/workspace/files/"
_DVC_CONFIG = b"[core]\n    analytics = false\n    check_update = false\n"  # A checkout's own may name its remote.
_ABOUT = ("METADATA", "WHEEL", "entry_points.txt", "licenses/LICENSE")


def _contents(source: Path, name: str) -> dict[str, bytes]:
    files = [path for path in (source, *source.rglob("*")) if path.is_file() and path.suffix != ".pyc"]
    return {(name / path.relative_to(source)).as_posix(): path.read_bytes() for path in files}


def _record(name: str, content: bytes) -> str:
    return f"{name},sha256={urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip('=')},{len(content)}\n"


class Wheel(NamedTuple):
    version: str
    members: dict[str, bytes]  # The package's files

    @classmethod
    def installed(cls) -> Self:
        members = _contents(LIBRARY, "dranmodel")
        if f"{_FILES}dvc.yaml" not in members:  # An editable install: the rest lies in the checkout.
            project = tomllib.loads((LIBRARY.parent / "pyproject.toml").read_text(encoding="utf-8"))
            for source, name in project["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"].items():
                members |= _contents(LIBRARY.parent / source, name)
        return cls(metadata.version("dranmodel"), members)

    @classmethod
    def pinned(cls, workspace: Path) -> Self | None:
        """None in a folder that `dran init` did not make."""
        for path in (workspace / VENDOR).glob("dranmodel-*.whl"):
            try:
                with ZipFile(path) as file:
                    names = [name for name in file.namelist() if name.startswith("dranmodel/") and ".." not in name]
                    return cls(path.name.split("-")[1], {name: file.read(name) for name in names})
            except BadZipFile as error:
                raise DranError(f"{path} is damaged ({error}); restore it with `git checkout -- {VENDOR}`") from error
        return None

    @property
    def path(self) -> Path:
        return VENDOR / f"dranmodel-{self.version}-py3-none-any.whl"

    def code(self) -> dict[str, bytes]:
        return {name: own for name, own in self.members.items() if not name.startswith(_FILES)}

    def workspace_files(self) -> dict[str, bytes]:
        files = {name.removeprefix(_FILES): own for name, own in self.members.items() if name.startswith(_FILES)}
        files[".gitignore"] += b"\n# A link to the installed library\n/dranmodel\n"
        pin = f"--constraint constraints.txt\n./{self.path.as_posix()}[pipeline,export,ui]\n"
        return files | {"requirements.txt": pin.encode(), ".dvc/config": _DVC_CONFIG}

    def unpack(self, workspace: Path) -> None:
        """In place of a link."""
        with replacing(workspace / LIBRARY.name) as draft:
            for name, content in self.members.items():
                (path := draft.parent / name).parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)

    def save(self, workspace: Path) -> None:
        """Of the installed one. The same code gives the same bytes."""
        about, folder = metadata.distribution("dranmodel"), f"dranmodel-{self.version}.dist-info"
        members = dict(sorted(self.members.items()))
        members |= {f"{folder}/{name}": (about.read_text(name) or "").encode() for name in _ABOUT}
        members[f"{folder}/RECORD"] = "".join(
            [*map(_record, members, members.values()), f"{folder}/RECORD,,\n"]
        ).encode()
        with replacing(workspace / self.path) as draft, ZipFile(draft, "w") as file:
            for name, content in members.items():
                file.writestr(ZipInfo(name), content, ZIP_DEFLATED)
