"""The `judge` stage: a parser for a synthesis run, a classifier for a translation run, and none for the others."""

import math
from pathlib import Path

from dranmodel.classification.config import ClassificationRun
from dranmodel.files import replacing
from dranmodel.parsing.config import STRIDE, ParsingRun
from dranmodel.synthesis.config import SynthesisRun
from dranmodel.translation.config import TranslationRun
from stages import paths
from stages.command import run_stage
from stages.params.load import entry
from stages.params.schema import Cluster, Params
from stages.shards.read import ShardSet

_MARK = "judge.txt"  # What the folder was made from
_EPOCHS, _BATCH, _FEWEST_STEPS, _MOST_STEPS = 5, 8, 300, 20_000


def judge_run(run: SynthesisRun | TranslationRun, shards: ShardSet) -> ParsingRun | ClassificationRun:
    """It depends on the data and the size alone, so a run's variants share their judge."""
    usual = math.ceil(_EPOCHS * len(shards.select("train", None)) / _BATCH)
    steps, height = run.judge.steps or min(max(usual, _FEWEST_STEPS), _MOST_STEPS), shards.shape[0]
    common = {"dataset": run.dataset, "eval_dataset": run.dataset, "steps": steps, "batch_size": _BATCH}
    if isinstance(run, TranslationRun):
        return ClassificationRun.model_validate(common | {"task": "classification", "size": height})
    return ParsingRun.model_validate(common | {"task": "parsing", "size": math.ceil(height / STRIDE) * STRIDE})


def _train_judge(key: str, run: SynthesisRun | TranslationRun, cluster: Cluster, target: Path) -> None:
    """On one worker, so that no score depends on their number."""
    # Imported here, so that a run without a judge does not wait for torch.
    from dranmodel.training.checkpoints import read_checkpoint
    from dranmodel.training.learner import averaged_weights
    from stages.cluster.dispatch import perform, perform_here
    from stages.jobs import Training, require_fit, require_photos, save_trained
    from stages.live import Live

    require_fit(key, run)
    require_photos(key, run, shards := ShardSet(paths.SHARDS / run.dataset, run.size))
    settings = judge_run(run, shards)
    shards = ShardSet(shards.folder, settings.size)
    training = Training.planned(paths.JUDGES.name, settings, shards, validated=False)
    mark = f"{training.fingerprint}, {settings.steps} steps\n"
    if (target / _MARK).exists() and (target / _MARK).read_text(encoding="utf-8") == mark:
        return
    if not training.last_checkpoint.exists():
        with Live(training, f"judge {key}") as listen:
            alone = cluster.model_copy(update={"workers": 1})
            (perform_here if cluster.is_local else perform)(training, alone, training.folder, listen)
    save_trained(target, settings, shards, settings.steps, averaged_weights(read_checkpoint(training.last_checkpoint)))
    (target / _MARK).write_text(mark, encoding="utf-8")


def judge(params: Params, key: str) -> None:
    """Train the network that scores a run's pictures, on the real pictures of its training split."""
    run, target = entry(params.runs, key), paths.JUDGES / key
    if isinstance(run, SynthesisRun | TranslationRun):
        _train_judge(key, run, params.cluster, target)
    else:
        with replacing(target) as folder:  # DVC has no optional outputs.
            folder.mkdir()
            (folder / _MARK).write_bytes(b"This task needs no judge.\n")


if __name__ == "__main__":
    run_stage(judge)
