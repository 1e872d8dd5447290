"""Score how well a mask's ids fit a label scheme."""

from itertools import pairwise

import numpy as np

from dranmodel.errors import DranError
from dranmodel.regions.anatomy import BROWS, EYES, Anatomy, misfit
from dranmodel.regions.convert import renumber
from dranmodel.regions.schemes import FACE, SCHEMES, STREET, Scheme

MIN_FIT_SCORE = 0.7
_CLEAR_FIT_SCORE = 0.9


def _is_above(anatomy: Anatomy, upper_regions: tuple[str, ...], lower_regions: tuple[str, ...]) -> bool:
    upper, lower = anatomy.centre(*upper_regions), anatomy.centre(*lower_regions)
    return upper is not None and lower is not None and bool(upper[1] < lower[1])


def _check_face_relations(face: Anatomy) -> list[bool]:
    top_to_bottom = (BROWS, EYES, ("nose",), ("upper_lip",), ("lower_lip",), ("neck",))
    return [
        *(_is_above(face, upper, lower) for upper, lower in pairwise(top_to_bottom)),
        *(face.area("skin") > 4 * face.area(*regions) > 0 for regions in top_to_bottom[:-1]),
        face.area("nose") > face.area(*EYES),
        face.area("hair") > face.area("nose"),
    ]


def _check_street_relations(mask: np.ndarray) -> list[bool]:
    street = Anatomy(mask, STREET)
    if (mask[: len(mask) // 4] == STREET.regions["road"]).any():
        return [False]
    return [_is_above(street, regions, ("road",)) for regions in (("building", "vegetation", "sky"), ("car", "pole"))]


def score_fit(ids: np.ndarray, scheme: Scheme) -> float | None:
    """The fraction of typical spatial relations that hold, or None for stray ids or an anatomical misfit.

    A custom scheme has no known relations, and scores 0.
    """
    standard = scheme.standard()
    try:
        mask = renumber(ids, scheme, standard)
    except DranError:
        return None
    if misfit(mask, standard):
        return None
    if standard == FACE:
        return float(np.mean(_check_face_relations(Anatomy(mask, FACE))))
    return float(np.mean(_check_street_relations(mask))) if standard == STREET else 0.0


def find_fitting_schemes(ids: np.ndarray) -> tuple[str, ...]:
    """The names of the built-in schemes that `ids` fit, best first."""
    scores = {name: score_fit(ids, scheme) or 0.0 for name, scheme in SCHEMES.items()}
    return tuple(sorted((name for name in scores if scores[name] >= MIN_FIT_SCORE), key=lambda name: -scores[name]))


def find_better_face_scheme(ids: np.ndarray, scheme: Scheme) -> str | None:
    """The name of a face scheme that `ids` fit clearly, if they fit the built-in face `scheme` poorly."""
    face_schemes = [candidate for candidate in SCHEMES.values() if candidate.standard() == FACE]
    if scheme not in face_schemes or (score_fit(ids, scheme) or 0) >= MIN_FIT_SCORE:
        return None
    return next((other.name for other in face_schemes if (score_fit(ids, other) or 0) >= _CLEAR_FIT_SCORE), None)
