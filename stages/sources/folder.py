"""A user's own photos. A table overrides a file-name pattern, which overrides the subfolder."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from dranmodel.errors import DranError
from dranmodel.makeup.config import DOMAINS
from stages.params.schema import Dataset, Table
from stages.sources.bins import get_bin_name, parse_number
from stages.sources.identifiers import get_identifier_key, normalize_whitespace, unify_spellings
from stages.sources.listing import endings, folded, get_image_roles, name_parts, source_of
from stages.sources.masks import loose_photos
from stages.sources.record import Record
from stages.sources.roles import get_makeup_domain
from stages.sources.table import read_columns

_NO_DOMAIN = "photo"
_MOST_WILDCARDS = 5  # Matching time grows with the name's length to this power.
_WILDCARDS = {"{domain}": "(?P<domain>[^/]+?)", "{subject}": "(?P<subject>[^/]+?)", "*": "[^/]*?"}


def _compiled(pattern: str) -> re.Pattern[str]:
    pieces = re.split(r"(\{[^}]*\}|\*)", "/".join(name_parts(pattern)))
    fields = [piece for piece in pieces[1::2] if piece != "*"]
    if len(set(fields) & _WILDCARDS.keys()) != len(fields) or not fields or len(pieces) // 2 > _MOST_WILDCARDS:
        raise DranError(f"pattern {pattern!r} needs {{domain}} or {{subject}}, each at most once, and few other `*`")
    return re.compile("(?:^|/)" + "".join(_WILDCARDS.get(piece) or re.escape(piece) for piece in pieces) + "$")


def _identifier(text: str) -> str:
    """Spreadsheets drop a number's leading zeros."""
    return get_identifier_key(text) if parse_number(text) is not None else normalize_whitespace(text)


def _key(parts: Iterable[str]) -> tuple[str, ...]:
    return tuple(map(_identifier, parts))


class _Facts:
    """A table's rows, by photo or, if it has no column of photos, by subject."""

    def __init__(self, table: Table, root: Path) -> None:
        self.path, self.by_photo = root / table.file, table.photo is not None
        if not self.path.is_file():
            raise DranError(f"there is no table {self.path}; `table.file` is a path within the dataset's folder")
        columns = {field: name for field in ("photo", "subject", "domain") if (name := getattr(table, field))}
        self.rows: dict[tuple[str, ...], dict[str, str]] = {}
        for line, (name, *cells) in read_columns(self.path, list(columns.values())):
            facts = dict(zip(list(columns)[1:], map(folded, cells), strict=True))
            if name and _key(self.rows.setdefault(self._get_key(name), facts).values()) != _key(facts.values()):
                raise DranError(f"line {line} of {self.path} contradicts an earlier row for {name!r}; keep one")

    def _get_key(self, name: str) -> tuple[str, ...]:
        return _key(name_parts(name)) if self.by_photo else (get_identifier_key(name),)

    def about(self, record: Record) -> dict[str, str]:
        keys = map(_key, endings(record.source)) if self.by_photo else [self._get_key(record.subject or "")]
        facts = next((self.rows[key] for key in keys if key in self.rows), None)
        if facts is None:
            record.fault = record.fault or f"has no row in {self.path}"
        elif empty := [field for field, value in facts.items() if not value]:
            record.fault = f"has no {empty[0]} in {self.path}"
        return facts or {}


def read(dataset: Dataset) -> Iterator[Record]:
    records = list(_list_records(dataset))
    _unify_domains(records)
    return _bin_domains(records, dataset.bins) if dataset.bins else iter(records)


def _list_records(dataset: Dataset) -> Iterator[Record]:
    pattern = _compiled(dataset.pattern) if dataset.pattern else None
    table = _Facts(dataset.table, dataset.path) if dataset.table else None
    if table and not table.by_photo and not (pattern and "subject" in pattern.groupindex):
        raise DranError("a table without a `photo` column needs a `pattern` that gives each photo's {subject}")
    photos = loose_photos(dataset.path)
    for photo, roles in zip(photos, get_image_roles(photos, dataset.path), strict=True):
        domain = roles.domain_names[0] if roles.domain_names else _NO_DOMAIN
        record = Record(source_of(photo, dataset.path), photo, domain, split=roles.split)
        if pattern is not None:
            match = pattern.search("/".join(name_parts(record.source)))
            record.fault = None if match else f"does not match the pattern {dataset.pattern!r}"
            _update(record, match.groupdict() if match else {})
        if table is not None:
            _update(record, table.about(record))
        yield record


def _update(record: Record, facts: dict[str, str]) -> None:
    record.domain, record.subject = facts.get("domain", record.domain), facts.get("subject", record.subject)


def _unify_domains(records: Sequence[Record]) -> None:
    """Give each domain one spelling. The two of a makeup dataset get the names that a makeup run requires."""
    domains = unify_spellings(record.domain for record in records)
    makeup_domains = {name: domain for name in domains if (domain := get_makeup_domain(domains[name]))}
    if set(makeup_domains.values()) == set(DOMAINS):
        domains |= makeup_domains
    for record in records:
        record.domain = domains[record.domain]


def _bin_domains(records: Sequence[Record], lower_bounds: Sequence[int]) -> Iterator[Record]:
    """Replace each domain, a number, with its bin. Records below the first bin are left out."""
    for record in records:
        number = parse_number(record.domain)
        if number is None:
            record.fault = record.fault or f"has the domain {record.domain!r}, but `bins` needs a number such as 23.5"
            yield record
        elif name := get_bin_name(number, lower_bounds):
            record.domain = name
            yield record
