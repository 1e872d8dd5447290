"""Makeup transfer, from photos to photos."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from dranmodel.api.editing import Editing, Result, Sample, as_arrays, listed
from dranmodel.api.masks import Given, masked
from dranmodel.api.model import Model, Parser
from dranmodel.errors import DranError, check_share
from dranmodel.makeup.apply import MakeupEditor
from dranmodel.makeup.controls import Controls, Look
from dranmodel.makeup.fast.patches import create_gain_patches
from dranmodel.makeup.lips import correct_lip_mask
from dranmodel.makeup.paper.transfer import list_changed_parts
from dranmodel.makeup.regions import GROUPS, NAMES
from dranmodel.photos.face import Choice, Face, View
from dranmodel.photos.framing import close_up_frame
from dranmodel.photos.given import File, Picture
from dranmodel.photos.paste import Patch
from dranmodel.photos.paste_gain import GainPatch
from dranmodel.photos.tensors import stack_samples
from dranmodel.photos.tone import SkinTone
from dranmodel.regions.schemes import FACE
from dranmodel.regions.strength import Strength


@dataclass
class _Transfer(Editing[Look]):
    editor: MakeupEditor
    controls: Controls
    reference_for: Mapping[str, Given]
    second_reference: Given | None = None
    mix: float = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.second = None if self.second_reference is None else self.makeup_of(self.second_reference)
        self.own = {name: Look(self.makeup_of(photo)) for name, photo in self.reference_for.items()}
        for name, photo in self.reference_for.items():
            self._name_lacking(self.own[name], [self.finder.name(photo)], [name])

    def makeup_of(self, photo: Given) -> Any:
        return self.editor.encode(*stack_samples(self.samples([photo])))

    def _name_lacking(self, look: Look, names: Sequence[str], groups: Collection[str]) -> None:
        for name, present in zip(names, look.present().tolist(), strict=True):
            if lacking := [
                NAMES[region] for group in groups for region in GROUPS.get(group, ()) if not present[region]
            ]:
                self.finder.warn(f"{name} shows no {' or '.join(lacking)}, so no makeup is transferred there")

    def view(self, face: Face, name: str) -> View:
        face = correct_lip_mask(face) if self.editor.recipe == "fast" else face
        return face.view(close_up_frame(face), self.editor.card.height)

    def encode(self, references: Sequence[Sequence[Sample]], names: Sequence[str]) -> Look:
        look = Look(self.editor.encode(*stack_samples([sample for (sample,) in references])), self.second, self.mix)
        self._name_lacking(look, names, [group for group in self.controls.regions() if group not in self.own])
        return look

    def patches(self, views: Sequence[View], looks: Look, which: Tensor) -> Sequence[Patch | GainPatch]:
        (pictures, masks), which = stack_samples([view.sample for view in views]), which.to(self.editor.device)
        own = {name: look.select(0 * which) for name, look in self.own.items()}
        by_region = dict.fromkeys(self.editor.regions, looks.select(which)) | own
        if self.editor.recipe == "fast":
            return create_gain_patches(
                self.editor.compute_gains(pictures, masks, by_region, self.controls), self.controls
            )
        (edited,) = self.editor.edit(pictures, masks, by_region, self.controls)
        ids = FACE.ids(*list_changed_parts(self.controls))
        return [Patch(change, ids=ids) for change in as_arrays(edited.cpu() - pictures)]


class MakeupModel(Model):
    def __init__(self, folder: Path, device: torch.device | None = None) -> None:
        super().__init__(folder, "makeup", device)
        self._editor = MakeupEditor(folder, self.card, device)
        self.regions = list(self._editor.regions)

    def transfer(
        self,
        source: Given,
        reference: Given,
        *,
        source_mask: Picture | None = None,
        reference_mask: Picture | None = None,
        **options: Any,
    ) -> Image.Image:
        """The source wearing the reference's makeup, at the source's size. It takes the options of `transfer_all`."""
        results = self.transfer_all([masked(source, source_mask)], [masked(reference, reference_mask)], **options)
        return next(results).unwrapped()

    def transfer_all(
        self,
        sources: Sequence[Given],
        references: Sequence[Given],
        *,
        masks: Mapping[File, Picture] | None = None,
        labels: str | None = None,
        parser: Parser = None,
        face: Choice = "largest",
        regions: Collection[str] | None = None,
        strength: Strength = 1,
        area: Picture | None = None,
        skin_tone: SkinTone = "own",
        reference_for: Mapping[str, Given] | None = None,
        second_reference: Given | None = None,
        mix: float = 0.5,
    ) -> Iterator[Result]:
        """Every source with every reference. Only the chosen regions of the chosen faces change, within `area`.

        `masks` has masks by their photos' paths, `labels` names their scheme, and `parser` makes any not given.
        A region that its reference lacks stays as it is, with a logged warning.
        """
        sources, references = listed(sources), listed(references)
        regions = self.regions if regions is None else listed(regions)
        controls, own = Controls.of(regions, strength, skin_tone, self.regions), reference_for or {}
        check_share("mix", mix)
        if unused := sorted(set(own) - set(regions)):
            raise DranError(f"{unused[0]} has its own reference, but the regions to change are {', '.join(regions)}")
        finder = self.finder(labels, parser, masks, *sources[:1], *references[:1])
        job = _Transfer(finder, face, area, self._editor, controls, own, second_reference, mix)
        return job.results(sources, [[reference] for reference in references])

    def gate_maps(
        self,
        source: Given,
        reference: Given,
        *,
        source_mask: Picture | None = None,
        reference_mask: Picture | None = None,
        masks: Mapping[File, Picture] | None = None,
        labels: str | None = None,
        parser: Parser = None,
        face: Choice = "largest",
    ) -> Image.Image:
        """How much each pixel takes from each level of its region's pyramid."""
        job = _Transfer(self.finder(labels, parser, masks), face, None, self._editor, Controls.of(), {})
        view = job.view(job.finder.faces(masked(source, source_mask), "source", face)[1][0], "")
        return self._editor.gate_picture(
            *stack_samples([view.sample]), job.makeup_of(masked(reference, reference_mask))
        )
