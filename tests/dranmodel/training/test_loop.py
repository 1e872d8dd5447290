import csv
from dataclasses import replace
from itertools import pairwise

import pytest
import torch
import torch.distributed as dist
from hypothesis import given
from hypothesis import strategies as st

from dranmodel.errors import DranError
from dranmodel.makeup.paper.objective import MakeupObjective
from dranmodel.training.batches import Batches, Pool
from dranmodel.training.checkpoints import checkpoint_path, checkpoints_up_to, read_checkpoint
from dranmodel.training.learner import Learner
from dranmodel.training.loop import train
from dranmodel.weights import write_tensors
from tests.processes import on_workers
from tests.support import drawn_faces, tiny_job, tiny_run

CPU = torch.device("cpu")
POOLS = [Pool(drawn_faces(5, 8, False)), Pool(drawn_faces(7, 8, True), range(7))]


@pytest.fixture
def run_to(pretrained):
    def run(folder, steps, objective=MakeupObjective, **settings):
        reports = []
        train(tiny_job(tiny_run(steps=steps, **settings), pretrained, folder, objective), CPU, reports.append)
        return reports

    return run


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_stopping_and_resuming_equals_an_unbroken_run_bit_for_bit(run_to, tmp_path, precision):
    run_to(tmp_path / "unbroken", 7, precision=precision)
    run_to(tmp_path / "broken", 3, precision=precision, checkpoint_every=2)
    assert run_to(tmp_path / "broken", 7, precision=precision, log_every=3)[0].step == 3
    for name in ("step-00000007.safetensors", "losses.csv"):
        assert (tmp_path / "broken" / name).read_bytes() == (tmp_path / "unbroken" / name).read_bytes()


def test_a_checkpoint_cut_short_by_a_kill_is_ignored_and_cleared(run_to, tmp_path):
    run_to(tmp_path, 2)
    draft = tmp_path / ".step-00000004.safetensors.abcd1234.partial"
    draft.mkdir()
    (draft / "step-00000004.safetensors").write_bytes(checkpoint_path(tmp_path, 2).read_bytes()[:999])
    assert run_to(tmp_path, 4)[0].step == 2
    assert not draft.exists()


def test_two_checkpoints_are_kept_and_a_shorter_run_spares_a_longer_ones(run_to, tmp_path):
    run_to(tmp_path, 5, checkpoint_every=1)
    assert run_to(tmp_path, 3, checkpoint_every=1)[0].step == 0
    assert checkpoints_up_to(tmp_path, 99) == [checkpoint_path(tmp_path, step) for step in (2, 3, 4, 5)]


@pytest.mark.unit
def test_a_checkpoint_of_a_later_format_is_refused(tmp_path):
    write_tensors(tmp_path / "later", {"format": torch.tensor(2)})
    with pytest.raises(DranError, match="format 2"):
        read_checkpoint(tmp_path / "later")


class FailsAtStepFour(MakeupObjective):
    step = 0

    def spoil(self, loss):
        return loss * torch.nan

    def phases(self, batch):
        self.step += 1
        for phase in super().phases(batch):
            if self.step == 4 and "cycle" in phase.losses:
                phase.losses["cycle"] = self.spoil(phase.losses["cycle"])
            yield phase


class GradientFailsAtStepFour(FailsAtStepFour):
    def spoil(self, loss):
        return (loss - loss.detach()).sqrt()


@pytest.mark.parametrize(
    ("objective", "term"), [(FailsAtStepFour, "cycle"), (GradientFailsAtStepFour, "gradient_norm")]
)
def test_a_non_finite_value_stops_training_and_spares_the_checkpoint(run_to, tmp_path, objective, term):
    with pytest.raises(DranError, match=f"step 4: generator/{term} is nan"):
        run_to(tmp_path, 9, objective, checkpoint_every=3)
    assert checkpoints_up_to(tmp_path, 99) == [checkpoint_path(tmp_path, 3)]
    assert run_to(tmp_path, 5)[0].step == 3


def test_no_update_follows_a_non_finite_loss(pretrained, tmp_path):
    job = tiny_job(tiny_run(), pretrained, tmp_path, FailsAtStepFour)
    learner, batches, weights = Learner(job.objective(), CPU, torch.float32, 0.9), Batches(job.pools, 1, 0), []
    for step in range(5):
        learner.step(batches[step])
        weights.append(torch.cat([part.detach().flatten() for part in learner.objective.generator.parameters()]))
    assert not torch.equal(weights[1], weights[2])
    assert torch.equal(weights[2], weights[4])


class FailsOnTheSecondWorker(FailsAtStepFour):
    def spoil(self, loss):
        return loss + torch.inf if dist.get_rank() == 1 else loss


def train_until_stopped(job):
    """The refusal, and for each step whether it changed the generator."""
    objective, weights = job.objective(), []

    def record():
        weights.append(torch.cat([part.detach().flatten() for part in objective.generator.parameters()]))

    phases = objective.phases
    objective.phases = lambda batch: record() or phases(batch)
    with pytest.raises(DranError) as refusal:
        train(replace(job, objective=lambda: objective), CPU)
    record()
    return str(refusal.value), [not torch.equal(*pair) for pair in pairwise(weights)]


def test_one_workers_infinite_loss_stops_all_before_the_update(pretrained, tmp_path):
    job = tiny_job(tiny_run(steps=9, batch_size=2, checkpoint_every=3), pretrained, tmp_path, FailsOnTheSecondWorker)
    for message, updated in on_workers(2, train_until_stopped, job):
        assert "step 4: generator/cycle is inf" in message
        assert updated == [True] * 3 + [False] * 3
    assert checkpoints_up_to(tmp_path, 99) == [checkpoint_path(tmp_path, 3)]
    assert int(read_checkpoint(checkpoint_path(tmp_path, 3))["steps_done"]) == 3


def test_the_average_follows_the_weights(pretrained, tmp_path):
    job = tiny_job(tiny_run(), pretrained, tmp_path)
    learner = Learner(job.objective(), CPU, torch.float32, average_decay=0.2)
    weight = next(learner.objective.generator.parameters()).detach()
    expected = weight.clone()
    for step, decay in enumerate([1 / 10, 2 / 11, 0.2, 0.2]):
        learner.step(Batches(job.pools, 1, 0)[step])
        expected = decay * expected + (1 - decay) * weight
    torch.testing.assert_close(next(learner.average.parameters()), expected, atol=1e-7, rtol=0)


def test_reports_and_curves_agree(run_to, tmp_path):
    reports = run_to(tmp_path, 4, log_every=2)
    rows = list(csv.DictReader((tmp_path / "losses.csv").read_text().splitlines()))
    assert [report.step for report in reports] == [0, 2, 4]
    assert [row["step"] for row in rows] == ["1", "2", "3", "4"]
    mean = sum(float(row["generator/total"]) for row in rows[2:]) / 2
    assert reports[-1].totals["generator"] == pytest.approx(mean, rel=1e-4)


@pytest.mark.unit
def test_each_epoch_visits_every_sample_once_in_a_new_order():
    seen = [Batches(POOLS, 1, seed=3)[step].pictures[0].permute(1, 2, 0).numpy().tobytes() for step in range(10)]
    assert sorted(seen[:5]) == sorted(seen[5:]) == sorted(photo.tobytes() for photo, _ in POOLS[0].samples)
    assert seen[:5] != seen[5:]


@pytest.mark.unit
@given(step=st.integers(0, 10**6), seed=st.integers(0, 99), workers=st.sampled_from([2, 3, 6]))
def test_workers_share_out_the_same_global_batch(step, seed, workers):
    shares = [Batches(POOLS, 6, seed, rank, workers)[step] for rank in range(workers)]
    for whole, *parts in zip(Batches(POOLS, 6, seed)[step], *shares, strict=True):
        assert torch.equal(torch.cat([part.unflatten(0, (2, -1)) for part in parts], dim=1).flatten(0, 1), whole)
