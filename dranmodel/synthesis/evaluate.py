"""Score a synthesis model on rebuilding test pictures, and on giving their masks other pictures' styles."""

from pathlib import Path

import numpy as np
from PIL import Image
from torch import Tensor

from dranmodel.metrics.distribution import Distances, mean_distances
from dranmodel.metrics.fidelity import fidelity
from dranmodel.metrics.held_out import Outcome, Progress, Samples, Stream, TestSet, batched, drawn_from, own_batches
from dranmodel.metrics.instruments import Instruments
from dranmodel.metrics.scores import Means, Score, replicate_weights
from dranmodel.metrics.segmentation import Agreement
from dranmodel.regions.schemes import Scheme
from dranmodel.store.folder import read_card
from dranmodel.synthesis.apply import Synthesiser
from dranmodel.synthesis.colours import colour_error, mean_colours
from dranmodel.synthesis.config import SynthesisRun
from dranmodel.synthesis.pictures import style_grid
from dranmodel.workers import own_share

_GRID = 6
_PAINTED = ("model", "mean_colours")
_JUDGED = {"miou": "mean_iou", "accuracy": "pixel_accuracy"}


class _Realism:
    """Scores of one kind of picture that need no pixel-exact target: does it show its mask, and look like a photo?"""

    def __init__(self, scheme: Scheme, instruments: Instruments, prefix: str, of: str, pictures: int) -> None:
        self.instruments, self.prefix, self.of = instruments, prefix, of
        self.agreement = Agreement(scheme)
        self.distances = None if of == "real" else Distances(instruments.embedding_width)
        if self.distances is not None:
            for real in (True, False):
                self.distances.skip(own_share(pictures).start, real)

    def add(self, results: Tensor, truths: Samples, real_features: Tensor, weights: Tensor) -> None:
        self.agreement.add(self.instruments.judge.judge(results).argmax(1), truths.masks, weights)
        if self.distances is not None:
            self.distances.add(real_features, truths.units, real=True)
            self.distances.add(self.instruments.embed(results), truths.units, real=False)

    def scores(self) -> list[Score]:
        """Over all workers' pictures."""
        self.agreement.join_workers()
        tools, agreement, count = self.instruments, self.agreement.replicates(), self.agreement.pictures
        scores = [
            Score.estimated(self.prefix + name, self.of, agreement[own], count, tools.judge_backbone)
            for name, own in _JUDGED.items()
        ]
        if self.distances is not None:
            for real in (True, False):
                self.distances.join_workers(real)
            names = [self.prefix + name for name in tools.distance_names]
            scores += mean_distances(names, self.of, [self.distances.measure()], tools.embedding_backbone)
        return scores


def _other_pictures(stream: Stream, partners: Stream) -> list[int]:
    """For each picture, a partner of another person, if there is one."""
    order, theirs = np.array(drawn_from(partners, len(stream), seed=0)), np.array(partners.units)
    for position, unit in enumerate(stream.units):
        if theirs[order[position]] == unit and (others := np.flatnonzero(theirs != unit)).size:
            order[position] = others[position % others.size]
    return order.tolist()


def _paint(model: Synthesiser, masks: Tensor, references: Samples) -> dict[str, Tensor]:
    painted = model.paint(masks, [model.encode(*references[:2])])
    return dict(zip(_PAINTED, (painted, mean_colours(masks, *references[:2], model.card.scheme)), strict=True))


def evaluate(run: SynthesisRun, folder: Path, test: TestSet, instruments: Instruments, progress: Progress) -> Outcome:
    model, size = Synthesiser(folder, read_card(folder), instruments.device, "fp32"), run.evaluation.batch_size
    scheme, limit = model.card.scheme, run.evaluation.pictures
    stream, partners = test.stream(None, limit), test.partners(None, limit)
    others = own_batches(partners, size, model.device, _other_pictures(stream, partners))
    several = len(set(partners.units)) > 1
    judged = [("", of) for of in (*_PAINTED, "real")] + [("swapped.", of) for of in _PAINTED if several]
    means, realism, done = Means(), {own: _Realism(scheme, instruments, *own, len(stream)) for own in judged}, 0
    for truths, styles in zip(own_batches(stream, size, model.device), others, strict=True):
        weights, features = replicate_weights(truths.units), instruments.embed(truths.pictures)
        rebuilt = _paint(model, truths.masks, truths)
        swapped = _paint(model, truths.masks, styles) if several else {}
        for of, results in rebuilt.items():
            for name, values in fidelity(results, truths.pictures).items():
                means.add(name, of, values, weights)
            lpips = instruments.lpips(results, truths.pictures)
            means.add(instruments.lpips_name, of, lpips, weights, instruments.lpips_backbone)
        for of, results in (("model", swapped["model"]), ("source", truths.pictures)) if swapped else ():
            means.add("swapped.colour_error", of, colour_error(results, truths.masks, *styles[:2], scheme), weights)
        for prefix, kinds in (("", rebuilt | {"real": truths.pictures}), ("swapped.", swapped)):
            for of, results in kinds.items():
                realism[prefix, of].add(results, truths, features, weights)
        done += len(weights)
        progress(done, len(stream))
    means.join_workers()
    scores = [*means.scores(), *(score for own in realism.values() for score in own.scores())]
    scores.sort(key=lambda score: score.name.startswith("swapped."))
    return Outcome({"pictures": len(stream)}, scores, _pictures(model, stream, test.demo or model.card.demo))


def _pictures(model: Synthesiser, stream: Stream, demo: bool) -> dict[str, Image.Image]:
    pictures, masks, _ = next(batched(stream, _GRID, model.device))
    own, swapped = (model.paint(masks, [model.encode(pictures.roll(k, 0), masks.roll(k, 0))]) for k in (0, 1))
    return {
        "grid": style_grid(pictures, masks, own, swapped, model.card.scheme, demo),
        "gates": model.gate_picture(pictures[:1], masks[:1]),
    }
