"""Score a makeup model against exact targets, by PFDM on every pair of test faces, and on identity."""

from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from dranmodel.makeup.apply import MakeupEditor
from dranmodel.makeup.baseline import histogram_matched, region_histograms
from dranmodel.makeup.config import BARE, MAKEUP, MakeupRun
from dranmodel.makeup.controls import Controls, Look
from dranmodel.makeup.regions import FACE_PARTS, GROUPS, SKIN, makeup_regions
from dranmodel.makeup.target_scores import draw_rendered_cases, score_targets
from dranmodel.metrics.held_out import Outcome, Progress, Samples, Stream, TestSet, batched, drawn_from, own_batches
from dranmodel.metrics.identity import SAME_PERSON, Recogniser
from dranmodel.metrics.instruments import Instruments
from dranmodel.metrics.locality import colour_shift, mean_change
from dranmodel.metrics.pfdm import EYE_MARGIN, pfdm
from dranmodel.metrics.scores import Means, replicate_weights
from dranmodel.photos.grid import picture_grid
from dranmodel.photos.tensors import unstack_photos
from dranmodel.regions.geometry import covers
from dranmodel.store.folder import read_card

_VARIANTS = {"model": Controls.of(), "model_reference_tone": Controls.of(skin_tone="reference")}
_GRID_SOURCES, _GRID_REFERENCES = 4, 5


def evaluate(run: MakeupRun, folder: Path, test: TestSet, instruments: Instruments, progress: Progress) -> Outcome:
    editor, size = MakeupEditor(folder, read_card(folder), instruments.device, "fp32"), run.evaluation.batch_size
    # A group may hold photos of one domain only. Then it is paired with all of the other.
    bare, made_up = (
        test.stream(domain, limit) or test.partners(domain, limit)
        for domain, limit in ((BARE, run.evaluation.sources), (MAKEUP, run.evaluation.references))
    )
    means, done, pairs = Means(), 0, len(bare) * len(made_up)
    score_targets(means, editor, bare, made_up, test.partners(BARE, run.evaluation.sources), size)
    for reference in own_batches(made_up, 1, editor.device):
        makeup, wanted = editor.encode(*reference[:2]), region_histograms(*reference[:2])
        for sources in batched(bare, size, editor.device):
            weights = replicate_weights(sources.units, reference.units)
            _score_colours(means, _transfers(editor, sources, makeup, wanted), sources, wanted, weights)
            progress(done := done + len(weights), pairs)
    if (recogniser := instruments.recogniser) is not None:
        _score_identity(means, "identity.removal", recogniser, editor, made_up, bare, size)
        _score_identity(means, "identity.applying", recogniser, editor, bare, made_up, size)
    means.join_workers()
    return Outcome({"pairs": pairs}, means.scores(), _pictures(editor, bare, made_up, test.demo or editor.card.demo))


def _transfers(editor: MakeupEditor, sources: Samples, makeup: Any, wanted: Tensor) -> dict[str, Tensor]:
    """By the model and by the baseline, from one reference or from one for each source."""
    pictures, masks, _ = sources
    look = Look(makeup.select(torch.arange(len(masks), device=editor.device) % len(wanted)))
    edits = editor.edit(pictures, masks, dict.fromkeys(editor.regions, look), *_VARIANTS.values())
    results = {name: edit.round().clamp(0, 255).byte() for name, edit in zip(_VARIANTS, edits, strict=True)}
    return results | {"histogram_matching": histogram_matched(pictures, masks, wanted)}


def _score_colours(means: Means, results: dict[str, Tensor], sources: Samples, wanted: Tensor, weights: Tensor) -> None:
    for of, pictures in (results | {"source": sources.pictures}).items():
        histograms = region_histograms(pictures, sources.masks)
        for region, scores in pfdm(histograms, wanted.expand_as(histograms), GROUPS).items():
            means.add(f"pfdm.{region}", of, scores, weights)
    outside, skin = ~covers(sources.masks, *FACE_PARTS), makeup_regions(sources.masks, EYE_MARGIN) == SKIN
    for of, pictures in results.items():
        means.add("change_outside_face", of, mean_change(pictures, sources.pictures, outside), weights)
        means.add("skin_tone_shift", of, colour_shift(pictures, sources.pictures, skin), weights)


def _score_identity(
    means: Means, name: str, recogniser: Recogniser, editor: MakeupEditor, faces: Stream, others: Stream, size: int
) -> None:
    """Each face against itself after it has taken the look of one of `others`, who also shows the chance level."""
    partners = own_batches(others, size, editor.device, drawn_from(others, len(faces), seed=0))
    for sources, references in zip(own_batches(faces, size, editor.device), partners, strict=True):
        results = _transfers(editor, sources, editor.encode(*references[:2]), region_histograms(*references[:2]))
        before, weights = recogniser.embed(*sources[:2]), replicate_weights(sources.units)
        after = {of: recogniser.embed(pictures, sources.masks) for of, pictures in results.items()}
        for of, vectors in (after | {"reference": recogniser.embed(*references[:2])}).items():
            cosine = (before * vectors).sum(1)
            verified = torch.where(cosine.isnan(), cosine, cosine >= SAME_PERSON)
            means.add(f"{name}.verified", of, verified, weights, "SFace")
            means.add(f"{name}.cosine", of, cosine, weights, "SFace")


def _pictures(editor: MakeupEditor, bare: Stream, made_up: Stream, demo: bool) -> dict[str, Image.Image]:
    sources = next(batched(bare, _GRID_SOURCES, editor.device))
    first = [None, *unstack_photos(sources.pictures)]
    columns: dict[str, list] = {name: [first] for name in _VARIANTS}
    for reference in batched(made_up, 1, editor.device, range(min(_GRID_REFERENCES, len(made_up)))):
        makeup = editor.encode(*reference[:2])
        results = _transfers(editor, sources, makeup, region_histograms(*reference[:2]))
        for name, own in columns.items():
            own.append(unstack_photos(torch.cat([reference.pictures, results[name]])))
    caption = "Sources down, references across. Left: own skin tone (the default). Right: the reference's (the paper)."
    return {
        "grid": picture_grid(
            list(zip(*columns["model"], *columns["model_reference_tone"], strict=True)), caption, demo
        ),
        "looks": draw_rendered_cases(editor, sources, demo),
        "gates": editor.gate_picture(sources.pictures[:1], sources.masks[:1], makeup),
    }
