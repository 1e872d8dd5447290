"""How well predicted masks agree with true ones. Pixels are pooled over all pictures, and void is left out."""

import torch
from torch import Tensor
from torchmetrics.functional.classification import multiclass_stat_scores

from dranmodel import workers
from dranmodel.metrics.scores import REPLICATES, Score
from dranmodel.regions.schemes import Scheme

_IGNORED = -1


class Agreement:
    def __init__(self, scheme: Scheme) -> None:
        self.regions, self.ids = scheme.labelled(), scheme.id_count()
        self.counts, self.pictures = torch.zeros(1 + REPLICATES, len(self.regions), 5, dtype=torch.float64), 0

    def add(self, predicted: Tensor, masks: Tensor, weights: Tensor) -> None:
        labelled = torch.tensor([*self.regions.values()], device=masks.device)
        truth = torch.where(torch.isin(masks, labelled), masks.long(), _IGNORED)
        for guess, mask, weight in zip(predicted, truth, weights, strict=True):
            counts = multiclass_stat_scores(guess, mask, self.ids, None, ignore_index=_IGNORED, validate_args=False)
            self.counts += weight[:, None, None] * counts[labelled].cpu()
        self.pictures += len(masks)

    def join_workers(self) -> None:
        workers.add_up(self.counts)
        self.pictures = sum(workers.gathered(self.pictures))

    def replicates(self) -> dict[str, Tensor]:
        """A region that no true mask has gets no score, and joins no mean."""
        hits, false_alarms, _, misses, support = self.counts.unbind(2)
        f1, iou = 2 * hits / (2 * hits + false_alarms + misses), hits / (hits + false_alarms + misses)
        shown = support[0] > 0
        return {
            "pixel_accuracy": hits.sum(1) / support.sum(1),
            "mean_iou": iou[:, shown].mean(1),
            "mean_f1": f1[:, shown].mean(1),
            **{f"f1.{name}": f1[:, index] for index, name in enumerate(self.regions) if shown[index]},
        }

    def scores(self, of: str) -> list[Score]:
        return [Score.estimated(name, of, values, self.pictures) for name, values in self.replicates().items()]
