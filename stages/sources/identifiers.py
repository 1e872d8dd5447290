"""Compare subjects and domains regardless of how they were typed, or of how a spreadsheet saved them."""

import re
import unicodedata
from collections.abc import Iterable

from stages.sources.listing import folded

_ZERO_WIDTH = re.compile("[\x00\u200b\u2060\ufeff]")
_LEADING_ZEROS = re.compile(r"(?<![\d.,])0+(?=\d)")
_INTEGER_AS_FLOAT = re.compile(r"^(\d+)[.,]00?$")


def normalize_whitespace(text: str) -> str:
    return " ".join(_ZERO_WIDTH.sub("", text).split())


def get_identifier_key(text: str) -> str:
    """Equal for spellings that differ in case, whitespace or number format: `F01` and `f1`, or `031` and `31.0`."""
    text = normalize_whitespace(folded(unicodedata.normalize("NFKC", text)))
    return _LEADING_ZEROS.sub("", _INTEGER_AS_FLOAT.sub(r"\1", text))


def unify_spellings(identifiers: Iterable[str]) -> dict[str, str]:
    """Map each identifier to one spelling of it: the longest that occurs, which has kept its leading zeros.

    An identifier with a single spelling keeps it, since the hash of a subject decides its split.
    """
    spellings = {text: _INTEGER_AS_FLOAT.sub(r"\1", normalize_whitespace(text)) for text in set(identifiers)}
    groups: dict[str, list[str]] = {}
    for text in spellings:
        groups.setdefault(get_identifier_key(text), []).append(text)
    unified: dict[str, str] = {}
    for group in groups.values():
        longest = max(group, key=lambda text: (len(spellings[text]), text == spellings[text], text))
        unified |= dict.fromkeys(group, normalize_whitespace(longest))
    return unified
