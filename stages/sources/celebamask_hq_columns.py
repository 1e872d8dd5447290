"""Read CelebAMask-HQ's attribute and mapping files, also after a spreadsheet has saved them."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from dranmodel.errors import DranError
from stages.sources.text import read_text

_FIELD = re.compile(r'[^\s,;|"]+')
_INTEGER = re.compile(r"(?P<digits>[-+]?\d+)(\.0+)?")
_ID_COLUMN = re.compile(r"(file|image|img|photo)_?(name|id)?|name|id|idx|index")


def parse_image_id(name: str) -> int | None:
    stem = name.partition(".")[0]
    return int(stem) if stem.isdecimal() else None


def _find_header(path: Path, lines: Sequence[list[str]], column: str) -> list[str]:
    """The names in the last line that has `column`, since a title above the header may have it too."""
    header = next((fields for fields in reversed(lines) if column.lower() in fields), None)
    if header is None:
        raise DranError(f"{path} has no column {column!r}; check its name against the file's header")
    if header.count(column.lower()) > 1:
        raise DranError(f"{path} has two columns named {column!r}; rename one")
    # The official attribute file has no name for its first column.
    return header if any(map(_ID_COLUMN.fullmatch, header)) else ["file", *header]


def read_integer_column(path: Path, column: str, allowed: Collection[int] | None = None) -> dict[int, int]:
    """A column's values by image id."""
    lines = [_FIELD.findall(line.lower()) for line in read_text(path).splitlines()]
    header = _find_header(path, lines, column)
    id_index = next(index for index, name in enumerate(header) if _ID_COLUMN.fullmatch(name))
    values: dict[int, int] = {}
    for line_number, fields in enumerate(lines, start=1):
        if len(fields) <= max(1, id_index) or (image_id := parse_image_id(fields[id_index])) is None:
            continue
        location = f"line {line_number} of {path}"
        if len(fields) != len(header) or not (match := _INTEGER.fullmatch(fields[header.index(column.lower())])):
            raise DranError(
                f"{location} does not fit its header; it needs the image's name in a column `file` and an integer "
                "in each other column, as in the official file"
            )
        value = int(match["digits"])
        if allowed is not None and value not in allowed:
            raise DranError(f"{location} has {value} for {column!r}; choose a column that holds only {sorted(allowed)}")
        if values.setdefault(image_id, value) != value:
            raise DranError(f"{location} contradicts an earlier row for image {image_id}; keep one")
    return values
