"""Bin a number, such as an age, into a named domain."""

import re
from bisect import bisect_right
from collections.abc import Sequence

# A comma before three digits may separate thousands, so `1,234` does not match.
_NUMBER = re.compile(r"[-+]?\d+(\.\d+|,\d{1,2})?([eE][-+]\d\d)?")


def parse_number(text: str) -> float | None:
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def get_bin_name(value: float, lower_bounds: Sequence[int]) -> str | None:
    """`11-20` or `21+` for the lower bounds 11 and 21. None if `value` is below the first."""
    index = bisect_right(lower_bounds, value) - 1
    if index < 0:
        return None
    if index == len(lower_bounds) - 1:
        return f"{lower_bounds[index]}+"
    first, last = lower_bounds[index], lower_bounds[index + 1] - 1
    return str(first) if first == last else f"{first}-{last}"
