"""Score the validation split while training, keep the best weights, and notice a collapse."""

import csv
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn

from dranmodel.files import replacing
from dranmodel.settings import Validation
from dranmodel.training.learner import averaged_weights, tensors_below
from dranmodel.training.objective import Batch

_ROWS, _BEST = "validation.", "best."
_TIE = 0.02  # Of the baseline's error. Within it the later weights win: they have had longer to grow realistic.
_LEAST_VARIETY = 0.1
_REAL_GAIN, _LOST_GAIN = 0.2, 0.75  # Shares of the baseline's error, and of the gain over it


class Validator(ABC):
    """A task's one measure of quality. It is built from a run's `Data` and the `Instruments`."""

    name: str  # Of the error
    uses_judge = False

    @abstractmethod
    def results(self, network: nn.Module, batch: Batch) -> Tensor: ...

    @abstractmethod
    def trivial(self, batch: Batch) -> Tensor:
        """What can be had without learning."""

    @abstractmethod
    def errors(self, results: Tensor, batch: Batch) -> Tensor:
        """One for each sample, and lower is better. NaN where a sample has none."""


class Reading(NamedTuple):
    step: float
    error: float
    baseline: float
    variety: float  # How much the results differ from one another, over how much the trivial ones do


def read(
    validator: Validator, network: nn.Module, batches: Iterable[Batch], step: int, baseline: float | None
) -> Reading:
    """The baseline's error is measured only if it is not given."""
    errors, trivial_errors, spreads = [], [], []
    for batch in batches:
        results, trivial = validator.results(network, batch), validator.trivial(batch)
        errors.append(validator.errors(results, batch))
        trivial_errors.append(validator.errors(trivial, batch) if baseline is None else torch.tensor([baseline]))
        spreads.append(torch.stack([own.float().std(0).mean() for own in (results, trivial)]))
    own, usual = torch.stack(spreads).sum(0)
    means = (float(torch.cat(values).double().nanmean()) for values in (errors, trivial_errors))
    return Reading(step, next(means), next(means) if baseline is None else baseline, float(own / usual))


def best_of(readings: Sequence[Reading]) -> Reading:
    least = min(reading.error for reading in readings)
    return [reading for reading in readings if reading.error <= least + _TIE * reading.baseline][-1]


def symptom(readings: Sequence[Reading]) -> str | None:
    """What is wrong with the last reading, if it shows a collapse."""
    last, least = readings[-1], min(reading.error for reading in readings)
    gain = last.baseline - least
    if last.variety < _LEAST_VARIETY:
        return "it gives nearly the same picture whatever its input"
    if gain > _REAL_GAIN * last.baseline and last.error > least + _LOST_GAIN * gain:
        return "it has lost most of what it had learned"
    if last.baseline and last.error > max(2 * last.baseline, least):
        return "it is far worse than the trivial baseline, and not improving"
    return None


def unvalidated(state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """A checkpoint without its readings and its best weights."""
    return {name: tensor for name, tensor in state.items() if not name.startswith((_ROWS, _BEST))}


class Watch:
    """A run's readings, and the weights of its best one.

    A reading off the schedule, taken for a checkpoint, lasts only until the next one. So where a run was stopped
    and continued does not change which weights it ends with.
    """

    def __init__(self, settings: Validation, state: Mapping[str, Tensor]) -> None:
        self.settings, self.name, self.readings = settings, "", list[Reading]()
        for name, rows in tensors_below(_ROWS, state).items():
            self.name, self.readings = name, [Reading(*row) for row in rows.tolist()]
        # The best scheduled reading's weights are not stored twice while they are also the latest.
        self._best = tensors_below(_BEST, state) or averaged_weights(state)

    def scheduled(self) -> list[Reading]:
        return [reading for reading in self.readings if reading.step % self.settings.every == 0]

    def record(self, name: str, reading: Reading, weights: Callable[[], Mapping[str, Tensor]]) -> None:
        self.name, self.readings = name, [*self.scheduled(), reading]
        if reading.step % self.settings.every == 0 and best_of(self.readings) is reading:
            self._best = {key: tensor.detach().to("cpu", copy=True) for key, tensor in weights().items()}

    def collapse(self) -> str | None:
        """A message, if each of the last `patience` scheduled readings shows one."""
        readings, patience = self.scheduled(), self.settings.patience
        if not patience or len(readings) < patience or readings[-1] is not self.readings[-1]:
            return None
        if not all(symptom(readings[: len(readings) - back]) for back in range(patience)):
            return None
        last, best = readings[-1], best_of(readings)
        return (
            f"training stopped at step {last.step:.0f}: for {patience} validations in a row the model has collapsed: "
            f"{symptom(readings)} ({self.name} is {last.error:.4g}; it was {best.error:.4g} at step {best.step:.0f}, "
            f"and the baseline's is {last.baseline:.4g}). Lower the learning rates or losses.adversarial, raise "
            f"batch_size, or try another seed. To keep the best weights so far, set steps to {last.step:.0f}; "
            "to go on regardless, set validation.patience to 0"
        )

    def chosen(self, state: Mapping[str, Tensor]) -> tuple[int, Mapping[str, Tensor]]:
        """The step and the weights that make the model of the checkpoint `state`."""
        last = int(state["steps_done"])
        step = int(best_of(self.readings).step) if self.readings and self.settings.choose == "best" else last
        return step, averaged_weights(state) if step == last else self._best

    def state(self, step: int) -> dict[str, Tensor]:
        tensors = {_ROWS + self.name: torch.tensor(self.readings, dtype=torch.float64)} if self.readings else {}
        if (scheduled := self.scheduled()) and best_of(scheduled).step != step:
            tensors |= {_BEST + name: tensor for name, tensor in self._best.items()}
        return tensors

    def write_csv(self, path: Path) -> None:
        rows = [(int(own.step), f"{own.baseline:.5g}", f"{own.error:.5g}") for own in self.readings]
        with replacing(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, lineterminator="\n").writerows([("step", "baseline", self.name), *rows])
