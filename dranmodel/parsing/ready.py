"""Apply a parser from an ONNX file: our own export, or one that takes [1, 3, H, W] and gives scores [1, ids, h, w]."""

from pathlib import Path

import numpy as np

from dranmodel.errors import DranError
from dranmodel.parsing.config import OnnxInput
from dranmodel.regions.schemes import Scheme
from dranmodel.store.exported import exported_card, open_session


class OnnxScorer:
    def __init__(self, path: Path, scheme: Scheme | None, wants: OnnxInput, threads: int = 0) -> None:
        refusal = f"{path} is not an ONNX parser of square pictures [1, 3, H, W]"
        self._session, self._wants = open_session(path, refusal, threads), wants
        self._card = card = exported_card(self._session, path)
        if card is not None:
            if card.task != "parsing":
                raise DranError(f"{path} holds a {card.task!r} model, and a 'parsing' one is needed")
            if scheme not in (None, card.scheme):
                raise DranError(f"{path} gives {card.scheme.name!r} masks, not {scheme.name!r}; leave its scheme out")
            self.size, self.scheme, self.demo = card.height, card.scheme, card.demo
            return
        if scheme is None:
            raise DranError(f"{path} does not say how it numbers its regions; declare its label scheme")
        self.scheme, self.demo = scheme, False
        try:
            (only,) = self._session.get_inputs()
            self.size = only.shape[2] if isinstance(only.shape[2], int) else wants.size
            ids = self.scores(np.zeros((self.size, self.size, 3), np.uint8)).shape[2]
        except Exception as error:  # onnxruntime's errors have no common base.
            raise DranError(f"{refusal} ({error})") from error
        if ids != (expected := scheme.id_count()):
            raise DranError(f"{path} scores {ids} ids, and the {scheme.name!r} scheme has {expected}; declare its own")

    def scores(self, photo: np.ndarray) -> np.ndarray:
        name = self._session.get_inputs()[0].name
        if self._card is not None:
            return np.log(self._session.run(None, {name: photo[None]})[0][0] + 1e-30)  # Of chances
        pixels = ((photo / 255 - self._wants.mean) / self._wants.deviation).astype(np.float32)
        return self._session.run(None, {name: pixels.transpose(2, 0, 1)[None]})[0][0].transpose(1, 2, 0)
