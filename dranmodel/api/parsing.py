"""Face parsing, from a photo to a mask."""

from functools import reduce
from pathlib import Path

import numpy as np
import torch

from dranmodel.errors import DranError
from dranmodel.parsing.config import OnnxInput
from dranmodel.parsing.faces import Scorer, find_faces
from dranmodel.parsing.ready import OnnxScorer
from dranmodel.photos.face import Choice, Face, check_choice, chosen
from dranmodel.photos.given import File, Picture, name_of
from dranmodel.photos.read import open_photo
from dranmodel.regions.schemes import FACE, describe_extra_regions, find_scheme
from dranmodel.store.folder import read_card


class ParserModel:
    def __init__(self, scorer: Scorer) -> None:
        if scorer.scheme.standard() != FACE:
            raise DranError(
                f"a face parser is needed, and this one gives {scorer.scheme.name!r} masks"
                + describe_extra_regions(scorer.scheme, FACE)
            )
        self.scorer, self.demo = scorer, scorer.demo

    @classmethod
    def open(
        cls,
        path: File,
        labels: str | None = None,
        wants: OnnxInput | None = None,
        device: torch.device | None = None,
        threads: int = 0,
    ) -> "ParserModel":
        """A model folder, or an ONNX file. Someone else's needs the scheme that it gives as `labels`."""
        path = Path(path)
        if path.suffix.lower() == ".onnx":
            return cls(OnnxScorer(path, find_scheme(labels) if labels else None, wants or OnnxInput(), threads))
        card = read_card(path, "parsing")
        if labels not in (None, card.scheme.name):
            raise DranError(f"{path} gives {card.scheme.name!r} masks, not {labels!r}; leave its scheme out")
        from dranmodel.parsing.apply import TrainedScorer  # torchvision takes a second to import.

        return cls(TrainedScorer(path, card, device))

    def find(self, photo: np.ndarray, name: str, face: Choice) -> list[Face]:
        try:
            faces = find_faces(photo, self.scorer)
        except DranError as error:
            raise DranError(f"{name}: {error}") from error
        return chosen(faces, face, name)

    def parse(self, photo: Picture, face: Choice = "largest") -> np.ndarray:
        """The mask of the chosen face: CelebAMask-HQ ids, uint8, at the photo's size."""
        check_choice(face)
        masks = (own.whole_mask() for own in self.find(open_photo(photo).pixels, name_of(photo), face))
        return reduce(lambda one, other: np.where(one > 0, one, other), masks)
