"""Score a translation model: every test picture goes to every other domain, in the styles of random pictures of it."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from dranmodel.metrics.distribution import Distances, Measured, mean_distances
from dranmodel.metrics.held_out import Outcome, Progress, Samples, Stream, TestSet, drawn_from, own_batches
from dranmodel.metrics.instruments import Instruments
from dranmodel.metrics.locality import mean_change
from dranmodel.metrics.scores import Means, replicate_weights
from dranmodel.photos.tensors import to_bytes
from dranmodel.store.folder import read_card
from dranmodel.translation.apply import Translator
from dranmodel.translation.config import Pairing, TranslationRun
from dranmodel.translation.networks import Styles
from dranmodel.translation.pictures import translation_grid
from dranmodel.workers import own_share

_PICTURES = ("model", "source")


@dataclass
class _Scorer:
    model: Translator
    instruments: Instruments
    settings: Pairing
    means: Means

    def batches(self, stream: Stream, order: Sequence[int] = ()) -> Iterator[Samples]:
        return own_batches(stream, self.settings.batch_size, self.model.device, order)

    def add_accuracy(self, of: str, pictures: Tensor, domain: str, weights: Tensor) -> None:
        judge = self.instruments.judge
        hits = judge.judge(pictures).argmax(1) == judge.card.domains.index(domain)
        self.means.add("accuracy", of, hits, weights, self.instruments.judge_backbone)

    def real_features(self, stream: Stream) -> Distances:
        distances = Distances(self.instruments.embedding_width)
        distances.skip(own_share(len(stream)).start, real=True)
        for pictures, _, units in self.batches(stream):
            distances.add(self.instruments.embed(pictures), units, real=True)
        distances.join_workers(real=True)
        return distances

    def add_pair(self, sources: Stream, styles: Stream, target: str, reals: Distances) -> dict[str, Measured]:
        """Translate one domain to another."""
        tools, turns = self.instruments, self.settings.styles
        distances, order = {of: copy.deepcopy(reals) for of in _PICTURES}, drawn_from(styles, turns * len(sources), 0)
        for each, copies in zip(distances.values(), (turns, 1), strict=True):
            each.skip(copies * own_share(len(sources)).start, real=False)
        partners = [self.batches(styles, order[turn::turns]) for turn in range(turns)]
        for batch, *references in zip(self.batches(sources), *partners, strict=True):
            faces, weights = self.model.locate(batch.masks), replicate_weights(batch.units)
            own = self.model.encode(batch.pictures, faces).codes
            looks = [self.model.encode(each.pictures, self.model.locate(each.masks)) for each in references]
            painted = self.model.paint(batch.pictures, faces, *(look.over(own) for look in looks))
            translated = [to_bytes(2 * picture - 1) for picture in painted]
            for of, results in zip(_PICTURES, (translated, [batch.pictures]), strict=True):
                for pictures in results:
                    self.add_accuracy(of, pictures, target, weights)
                features = torch.stack([tools.embed(pictures) for pictures in results], dim=1).flatten(0, 1)
                distances[of].add(features, batch.units.repeat_interleave(len(results)), real=False)
                for pictures, style in zip(results, references, strict=False):
                    lpips = tools.lpips(pictures, style.pictures)
                    self.means.add(tools.lpips_name, of, lpips, weights, tools.lpips_backbone)
            self._add_locality(batch, own, looks[0], translated[0], weights)
        for each in distances.values():
            each.join_workers(real=False)
        return {of: each.measure() for of, each in distances.items()}

    def _add_locality(self, batch: Samples, own: Tensor, look: Styles, whole: Tensor, weights: Tensor) -> None:
        """Of the generator's own output: applying a model also pastes the outside back."""
        names, faces, add = self.model.generator.names, self.model.locate(batch.masks), self.means.add
        edits = (look.over(own, chosen) for chosen in torch.eye(len(names), dtype=torch.bool, device=own.device))
        rebuilt, *edited = (255 * each.clamp(0, 1) for each in self.model.paint(batch.pictures, faces, own, *edits))
        for number, (name, picture) in enumerate(zip(names, edited, strict=True)):
            inside = faces.regions == number
            for of, result in (("model", picture), ("whole_translation", whole)):
                add(f"change_outside.{name}", of, mean_change(result, batch.pictures, ~inside), weights)
            for of, area in (("inside", inside), ("outside", ~inside)):
                add(f"edit_change.{name}", of, mean_change(picture, rebuilt, area), weights)
        add("reconstruction_error", "model", mean_change(rebuilt, batch.pictures, faces.regions >= 0), weights)


def evaluate(run: TranslationRun, folder: Path, test: TestSet, instruments: Instruments, progress: Progress) -> Outcome:
    model, limit = Translator(folder, read_card(folder), instruments.device, "fp32"), run.evaluation.pictures
    scorer, stream = _Scorer(model, instruments, run.evaluation, Means()), test.stream(None, limit)
    sources = {domain: own for domain in test.domains() if (own := stream.only(domain))}
    pairs, done = list[dict[str, Measured]](), 0
    total = sum(len(own) for target in model.card.domains for domain, own in sources.items() if domain != target)
    for target in model.card.domains:
        training = test.training(target, None)
        styles, reals = test.partners(target, limit) or training, scorer.real_features(training)
        for own in (own for domain, own in sources.items() if domain != target):
            pairs.append(scorer.add_pair(own, styles, target, reals))
            progress(done := done + len(own_share(len(own))), total)
        for pictures, _, units in scorer.batches(sources[target]) if target in sources else ():
            scorer.add_accuracy("real", pictures, target, replicate_weights(units))
    scorer.means.join_workers()
    scores, names, backbone = scorer.means.scores(), instruments.distance_names, instruments.embedding_backbone
    scores += [score for of in _PICTURES for score in mean_distances(names, of, [own[of] for own in pairs], backbone)]
    scores.sort(key=lambda score: score.backbone is None)
    return Outcome({"pictures": len(stream)}, scores, {"grid": translation_grid(model, test)})
