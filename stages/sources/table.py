"""Read named columns of a CSV file as spreadsheets save it."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from dranmodel.errors import DranError
from stages.sources.identifiers import normalize_whitespace
from stages.sources.listing import folded
from stages.sources.text import read_text

_SEPARATORS = ",;\t|"
_MAX_TITLE_ROWS = 20
# What R, pandas, databases and spreadsheets write for no value. `none` is a valid class; `Na` and `Nan` are names.
_MISSING_VALUE = re.compile(r"NA|na|NaN|NAN|nan|(?i:#?n[/.]a\.?|#na|<na>|null|\\n|#[a-z/0]+[!?])|[-\u2013\u2014?.#]+")
_ROUNDED_NUMBER = re.compile(r"\d([.,]\d+)?E\+[1-9]\d", re.IGNORECASE)  # How a spreadsheet shortens a long id

type NumberedRow = tuple[int, list[str]]


def _parse_rows(text: str, separator: str) -> Iterator[NumberedRow]:
    """Each row, with the number of the line on which it starts."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    line_number = 1
    for row in reader:
        yield line_number, row
        line_number = reader.line_num + 1


def _find_header(path: Path, names: Sequence[str]) -> tuple[str, list[str], list[NumberedRow]]:
    """The separator, the first row that has all of `names`, and the non-empty rows below it."""
    text = read_text(path)
    try:
        for separator in _SEPARATORS:
            rows = _parse_rows(text, separator)
            for _, (_, row) in zip(range(_MAX_TITLE_ROWS), rows, strict=False):
                header = [folded(normalize_whitespace(cell)) for cell in row]
                if set(names) <= set(header):
                    return separator, header, [(number, cells) for number, cells in rows if "".join(cells).strip()]
    except csv.Error as error:
        raise DranError(f"{path} is not a CSV file ({error}); save it as CSV") from error
    raise DranError(f"{path} has no header row with the columns {', '.join(names)}; check their names in `table`")


def _parse_cell(cell: str, separator: str, location: str) -> str:
    if separator in cell and len(cell.splitlines()) > 1:
        raise DranError(f"{location} has a cell that runs into the following lines; close its quotation mark")
    value = normalize_whitespace(cell)
    if _ROUNDED_NUMBER.fullmatch(value):
        raise DranError(f"{location} has {value!r}, a number that lost its digits; format the column as text")
    return "" if _MISSING_VALUE.fullmatch(value) else value


def read_columns(path: Path, columns: Sequence[str]) -> Iterator[NumberedRow]:
    """Each row's line number and its cells in `columns`, with whitespace normalized and missing values empty."""
    names = [folded(normalize_whitespace(column)) for column in columns]
    separator, header, rows = _find_header(path, names)
    if repeated := [name for name in names if header.count(name) > 1]:
        raise DranError(f"{path} has two columns named {repeated[0]!r}; rename one")
    indices = [header.index(name) for name in names]
    # Some exports end every row but the header with a separator.
    max_cell_count = max(len(header), min((len(row) for _, row in rows), default=0))
    for line_number, row in rows:
        location = f"line {line_number} of {path}"
        if len(row) > max_cell_count or "".join(row[len(header) :]).strip():
            raise DranError(
                f"{location} has more cells than the header ({len(row)} against {len(header)}); "
                f"put quotation marks around a value that contains {separator!r}, or add the column to the header"
            )
        cells = [_parse_cell(row[index], separator, location) if index < len(row) else "" for index in indices]
        if any(cells):
            yield line_number, cells
