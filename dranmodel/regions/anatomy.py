"""Where a mask's regions lie, and whether they could be what their numbers say."""

import numpy as np

from dranmodel.regions.schemes import FACE, STREET, Scheme

_LONGEST_SIDE = 160  # Masks are measured at no more than this.
EYES, BROWS, LIPS = ("left_eye", "right_eye"), ("left_brow", "right_brow"), ("upper_lip", "lower_lip")


class Anatomy:
    def __init__(self, mask: np.ndarray, scheme: Scheme, longest_side: int = _LONGEST_SIDE) -> None:
        step = -(-max(mask.shape) // longest_side)
        self._step, self._scheme, small = step, scheme, mask[::step, ::step]
        labels, (rows, columns) = small.ravel(), np.indices(small.shape, np.float32).reshape(2, -1)
        self._sums = np.stack([np.bincount(labels, weights, 256) for weights in (None, columns, rows)])

    def area(self, *names: str) -> float:
        return float(self._sums[0, self._scheme.ids(*names)].sum()) * self._step**2

    def centre(self, *names: str) -> np.ndarray | None:
        """The x and y of the named regions together, if the mask has any of them."""
        count, *sums = self._sums[:, self._scheme.ids(*names)].sum(1)
        return np.array(sums) / count * self._step if count else None


def _face_misfit(face: Anatomy) -> str | None:
    """Only what no pose explains. Each rule catches another mix-up of the four face numberings."""
    for name, parts in (("eyes", EYES), ("brows", BROWS), ("lips", LIPS), ("nose", ["nose"]), ("mouth", ["mouth"])):
        if 2 * face.area(*parts) > face.area("skin") > 0:
            return f"the {name} would be over half as large as the skin"
    # Official masks sometimes label an ear as an eye or a brow, and must still pass.
    smaller, larger = sorted(EYES, key=face.area)
    eyes = face.centre(smaller) if 0 < 8 * face.area(smaller) < face.area(larger) else face.centre(*EYES)
    lips = face.centre(*LIPS)
    if eyes is None or lips is None or not (length := np.linalg.norm(lips - eyes)):
        return None
    down = (lips - eyes) / length
    if down[1] < -0.5:
        return "the lips would lie above the eyes"
    # How far each lies on the way from the eyes (0) to the lips (1)
    nose, brows = (
        None if at is None else (at - eyes) @ down / length for at in (face.centre("nose"), face.centre(*BROWS))
    )
    if nose is not None and 0 < nose < 0.85:
        return None
    if nose is not None and nose < -0.05:
        return "the nose would lie above the eyes"
    return "the brows would lie below the eyes" if brows is not None and brows > 0.25 else None


def _street_misfit(street: Anatomy) -> str | None:
    sky, road = street.centre("sky"), street.centre("road")
    if sky is not None and road is not None and sky[1] > road[1]:
        return "the sky would lie below the road"
    # Train ids read as label ids turn the road into unlabelled pixels, and leave no id above 18.
    low_ids = [name for name, number in STREET.regions.items() if number <= STREET.regions["pole_group"]]
    whole = street.area(*STREET.regions)
    if street.area(*low_ids) == whole > street.area("unlabelled") > street.area("road") + 0.1 * whole:
        return "the road would be unlabelled"
    return None


def misfit(mask: np.ndarray, scheme: Scheme) -> str | None:
    """What is plainly wrong with a mask in a standard scheme, if anything."""
    if scheme == FACE:
        return _face_misfit(Anatomy(mask, scheme))
    return _street_misfit(Anatomy(mask, scheme)) if scheme == STREET else None
