"""Scoring a model, as work that any number of workers can share."""

import csv
import json
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import torch
from pydantic import Field

from dranmodel import workers
from dranmodel.errors import explaining_memory
from dranmodel.files import digest
from dranmodel.metrics.held_out import Outcome
from dranmodel.metrics.instruments import Instruments
from dranmodel.metrics.scores import Score, nested
from dranmodel.photos.write import write_picture
from dranmodel.store.folder import CARD, WEIGHTS, read_card
from stages import paths
from stages.cluster.orders import Event, Tell, Work, files_in
from stages.held_out import HeldOut
from stages.measuring import instruments_of
from stages.params.schema import Run
from stages.shards.read import ShardSet

METRICS, REPLICATES, PLOTS = "metrics.json", "replicates.json", "plots"  # Within the work's folder
_NEWS = 200  # At most, for each pass over the test pictures


def _write_plots(outcome: Outcome, folder: Path) -> None:
    headline = outcome.scores[0].name.split(".")[0]  # Scores of other kinds have other scales.
    rows = [(f"{own.name} {own.of}", own.value) for own in outcome.scores if own.name.split(".")[0] == headline]
    for name, picture in outcome.pictures.items():
        write_picture(folder / f"{name}.png", picture)
    with (folder / "scores.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("score", "value"), *rows])


def _result(group: str | None, score: Score) -> dict[str, Any]:
    return {"group": group} | {name: value for name, value in score._asdict().items() if name != "replicates"}


class Scoring(Work):
    """Its news are a group's name, or None for all test pictures, and how many pictures of how many are done."""

    key: str
    run: Annotated[Run, Field(discriminator="task")]
    model: Path
    some_skipped: bool  # Of the dataset's photos, so a group may name some that it lacks

    def inputs(self) -> Iterator[Path]:
        yield from (self.model / CARD, self.model / WEIGHTS, *self.run.evaluation.groups.values())
        datasets = (paths.SHARDS / name for name in (self.run.dataset, self.run.eval_dataset))
        for folder in (paths.PRETRAINED, paths.JUDGES / self.key, *datasets):
            yield from files_in(folder)

    def out_of_memory(self) -> str:
        size = self.run.evaluation.batch_size
        return f"scoring ran out of memory; lower runs.{self.key}.evaluation.batch_size, which is {size}"

    def held_out(self) -> dict[str | None, HeldOut]:
        """All test pictures under None, then each group's."""
        run, height = self.run, read_card(self.model).height
        sets = {name: ShardSet(paths.SHARDS / name, height) for name in {run.eval_dataset, run.dataset}}
        if run.eval_dataset != run.dataset:
            sets[run.eval_dataset].hold_out_from(sets[run.dataset])
        test = HeldOut(sets[run.eval_dataset], sets[run.dataset])
        test.require(run.domains())
        return {
            None: test,
            **{name: test.group(path, self.some_skipped) for name, path in run.evaluation.groups.items()},
        }

    def _scored(self, group: str | None, test: HeldOut, instruments: Instruments, tell: Tell) -> Outcome:
        told = -1

        def progress(done: int, total: int) -> None:
            nonlocal told
            done = min(done * workers.count(), total)
            if workers.rank() == 0 and done * _NEWS // total > told:
                told = done * _NEWS // total
                tell(Event((group, done, total)))

        evaluate = import_module(f"dranmodel.{self.run.task}.evaluate").evaluate
        outcome = evaluate(self.run, self.model, test, instruments, progress)
        people, units = test.people(), len(set(test.shards.select("test", None, sources=test.members).units))
        scores = [score.widened(units) for score in outcome.scores]
        return outcome._replace(scores=scores, counts=outcome.counts | ({"people": people} if people else {}))

    def perform(self, device: torch.device, folder: Path, tell: Tell) -> None:
        torch.backends.cudnn.allow_tf32 = False  # Scores are taken in fp32 on any hardware.
        instruments, tests = (
            instruments_of(self.key, self.run.evaluation.weights == "standard", device),
            self.held_out(),
        )
        with explaining_memory(self.out_of_memory()):
            outcomes = {group: self._scored(group, test, instruments, tell) for group, test in tests.items()}
        if workers.rank() == 0:
            _write_plots(outcomes[None], folder / PLOTS)
            content = json.dumps(self._metrics(tests[None], outcomes), indent=2, allow_nan=False)
            (folder / METRICS).write_text(content + "\n", encoding="utf-8")
            replicates = {own.name: own.replicates for own in outcomes[None].scores if own.of == "model"}
            (folder / REPLICATES).write_text(json.dumps(replicates), encoding="utf-8")
            tell(Event(wrote=True))

    def _metrics(self, test: HeldOut, outcomes: dict[str | None, Outcome]) -> dict[str, Any]:
        card, values = read_card(self.model), {name: own.counts | nested(own.scores) for name, own in outcomes.items()}
        metrics = {"demo": test.demo or card.demo, "size": card.height, "step": card.step} | values.pop(None)
        if values:
            metrics["groups"] = values
        # DVC's tables pass over lists, so these do not crowd them.
        metrics["results"] = [_result(name, score) for name, own in outcomes.items() for score in own.scores]
        metrics["inputs"] = [
            {"model": self.key, "version": digest([self.model / WEIGHTS])[:16]},
            {"dataset": self.run.eval_dataset, "version": test.shards.header.version},
        ]
        return metrics
