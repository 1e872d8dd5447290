"""Semantic image synthesis from a mask to a picture."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from dranmodel.api.masks import Given, Masks, masked
from dranmodel.api.model import Model, Parser
from dranmodel.errors import DranError, check_share
from dranmodel.photos.crop import cut_to
from dranmodel.photos.face import Face
from dranmodel.photos.framing import portrait_frame
from dranmodel.photos.given import File, Picture, identity, name_of
from dranmodel.photos.read_alignment import ASPECT_TOLERANCE
from dranmodel.photos.resize import resize_mask
from dranmodel.photos.tensors import stack_samples, unstack_photos
from dranmodel.regions.anatomy import BROWS, EYES, LIPS
from dranmodel.regions.schemes import FACE
from dranmodel.synthesis.apply import Synthesiser
from dranmodel.synthesis.norm import Look

_PAIRS = {"eyes": EYES, "brows": BROWS, "lips": LIPS}


class SynthesisModel(Model):
    def __init__(self, folder: Path, device: torch.device | None = None) -> None:
        super().__init__(folder, "synthesis", device)
        self._synthesiser = Synthesiser(folder, self.card, device)

    def synthesize(
        self, mask: Picture, reference: Given | None = None, *, labels: str | None = None, **options: Any
    ) -> Image.Image:
        """The mask painted in the reference's style, at the model's size. It takes the options of `paint`."""
        return self.paint(self.layout(mask, labels), reference, labels=labels, **options)

    def layout(self, mask: Picture, labels: str | None) -> np.ndarray:
        """A mask at the model's size, in its scheme. A face is framed as in training."""
        ids = self.finder(labels, None, None).read(mask)
        if (face := self._framed(Face.of(ids, ids))) is not None:
            return face[1]
        height, width = self.card.height, self.card.width
        if abs(ids.shape[1] * height / (ids.shape[0] * width) - 1) > ASPECT_TOLERANCE:
            given = f"{ids.shape[1]}x{ids.shape[0]}"
            raise DranError(
                f"{name_of(mask)} is {given}, and this model paints {width}x{height}; crop it to that shape"
            )
        return resize_mask(ids, height, width)

    def layout_of(self, photo: Given, labels: str | None = None, parser: Parser = None) -> np.ndarray:
        """Likewise, a photo's."""
        return self._sample(self.finder(labels, parser, None), photo)[1]

    def paint(
        self,
        layout: np.ndarray,
        reference: Given | None = None,
        *,
        labels: str | None = None,
        reference_mask: Picture | None = None,
        masks: Mapping[File, Picture] | None = None,
        parser: Parser = None,
        reference_for: Mapping[str, Given] | None = None,
        second_reference: Given | None = None,
        mix: float = 0.5,
    ) -> Image.Image:
        """A region that its reference lacks takes its mean style over the training set, with a logged warning.

        With no reference, every region does.
        """
        scheme, given = self.card.scheme, (reference_for or {}).items()
        own = {part: file for name, file in given for part in (_PAIRS.get(name, [name]) if scheme == FACE else [name])}
        check_share("mix", mix)
        if unknown := sorted(own.keys() - scheme.regions.keys()):
            raise DranError(f"there is no region {unknown[0]!r}; this model has {', '.join(scheme.regions)}")
        if reference is not None:
            reference = masked(reference, reference_mask)
        finder = self.finder(labels, parser, masks, reference)
        shown = [name for name, number in scheme.regions.items() if (layout == number).any()]
        others = [name for name in shown if name not in own]
        plan = [(reference, others, 1 if second_reference is None else 1 - mix)]
        plan += [] if second_reference is None else [(second_reference, others, mix)]
        for key, file in {identity(file): file for file in own.values()}.items():
            plan.append((file, [name for name in shown if identity(own.get(name)) == key], 1))
        looks = [self._look(finder, file, names) for file, names, _ in plan]
        shares = [
            torch.tensor([[float(share * (name in names)) for name in scheme.regions]]) for *_, names, share in plan
        ]
        return Image.fromarray(
            unstack_photos(self._synthesiser.paint(torch.from_numpy(layout)[None], looks, shares))[0]
        )

    def gate_maps(
        self,
        reference: Given,
        *,
        reference_mask: Picture | None = None,
        labels: str | None = None,
        parser: Parser = None,
    ) -> Image.Image:
        """How much each pixel takes from each level of its region's pyramid, when the reference is rebuilt."""
        sample = self._sample(self.finder(labels, parser, None), masked(reference, reference_mask))
        return self._synthesiser.gate_picture(*stack_samples([sample]))

    def _framed(self, face: Face) -> tuple[np.ndarray, np.ndarray] | None:
        frame = portrait_frame(face, self.card.aligned, self.card.skin_share) if self.card.scheme == FACE else None
        return None if frame is None else face.view(frame, self.card.height).sample

    def _sample(self, finder: Masks, reference: Given) -> tuple[np.ndarray, np.ndarray]:
        face = finder.face(reference, "reference")
        return self._framed(face) or cut_to(face.photo, face.whole_mask(), (self.card.height, self.card.width))

    def _look(self, finder: Masks, file: Given | None, names: Collection[str]) -> Look:
        regions = self.card.scheme.regions
        if file is None:
            look, lacking = self._synthesiser.mean_look(), list(names)
        else:
            sample = self._sample(finder, file)
            look = self._synthesiser.encode(*stack_samples([sample]))
            lacking = [name for name in names if not (sample[1] == regions[name]).any()]
        has_style = dict(zip(regions, look.present[0].tolist(), strict=True))
        if file is not None and (filled := [name for name in lacking if has_style[name]]):
            finder.warn(
                f"{finder.name(file)} shows no {' or '.join(filled)}, so the training set's mean style is used there"
            )
        if unstyled := [name for name in lacking if not has_style[name]]:
            finder.warn(f"there is no style for {' or '.join(unstyled)}, so the mask alone decides its look")
        return look
