"""Score a parser against a dataset's own masks."""

from pathlib import Path

import torch
from torch import Tensor

from dranmodel.metrics.held_out import Outcome, Progress, TestSet, batched, own_batches
from dranmodel.metrics.instruments import Instruments
from dranmodel.metrics.scores import replicate_weights
from dranmodel.metrics.segmentation import Agreement
from dranmodel.parsing.apply import TrainedScorer
from dranmodel.parsing.config import ParsingRun
from dranmodel.parsing.pictures import comparison
from dranmodel.store.folder import read_card

_GRID, _USUAL_MASKS = 8, 128


def evaluate(run: ParsingRun, folder: Path, test: TestSet, instruments: Instruments, progress: Progress) -> Outcome:
    parser = TrainedScorer(folder, read_card(folder), instruments.device, "fp32")
    stream, usual = test.stream(None, run.evaluation.pictures), _usual_mask(test, parser)
    model, baseline = Agreement(parser.scheme), Agreement(parser.scheme)
    for pictures, masks, units in own_batches(stream, run.evaluation.batch_size, parser.device):
        weights = replicate_weights(units)
        model.add(parser.judge(pictures).argmax(1), masks, weights)
        baseline.add(usual.expand_as(masks), masks, weights)
        progress(model.pictures, len(stream))
    model.join_workers()
    baseline.join_workers()
    pictures, masks, _ = next(batched(stream, _GRID, parser.device))
    grid = comparison(pictures, masks, parser.judge(pictures).argmax(1), parser.scheme, test.demo or parser.demo)
    return Outcome({"pictures": len(stream)}, model.scores("model") + baseline.scores("usual_mask"), {"grid": grid})


def _usual_mask(test: TestSet, parser: TrainedScorer) -> Tensor:
    """Each pixel's commonest region in training masks."""
    masks = torch.cat([own.masks for own in batched(test.training(None, _USUAL_MASKS), _GRID, parser.device)])
    ids = torch.tensor([*parser.scheme.labelled().values()], device=parser.device)
    return ids[torch.stack([(masks == number).sum(0) for number in ids]).argmax(0)]
