"""The files beside this one, with their `${NAME}`s filled in."""

import os
import re
from importlib import metadata
from pathlib import Path
from typing import Any

import yaml  # YAML 1.1, as Ray and kubectl read it

from dranmodel.errors import DranError
from dranmodel.files import replacing
from stages import paths

FOLDER = Path(__file__).parent
_BLANK = re.compile(r"\$\{(\w+)\}")
_PLAIN = re.compile(r"(?!https?://.*@)[\w.:/@+=,~-]+")  # Some values end up in shell commands, and all in files.


def render(name: str) -> Any:
    """From the environment, and Ray's version from the installed one, which pyproject.toml pins."""
    values, unusable = os.environ | {"RAY_VERSION": metadata.version("ray")}, set()

    def value(blank: re.Match[str]) -> str:
        if not _PLAIN.fullmatch(found := values.get(blank[1], "")):
            unusable.add(blank[1])
        return found

    def filled(part: Any) -> Any:
        if isinstance(part, dict):
            return {key: filled(inner) for key, inner in part.items()}
        if isinstance(part, list):
            return list(map(filled, part))
        return _BLANK.sub(value, part) if isinstance(part, str) else part

    document = filled(yaml.safe_load((FOLDER / name).read_bytes()))
    if unusable:
        raise DranError(
            f"infra/{name} needs {', '.join(sorted(unusable))}; set each in the environment, without spaces, "
            "quotes or passwords, or write its value into the file"
        )
    return document


def write(name: str, documents: list[Any]) -> Path:
    with replacing(path := paths.INFRA / f"{name}.yaml") as draft:
        draft.write_text(yaml.safe_dump_all(documents, sort_keys=False), encoding="utf-8")
    return path
