"""Frame a face as a model's training photos were."""

import cv2
import numpy as np

from dranmodel.photos.align import Frame, turned
from dranmodel.photos.face import Face, among
from dranmodel.regions.schemes import FACE

_CONTEXT = 1.3  # A close-up's side over the face's, neck included
_USUAL_TILT = 0.17  # The sine of 10 degrees
# As a frame shrinks from CelebA-HQ's, its center moves from the eyes down to the nose, as in MT and UTKFace.
_DROP_PER_SHRINK, _MAX_DROP = 0.32, 0.11  # In sides of the aligned frame
_MAX_PADDING = 0.3


def zoom_frame(aligned: Frame, side: float) -> Frame:
    """A frame of `side` pixels on the same face as the CelebA-HQ frame `aligned`."""
    scale = side / aligned.side
    drop = np.clip(_DROP_PER_SHRINK * (1 - scale), 0, _MAX_DROP)
    return Frame(aligned.centre + drop * turned(aligned.across), scale * aligned.across)


def _fit_square(center: np.ndarray, image_shape: tuple[int, ...]) -> Frame:
    """The largest upright square inside the image, as near to `center` as possible."""
    height, width = image_shape[:2]
    side = min(height, width)
    x, y = np.clip(center, side / 2, (width - side / 2, height - side / 2))
    return Frame.upright(x, y, side)


def crop_square(aligned: Frame, image_shape: tuple[int, ...]) -> Frame:
    """The image's own framing, cropped to a square around the face in `aligned`."""
    return _fit_square(zoom_frame(aligned, min(image_shape[:2])).centre, image_shape)


def is_tight_crop(frame: Frame, image_shape: tuple[int, ...]) -> bool:
    """Whether the image shows too little around the face to fill `frame`, as opposed to a face near its border."""
    return frame.side > min(image_shape[:2]) and frame.measure_padding(image_shape) > _MAX_PADDING


def close_up_frame(face: Face) -> Frame:
    """Around all of the face's skin. It is turned only for a head that leans more than training photos' do."""
    aligned, limits = face.aligned(), np.array(face.photo.shape[1::-1])
    leaning = aligned is not None and abs(aligned.across[1]) > _USUAL_TILT * aligned.side
    right = aligned.across / aligned.side if aligned and leaning else np.array([1.0, 0])
    outlines = cv2.findContours(face.area(), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    axes = np.stack([right, turned(right)])
    points = (cv2.transform(np.concatenate(outlines).astype(float), face.to_photo())[:, 0] + 0.5) @ axes.T
    centre, side = (points.min(0) + points.max(0)) / 2 @ axes, _CONTEXT * (np.ptp(points, axis=0).max() + 1)
    if not leaning:
        side = min(side, limits.max())
        margins = np.minimum(side, limits) / 2
        centre = np.clip(centre, margins, limits - margins)
    return Frame(centre, right * side)


def portrait_frame(face: Face, aligned: bool, skin_share: float) -> Frame | None:
    """As in CelebA-HQ, or else so that the skin covers that share of it. None without eyes or lips."""
    height, width = face.photo.shape[:2]
    if (frame := face.aligned()) is None:
        return None
    side = min(height, width)
    # A photo that is framed about right is only cut square.
    if not aligned:
        wanted = np.sqrt(face.pixels(among(face.mask, FACE.ids("skin"))) / skin_share) or side
        return crop_square(frame, face.photo.shape) if wanted > 0.8 * side else zoom_frame(frame, wanted)
    square = _fit_square(frame.centre, face.photo.shape)
    near = np.abs(frame.centre - square.centre).max() < 0.12 * side
    near = near and np.abs(frame.across - square.across).max() < 0.3 * side
    return square if height == width and near else frame
