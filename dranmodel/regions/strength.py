"""How strongly each region is edited."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping

from dranmodel.errors import DranError, check_share

Strength = float | Mapping[str, float]  # For all regions, or for those named; the others have 1.


def strengths_of[Part: Hashable](
    strength: Strength, regions: Collection[str], parts_of: Callable[[str], Iterable[Part]]
) -> dict[Part, float]:
    """For each part of the regions to change."""
    strengths = {part: 1.0 for name in regions for part in parts_of(name)}
    for name, own in (strength if isinstance(strength, Mapping) else dict.fromkeys(regions, strength)).items():
        check_share("strength", own)
        if not set(parts_of(name)) <= strengths.keys():
            raise DranError(f"{name} has a strength, but the regions to change are {', '.join(regions)}")
        strengths |= dict.fromkeys(parts_of(name), float(own))
    return strengths
