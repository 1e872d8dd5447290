"""Show training as it runs."""

import sys
from contextlib import ExitStack
from typing import Any

from pydantic import TypeAdapter
from tqdm import tqdm

from dranmodel.progress import progress_bar
from dranmodel.training.loop import LOSSES, VALIDATION, Progress
from stages.charts import draw_losses, draw_validation
from stages.jobs import Training

_PROGRESS = TypeAdapter(Progress)


class Live(ExitStack):
    """Its bar opens at the first report, so that neither start-up nor resumed steps distort the time left."""

    def __init__(self, training: Training, title: str) -> None:
        super().__init__()
        self.training, self.title = training, title
        self.bar: tqdm | None = None

    def __call__(self, news: Any) -> None:
        progress, folder = _PROGRESS.validate_python(news), self.training.folder
        if self.bar is None or not progress.totals:  # The workers have started, or started again.
            self.close()
            if progress.step:
                print(f"Continuing from step {progress.step}.", flush=True)
            self.bar = self.enter_context(progress_bar(self.title, self.training.run.steps, "step", progress.step))
            return
        self.bar.set_postfix({name: f"{value:.3g}" for name, value in progress.totals.items()}, refresh=False)
        self.bar.update(progress.step - self.bar.n)
        if progress.validation is not None:
            name, (_, error, baseline, _) = progress.validation
            self.bar.write(f"step {progress.step}: validation {name} {error:.4f} (baseline {baseline:.4f})", sys.stderr)
            draw_validation(folder / VALIDATION, self.title)
        if progress.saved and progress.step < self.training.run.steps:
            draw_losses(folder / LOSSES, self.title)
