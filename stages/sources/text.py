"""Text files as editors and spreadsheets save them."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import charset_normalizer

from dranmodel.errors import DranError
from stages.sources.listing import endings, name_parts

_MOST_BYTES = 256 * 2**20


def read_text(path: Path) -> str:
    if path.stat().st_size > _MOST_BYTES:
        raise DranError(f"{path} is larger than {_MOST_BYTES // 2**20} MiB; name the list or table itself")
    text = charset_normalizer.from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if text is None:
        raise DranError(f"{path} is not text in a known encoding; save it as UTF-8 text or CSV")
    return str(text)


def listed_photos(path: Path, sources: Sequence[str], strict: bool = True) -> set[str]:
    """A line names every photo whose path ends with it. If `strict`, one that names none is refused."""
    stripped = (line.strip(' \t\xa0",;') for line in read_text(path).splitlines())
    names = {number: name for number, name in enumerate(stripped, start=1) if name and not name.startswith("# ")}
    known = defaultdict(list)
    for source in sources if names else ():
        for ending in endings(source):
            known[ending].append(source)
    unknown = [f"line {number}: {name!r}" for number, name in names.items() if name_parts(name) not in known]
    if unknown and strict:
        raise DranError(
            f"{path} has {len(unknown)} line(s) naming no photo of the dataset ({'; '.join(unknown[:10])}); "
            "keep one photo name on each line, and nothing else"
        )
    return {source for name in names.values() for source in known[name_parts(name)]}
