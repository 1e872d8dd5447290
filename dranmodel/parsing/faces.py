"""Find the faces in a photo, align them, and parse them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from dranmodel.errors import DranError
from dranmodel.photos.align import Frame
from dranmodel.photos.detect import face_candidates
from dranmodel.photos.face import Face, separated
from dranmodel.photos.framing import is_tight_crop
from dranmodel.regions.anatomy import LIPS, Anatomy, misfit
from dranmodel.regions.convert import standardise
from dranmodel.regions.schemes import FACE, Scheme

_LARGEST_MASK = 768  # Scores are not enlarged beyond this; the mask is.
_MOST_FACES, _MOST_TRIES = 64, 4  # Detections to look at, when all faces are wanted, and when one is
_MAX_CHECK_SIZE = 256  # Of the masks that only locate and verify a face
# A tight crop is parsed in a frame this many times its shorter side, which is close to the parser's training scale.
_TIGHT_FRAME_SCALE = 1.35


class Scorer(Protocol):
    """A parsing network."""

    size: int
    scheme: Scheme
    demo: bool

    def scores(self, photo: np.ndarray) -> np.ndarray:
        """Float [h, w, ids], from a photo of `size` by `size`."""


@dataclass(frozen=True)
class ParsedFace:
    photo: np.ndarray  # The whole photo
    frame: Frame
    scores: np.ndarray
    scheme: Scheme

    def mask(self, size: int, frame: Frame | None = None) -> np.ndarray:
        """Of `frame`, by default the parsed one. Enlarging the scores instead of the ids gives smooth edges."""
        frame = frame or self.frame
        scores_to_image, mask_to_image = self.frame.matrix(len(self.scores)), frame.matrix(size)
        mask_to_scores = cv2.invertAffineTransform(scores_to_image) @ np.vstack([mask_to_image, (0, 0, 1)])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        ids = np.array(sorted(self.scheme.get_region_names()), np.uint8)
        mask, best = np.zeros((size, size), np.uint8), np.full((size, size), -np.inf, np.float32)
        for number in np.unique(ids[self.scores[..., ids].argmax(2)]):
            plane = np.ascontiguousarray(self.scores[..., number])
            scores = cv2.warpAffine(plane, mask_to_scores, (size, size), flags=flags, borderMode=cv2.BORDER_REPLICATE)
            np.putmask(mask, scores > best, number)
            np.maximum(best, scores, out=best)
        return standardise(mask, self.scheme) * frame.cut_mask(np.ones(self.photo.shape[:2], np.uint8), size)

    def face(self) -> Face:
        return Face(self.photo, self.frame, self.mask(min(round(self.frame.side), _LARGEST_MASK)), whole=False)


def _is_whole_face(mask: np.ndarray, aligned: Frame, max_offset: float = 0.08, max_scale: float = 1.25) -> bool:
    """Whether `mask` shows a plausible face whose `aligned` frame is near the mask's own, relative to its size."""
    face, size = Anatomy(mask, FACE), mask.shape[0]
    return (
        face.area("skin") > 0.08 * size**2
        and min(face.area("nose"), face.area(*LIPS)) > 0.001 * size**2
        and misfit(mask, FACE) is None
        and bool(np.linalg.norm(aligned.centre - size / 2) < max_offset * size)
        and 0.8 < aligned.side / size < max_scale
    )


def _parse_frame(photo: np.ndarray, scorer: Scorer, frame: Frame) -> tuple[ParsedFace, np.ndarray, Frame | None]:
    """The scores, a small mask, and the aligned frame in that mask's coordinates."""
    face = ParsedFace(photo, frame, scorer.scores(frame.cut(photo, scorer.size)), scorer.scheme)
    mask = face.mask(min(scorer.size, _MAX_CHECK_SIZE))
    return face, mask, Frame.around_face(mask)


def _parse_tight_crop(photo: np.ndarray, scorer: Scorer) -> tuple[ParsedFace, Frame] | None:
    """One pass of the parser, without the detector. None unless the image is a tight crop of a face."""
    height, width = photo.shape[:2]
    side = _TIGHT_FRAME_SCALE * min(height, width)
    if max(height, width) > side:
        return None
    face, mask, aligned = _parse_frame(photo, scorer, Frame.upright(width / 2, height / 2, side))
    if aligned is None or not _is_whole_face(mask, aligned, max_offset=0.25, max_scale=1.7):
        return None
    aligned = face.frame.holding(aligned, len(mask))
    return (face, aligned) if is_tight_crop(aligned, photo.shape) else None


def _parsed(photo: np.ndarray, scorer: Scorer, most: int) -> Iterator[ParsedFace]:
    """At least one. A first parse gives a face's landmarks, and a second, of the aligned face, its mask."""
    size, found = min(scorer.size, _MAX_CHECK_SIZE), list[Frame]()

    def is_new(frame: Frame) -> bool:
        # Checked both ways, because a wide frame over two known faces can parse as a third one.
        return not any(own.surrounds(frame.centre) or frame.surrounds(own.centre) for own in found)

    for frame in filter(is_new, face_candidates(photo, most)):
        aligned = _parse_frame(photo, scorer, frame)[2]
        for _ in range(2):  # A poor first frame needs one more round.
            if aligned is None or aligned.side < size / 8 or not is_new(frame := frame.holding(aligned, size)):
                break
            face, mask, aligned = _parse_frame(photo, scorer, frame)
            if aligned is not None and _is_whole_face(mask, aligned):
                found.append(frame)
                yield face
                break
    if not found:
        remedy = "the parser was trained on drawn faces; train it on real ones" if scorer.demo else "give it a mask"
        raise DranError(f"no face was found; if there is one, {remedy}")


def parse_face(photo: np.ndarray, scorer: Scorer) -> tuple[ParsedFace, Frame]:
    """The largest face and its aligned frame, without a search for more."""
    if tight_crop := _parse_tight_crop(photo, scorer):
        return tight_crop
    face = next(_parsed(photo, scorer, _MOST_TRIES))
    return face, face.frame


def find_faces(photo: np.ndarray, scorer: Scorer) -> list[Face]:
    """From left to right."""
    faces = (parsed.face() for parsed in _parsed(photo, scorer, _MOST_FACES))
    return separated(sorted(faces, key=lambda face: tuple(face.frame.centre)))
