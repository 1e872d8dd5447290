"""From two photos to a result, with exported models.

It needs only onnxruntime and opencv-contrib-python-headless: in OpenCV 5, only that build has the Haar detector.

python onnx_makeup.py makeup.onnx parser.onnx SOURCE REFERENCE OUT.png
"""

import json
import os
import sys
from pathlib import Path

import cv2
import numpy as np
from cv2.data import haarcascades

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
from onnxruntime import InferenceSession

DETECTOR = cv2.CascadeClassifier(haarcascades + "haarcascade_frontalface_alt2.xml")


def face(path: str, makeup: InferenceSession, parser: InferenceSession) -> tuple[np.ndarray, ...]:
    """The photo, its window around the largest face, and that face's picture and mask at the model's size."""
    if (photo := cv2.imread(path, cv2.IMREAD_COLOR_RGB)) is None:
        sys.exit(f"cannot read {path}")
    window = photo  # Taken for a close-up, if no face is detected
    if len(boxes := DETECTOR.detectMultiScale(photo, 1.15, minSize=(min(photo.shape[:2]) // 10,) * 2)):
        left, top, side, _ = max(boxes, key=lambda box: box[2])
        margin = side * 3 // 10
        window = photo[max(0, top - margin) : top + side + margin, max(0, left - margin) : left + side + margin]
    size, parser_size = (model.get_inputs()[0].shape[1:3] for model in (makeup, parser))
    chances = parser.run(None, {"photo": cv2.resize(window, parser_size, interpolation=cv2.INTER_AREA)[None]})[0][0]
    mask = cv2.resize(chances, size).argmax(2).astype(np.uint8)
    return photo, window, cv2.resize(window, size, interpolation=cv2.INTER_AREA)[None], mask[None]


def transfer(makeup: InferenceSession, parser: InferenceSession, source_file: str, reference_file: str) -> bytes:
    photo, window, source, source_mask = face(source_file, makeup, parser)
    *_, reference, reference_mask = face(reference_file, makeup, parser)
    inputs = {"source": source, "source_mask": source_mask, "reference": reference, "reference_mask": reference_mask}
    regions = json.loads(makeup.get_modelmeta().custom_metadata_map["regions"])
    result = makeup.run(None, inputs | {"strength": np.ones((1, len(regions)), np.float32)})[0][0]
    # Only the change is enlarged, so the photo keeps its detail.
    window[:] = cv2.add(window, cv2.resize(255 * result - source[0], window.shape[1::-1]), dtype=cv2.CV_8U)
    return cv2.imencode(".png", cv2.cvtColor(photo, cv2.COLOR_RGB2BGR))[1].tobytes()


if __name__ == "__main__":
    makeup, parser = map(InferenceSession, sys.argv[1:3])
    picture = transfer(makeup, parser, *sys.argv[3:5])
    with Path(sys.argv[5]).open("xb") as file:
        file.write(picture)
    print("Terms of its data:", makeup.get_modelmeta().custom_metadata_map["terms"])
