"""Each task's training step and one picture, at the papers' resolution. It runs without Ray and DVC."""

from collections.abc import Callable
from importlib import import_module
from typing import NamedTuple

import torch

from benchmarks.inputs import drawn_batch, stored
from dranmodel.makeup.apply import MakeupEditor, create_generator
from dranmodel.makeup.config import MakeupRun
from dranmodel.makeup.controls import Controls, Look
from dranmodel.precision import Precision, compute_dtype
from dranmodel.regions.schemes import FACE
from dranmodel.synthesis.apply import Synthesiser
from dranmodel.synthesis.config import SynthesisRun
from dranmodel.training.learner import Learner
from dranmodel.training.objective import Batch, Data, Objective
from dranmodel.translation.apply import Translator
from dranmodel.translation.config import TranslationRun
from stages import paths
from stages.params.schema import Run

Job = Callable[[], object]
_DATA = Data(FACE, ("female", "male"))
_LONG = {"dataset": "faces", "eval_dataset": "faces", "steps": 100_000}


class Case(NamedTuple):
    run: Run
    size: int

    def objective(self) -> Objective:
        return import_module(f"dranmodel.{self.run.task}.objective").OBJECTIVE(self.run, _DATA, paths.PRETRAINED)

    def batch(self) -> Batch:
        return drawn_batch(self.size, len(self.run.domains()), self.run.batch_size)

    def generator(self) -> torch.nn.Module:
        if isinstance(self.run, MakeupRun):
            return create_generator(self.run.recipe, self.run.network)
        build = import_module(f"dranmodel.{self.run.task}.networks").Generator
        of_data: dict[str, list[object]] = {"synthesis": [FACE], "translation": [len(_DATA.domains)]}
        return build(self.run.network, *of_data.get(self.run.task, []))

    def train_step(self, device: torch.device, precision: Precision = "auto") -> Job:
        """As a long run takes it."""
        learner, batch = Learner(self.objective(), device, compute_dtype(precision, device), 0.999), self.batch()
        learner.accelerate(self.run.compiles(device.type == "cuda"), self.run.cuda_graph)
        return lambda: learner.step(batch)

    def infer(self, device: torch.device, precision: Precision = "auto") -> Job:
        """From a stored model. The reference is encoded every time."""
        pictures, masks, *_ = drawn_batch(self.size, pools=2, batch_size=1)
        source, reference = (pictures[:1], masks[:1]), (pictures[1:], masks[1:])
        with stored(self.generator(), self.run, self.size, _DATA.domains) as (folder, card):
            if self.run.task == "makeup":
                editor = MakeupEditor(folder, card, device, precision)
                return lambda: editor.edit(
                    *source, dict.fromkeys(editor.regions, Look(editor.encode(*reference))), Controls.of()
                )
            if self.run.task == "synthesis":
                painter = Synthesiser(folder, card, device, precision)
                return lambda: painter.paint(source[1], [painter.encode(*reference)])
            model = Translator(folder, card, device, precision)
            return lambda: model.paint(
                source[0], model.locate(source[1]), model.encode(reference[0], model.locate(reference[1])).codes
            )


CASES = {
    "makeup": Case(MakeupRun.model_validate(_LONG | {"task": "makeup"}), 256),
    "makeup_paper": Case(MakeupRun.model_validate(_LONG | {"task": "makeup", "recipe": "paper"}), 256),
    "synthesis": Case(SynthesisRun.model_validate(_LONG | {"task": "synthesis", "batch_size": 1}), 256),
    "translation": Case(TranslationRun.model_validate(_LONG | {"task": "translation"}), 128),
    "translation_paper": Case(TranslationRun.model_validate(_LONG | {"task": "translation", "recipe": "paper"}), 128),
}
