"""Settings of a classifier's training."""

from typing import Literal

from dranmodel.settings import Count, Positive, RunSettings, Settings


class ClassificationRun(RunSettings):
    needs_every_domain = True

    task: Literal["classification"]
    batch_size: Count = 8
    learning_rate: Positive = 3e-4
    network: Settings = Settings()
