"""Scores that see position: color errors of the default output against the exact targets of `cases`."""

from collections.abc import Iterator

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from dranmodel.makeup.apply import MakeupEditor
from dranmodel.makeup.baseline import histogram_matched, region_histograms
from dranmodel.makeup.cases import (
    NOISE_SIZE,
    TransferCase,
    average_errors,
    create_rendered_case,
    create_self_augmented_case,
    create_unchanged_case,
    measure_skin_lightness,
)
from dranmodel.metrics.held_out import Samples, Stream, batched, own_batches
from dranmodel.metrics.scores import Means, replicate_weights
from dranmodel.photos.grid import picture_grid
from dranmodel.photos.tensors import unstack_photos

_QUARTERS = ("darkest", "darker", "lighter", "lightest")
_LOOKS_PER_FACE = 2

# By score, then by method: a value for each sample
_Errors = dict[str, dict[str, Tensor]]


def _sample_noise(samples: Samples, repetition: int) -> Tensor:
    """It follows from each sample's person alone, so neither batches nor workers change a case."""
    rows = [np.random.default_rng([unit, repetition]).random(NOISE_SIZE, np.float32) for unit in samples.units.tolist()]
    return torch.from_numpy(np.stack(rows)).to(samples.pictures.device)


def _run_methods(editor: MakeupEditor, case: TransferCase) -> dict[str, Tensor]:
    return {
        "model": editor.apply_defaults(case.source, case.reference),
        "histogram_matching": histogram_matched(*case.source, region_histograms(*case.reference)),
        "source": case.source[0],
    }


def _measure_case(editor: MakeupEditor, case: TransferCase, prefix: str) -> _Errors:
    errors: _Errors = {}
    for method, results in _run_methods(editor, case).items():
        by_area = case.measure_errors(results)
        for area, values in ({"total": average_errors(by_area)} | by_area).items():
            errors.setdefault("change.bare_skin" if area == "bare_skin" else f"{prefix}.{area}", {})[method] = values
    return errors


def _choose_partners(samples: Samples, partners: Stream, repetition: int) -> tuple[Tensor, Tensor]:
    """Another person's face for each sample, where the test split has one."""
    indices = []
    for unit in samples.units.tolist():
        others = [index for index, other in enumerate(partners.units) if other != unit] or [0]
        indices.append(others[(unit + repetition) % len(others)])
    return next(batched(partners, len(indices), samples.pictures.device, indices))[:2]


def _measure_bare_faces(editor: MakeupEditor, samples: Samples, partners: Stream) -> Iterator[_Errors]:
    source = samples[:2]
    for repetition in range(_LOOKS_PER_FACE):
        partner = _choose_partners(samples, partners, repetition)
        yield _measure_case(
            editor, create_rendered_case(source, partner, _sample_noise(samples, repetition)), "look_error"
        )
    for name, reference in (("bare_reference", partner), ("self_reference", source)):
        yield {f"change.{name}": _measure_case(editor, create_unchanged_case(source, reference), name)[f"{name}.face"]}


def score_targets(
    means: Means, editor: MakeupEditor, bare: Stream, made_up: Stream, partners: Stream, batch_size: int
) -> None:
    """Add this worker's samples to `means`: in all, and by the quarters of each stream's skin lightness."""
    measured = []
    for stream in (bare, made_up):
        lightness = [measure_skin_lightness(*batch[:2]).cpu() for batch in batched(stream, batch_size, editor.device)]
        quartiles = torch.cat(lightness).quantile(torch.tensor([0.25, 0.5, 0.75]))
        for samples in own_batches(stream, batch_size, editor.device):
            if stream is bare:
                cases = list(_measure_bare_faces(editor, samples, partners))
            else:
                case = create_self_augmented_case(samples[:2], _sample_noise(samples, 0))
                cases = [_measure_case(editor, case, "self_augmented")]
            # The margin keeps a face that lies on a quartile on one side of it, in any batch.
            quarters = torch.bucketize(measure_skin_lightness(*samples[:2]).cpu(), quartiles + 1e-3)
            weights = replicate_weights(samples.units)
            measured += [(*score, quarters, weights) for errors in cases for score in errors.items()]
    for name, by_method, _, weights in measured:
        for method, values in by_method.items():
            means.add(name, method, values, weights)
    for index, quarter in enumerate(_QUARTERS):
        for name, by_method, quarters, weights in measured:
            for method, values in by_method.items():
                means.add(
                    f"by_lightness.{quarter}.{name}", method, values.cpu().where(quarters == index, torch.nan), weights
                )


def draw_rendered_cases(editor: MakeupEditor, samples: Samples, demo: bool) -> Image.Image:
    partner = samples.pictures.roll(1, 0), samples.masks.roll(1, 0)
    case = create_rendered_case(samples[:2], partner, _sample_noise(samples, 0))
    results = _run_methods(editor, case)
    columns = results["source"], case.reference[0], case.target, results["model"], results["histogram_matching"]
    caption = "Held-out looks. Columns: source, reference, exact target, model, histogram matching."
    return picture_grid(list(zip(*map(unstack_photos, columns), strict=True)), caption, demo)
