"""Face translation, from photos to photos."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from dranmodel.api.editing import Editing, Result, Sample, as_arrays, batched, listed
from dranmodel.api.masks import Given, masked
from dranmodel.api.model import Model, Parser
from dranmodel.errors import DranError
from dranmodel.photos.face import Choice, Face, View
from dranmodel.photos.framing import portrait_frame
from dranmodel.photos.given import File, Picture
from dranmodel.photos.paste import Patch, reshaping
from dranmodel.photos.tensors import stack_samples
from dranmodel.photos.tone import SkinTone, check_tone
from dranmodel.regions.strength import Strength, strengths_of
from dranmodel.translation.apply import Pick, Translator, mean_style
from dranmodel.translation.networks import Styles

Reference = Given | Sequence[Given] | None  # Several photos give their mean style.


def _joined(styles: Iterable[Any]) -> Styles:
    return Styles(*map(torch.cat, zip(*styles, strict=True)))


@dataclass
class _Translation(Editing[Styles | None]):
    translator: Translator
    names: Sequence[str]  # Of the regions to change, in their order
    strengths: Mapping[int, float]  # By the region's row
    skin_tone: SkinTone
    domain: Styles | None
    reference_for: Mapping[str, Given]

    def __post_init__(self) -> None:
        super().__post_init__()
        self.own = [
            Pick(self._style(self.samples([photo])), self._only(self.translator.rows(name)))
            for name, photo in self.reference_for.items()
        ]

    def _only(self, rows: Sequence[int]) -> Tensor:
        count = len(self.translator.generator.names)
        return torch.tensor([[self.strengths.get(row, 0.0) * (row in rows) for row in range(count)]])

    def _style(self, samples: Sequence[Sample]) -> Styles:
        batches = map(stack_samples, batched(samples))
        return mean_style(_joined(self.translator.encode(own, self.translator.locate(masks)) for own, masks in batches))

    def _picks(self, styles: Styles | None) -> list[Pick]:
        return self.own if styles is None else [Pick(styles, self._only(list(self.strengths))), *self.own]

    def view(self, face: Face, name: str) -> View:
        card = self.translator.card
        if (frame := portrait_frame(face, card.aligned, card.skin_share)) is None:
            raise DranError(f"the mask of {name} shows no eyes or no lips, by which the face is aligned")
        return face.view(frame, card.height)

    def encode(self, references: Sequence[Sequence[Sample]], names: Sequence[str]) -> Styles | None:
        each = [self._style(samples) if samples else self.domain for samples in references]
        for styles, name in zip(each, names, strict=True):
            for row in (row for row, strength in self.strengths.items() if strength):
                if not any(own[0, row] and style.present[0, row] for style, own in self._picks(styles)):
                    region = self.translator.generator.names[row]
                    self.finder.warn(f"{name or 'the style'} lacks the region {region}, so it stays as it is")
        return None if each[0] is None else _joined(each)

    def patches(self, views: Sequence[View], looks: Styles | None, which: Tensor) -> list[Patch]:
        picks = self._picks(looks and Styles(*(field[which.to(field.device)] for field in looks)))
        before, after, weight = self.translator.edit(*stack_samples([v.sample for v in views]), picks, self.skin_tone)
        return list(map(reshaping, views, as_arrays(255 * before), as_arrays(255 * after), as_arrays(weight)[..., 0]))


class TranslationModel(Model):
    def __init__(self, folder: Path, device: torch.device | None = None) -> None:
        super().__init__(folder, "translation", device)
        self._translator = Translator(folder, self.card, device)
        self.regions = self._translator.generator.names

    def translate(self, source: Given, reference: Reference = None, **options: Any) -> Image.Image:
        """The source in the reference's style, at the source's size. It takes the options of `steps`."""
        return self.steps(source, reference, step_by_step=False, **options)[-1]

    def steps(
        self,
        source: Given,
        reference: Reference = None,
        *,
        source_mask: Picture | None = None,
        reference_mask: Picture | Sequence[Picture] | None = None,
        step_by_step: bool = True,
        **options: Any,
    ) -> list[Image.Image]:
        """A picture after each region in turn has taken its new style. It takes the options of `translate_all`."""
        photos, masks = listed(reference), listed(reference_mask)
        if masks and len(masks) != len(photos):
            raise DranError(f"there are {len(photos)} references and {len(masks)} masks for them; give one each")
        sources, references = [masked(source, source_mask)], [list(map(masked, photos, masks)) or photos]
        job = self._job(sources, references, **options)
        earlier = (
            self._translator.rows(*job.names[:count]) for count in range(1, len(job.names) if step_by_step else 1)
        )
        jobs = [*(replace(job, strengths={row: job.strengths[row] for row in rows}) for rows in earlier), job]
        return [next(own.results(sources, references)).unwrapped() for own in jobs]

    def translate_all(
        self, sources: Sequence[Given], references: Sequence[Reference] = (None,), **options: Any
    ) -> Iterator[Result]:
        """Every source with every reference, or with the mean style of a `domain` of the training set.

        The other options are those of `MakeupModel.transfer_all`, but for the second reference.
        """
        sources, styles = listed(sources), [listed(reference) for reference in listed(references)]
        return self._job(sources, styles, **options).results(sources, styles)

    def _job(
        self,
        sources: Sequence[Given],
        references: Sequence[Sequence[Given]],
        *,
        domain: str | None = None,
        masks: Mapping[File, Picture] | None = None,
        labels: str | None = None,
        parser: Parser = None,
        face: Choice = "largest",
        regions: Sequence[str] | None = None,
        strength: Strength = 1,
        area: Picture | None = None,
        skin_tone: SkinTone = "own",
        reference_for: Mapping[str, Given] | None = None,
    ) -> _Translation:
        check_tone(skin_tone)
        own, common = reference_for or {}, domain is not None or all(references)
        if domain is not None and any(references):
            raise DranError("give references or a domain, not both")
        if not common and (any(references) or not own):
            raise DranError(f"give a reference, or a domain ({', '.join(self.card.domains)})")
        rows = self._translator.rows
        names = listed(regions) if regions is not None else self.regions if common else list(own)
        for name in own:
            if not set(rows(name)) <= set(rows(*names)):
                raise DranError(f"{name} has its own reference, but the regions to change are {', '.join(names)}")
        strengths = dict.fromkeys(rows(*names), 1.0) | strengths_of(strength, names, rows)
        finder = self.finder(labels, parser, masks, *sources[:1], *(photo for own in references[:1] for photo in own))
        style = None if domain is None else self._translator.domain_style(domain)
        return _Translation(finder, face, area, self._translator, names, strengths, skin_tone, style, own)
