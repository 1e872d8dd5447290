"""From a run's settings and its shards to training work, and from its last checkpoint to a model folder."""

import statistics
from collections.abc import Iterator, Mapping
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, Self

import torch
from pydantic import Field
from torch import Tensor

from dranmodel.backbones.catalogue import CATALOGUE
from dranmodel.classification.config import ClassificationRun
from dranmodel.errors import DranError
from dranmodel.files import digest
from dranmodel.regions.schemes import FACE
from dranmodel.settings import RunSettings
from dranmodel.store.folder import WEIGHTS, ModelCard, read_card, save_model
from dranmodel.training.batches import Pool
from dranmodel.training.checkpoints import checkpoint_path
from dranmodel.training.inheritance import inherit
from dranmodel.training.loop import Job, Progress, out_of_memory, train
from dranmodel.training.objective import Data, Objective
from dranmodel.training.validation import Validator
from stages import paths
from stages.cluster.orders import Event, Tell, Work, files_in
from stages.fingerprint import digest_modules, find_training_modules
from stages.measuring import instruments_of
from stages.params.conflicts import is_imported, misfits
from stages.params.load import refuse
from stages.params.schema import Cluster, Run
from stages.parents import described, parent_folder
from stages.shards.manifest import read_manifest
from stages.shards.read import ShardSet


def require_photos(key: str, run: RunSettings, shards: ShardSet) -> None:
    # An empty test split is refused now, not after hours of training.
    shards.require(["train", "test"] if run.eval_dataset == run.dataset else ["train"], run.domains())
    if run.needs_every_domain:
        shards.require(["train"], shards.domains())
        if len(shards.domains()) < 2:
            raise DranError(
                f"runs.{key} translates between domains, and dataset {run.dataset} has only {shards.domains()[0]!r}; "
                "docs/datasets.md says where each layout's domains come from"
            )


def require_fit(key: str, run: Run) -> None:
    """What params.yaml cannot show of imported shards."""
    if is_imported(run.dataset) or is_imported(run.eval_dataset):
        headers = {name: read_manifest(paths.SHARDS / name)[0] for name in {run.dataset, run.eval_dataset}}
        refuse(list(misfits(key, run, {name: (own.height, own.scheme) for name, own in headers.items()})))


def require_even_split(key: str, run: RunSettings, cluster: Cluster) -> None:
    if run.batch_size % (slices := cluster.workers * run.accumulation):
        parts = f" times runs.{key}.accumulation = {run.accumulation}" if run.accumulation > 1 else ""
        raise DranError(
            f"runs.{key}.batch_size is {run.batch_size}, which cannot be split over cluster.workers = "
            f"{cluster.workers}{parts}; make it a multiple of {slices}, as `python -m stages.large_batch` does"
        )


def _part(run: RunSettings, module: str, name: str) -> Any:
    return getattr(import_module(f"dranmodel.{run.task}.{module}"), name)


def judge_files(key: str, run: RunSettings) -> list[Path] | None:
    """Those with which the run is validated. None if it needs a judge that is not there."""
    if not _part(run, "validate", "VALIDATOR").uses_judge:
        return []
    return files_in(paths.JUDGES / key) or None


class Training(Work):
    key: str
    run: Annotated[Run | ClassificationRun, Field(discriminator="task")]
    validated: bool
    fingerprint: str  # Of all that decides the weights

    @classmethod
    def planned(cls, key: str, run: RunSettings, shards: ShardSet, validated: bool) -> Self:
        judge = [path for path in (validated and judge_files(key, run)) or () if path.name == WEIGHTS]
        code = digest_modules(find_training_modules(run.task))
        fingerprint = digest([run.experiment(), shards.header.version, code, repr(CATALOGUE), *judge])[:12]
        return cls.model_validate({"key": key, "run": run, "validated": validated, "fingerprint": fingerprint})

    @property
    def folder(self) -> Path:
        return paths.CHECKPOINTS / self.key / self.fingerprint

    @property
    def last_checkpoint(self) -> Path:
        return checkpoint_path(self.folder, self.run.steps)

    def lasting(self) -> tuple[str, int]:
        return f"{paths.CHECKPOINTS.name}/{self.key}/{self.fingerprint}", self.run.steps

    def inputs(self) -> Iterator[Path]:
        yield from (path for path in files_in(paths.SHARDS / self.run.dataset) if not path.match("test-*"))
        yield from (weights.path(paths.PRETRAINED) for weights in CATALOGUE)
        yield from files_in(parent_folder(self.run.start_from)) if self.run.start_from else ()
        yield from (self.validated and judge_files(self.key, self.run)) or ()

    def out_of_memory(self) -> str:
        return out_of_memory(self.run)

    def job(self, folder: Path) -> Job:
        run, shards = self.run, ShardSet(paths.SHARDS / self.run.dataset, self.run.size)
        data = Data(shards.header.scheme, shards.domains())
        numbers = {domain: number for number, domain in enumerate(data.domains)}

        def pools(split: str) -> list[Pool]:
            chosen = [shards.select(split, domain) for domain in run.domains()]
            return [Pool(own, [numbers[row.domain] for row in own.rows]) for own in chosen] if all(chosen) else []

        def validator(device: torch.device) -> Validator:
            # Always the compact weights, so that how a run is scored at the end does not change the run.
            return _part(run, "validate", "VALIDATOR")(data, instruments_of(self.key, False, device))

        def objective() -> Objective:
            built = _part(run, "objective", "OBJECTIVE")(run, data, paths.PRETRAINED)
            if run.start_from:
                inherit(built, data, run.task, parent_folder(run.start_from))
            return built

        facts = folder, shards.header.demo, validator if self.validated else None
        return Job(run, objective, pools("train"), pools("validation"), *facts)

    def perform(self, device: torch.device, folder: Path, tell: Tell) -> None:
        def report(progress: Progress) -> None:
            tell(Event(progress, wrote=progress.saved or progress.validation is not None, saved=progress.saved))

        train(self.job(folder), device, report)


def save_trained(folder: Path, run: RunSettings, shards: ShardSet, step: int, weights: Mapping[str, Tensor]) -> None:
    header, (height, width) = shards.header, shards.shape
    facts = header.scheme, shards.domains(), header.version, header.demo, header.aligned, step
    terms, pretrained = [header.terms], {own.name: f"{own.source}@{own.revision}" for own in CATALOGUE}
    card = ModelCard.of(run, height, width, *facts)
    if run.start_from:
        parent = read_card(parent_folder(run.start_from))
        terms, card = [*terms, *parent.terms], card.model_copy(update={"parent": described(run.start_from)})
    origins: dict[str, Any] = {"terms": tuple(dict.fromkeys(filter(None, terms))), "pretrained": pretrained}
    if header.scheme == FACE:
        skin = statistics.median(row.areas[list(FACE.regions).index("skin")] for row in shards.rows)
        origins |= {"skin_share": round(skin / (header.height * header.width), 6)} if skin else {}
    save_model(folder, card.model_copy(update=origins), weights)
