"""What must not change a score, and what evaluation must not keep."""

import gc
from importlib import import_module

import numpy as np
import pytest
import torch

from dranmodel.classification.config import ClassificationRun
from dranmodel.metrics.distribution import Distances
from dranmodel.metrics.instruments import Instruments
from dranmodel.parsing.config import ParsingRun
from dranmodel.workers import own_share
from stages.measuring import open_judge
from tests.processes import on_workers
from tests.support import HeldOut, demo_run, drawn_faces, job_of, scored, trained

DOMAINS = ("makeup", "non-makeup")
JUDGES = {"faces": (ParsingRun, "parsing"), "gender": (ClassificationRun, "classification")}


def held_out(count):
    return HeldOut({own: drawn_faces(count, 32, own == "makeup", seed=1) for own in DOMAINS})


@pytest.fixture(scope="module", params=["makeup", "faces", "gender", "parser"])
def setting(request, pretrained, tmp_path_factory):
    def model(run):
        folder = tmp_path_factory.mktemp(run.task)
        return trained(job_of(run, drawn_faces(4, 32, True), pretrained, folder, DOMAINS, [0, 1] * 2), 32, DOMAINS)

    kind, task = JUDGES.get(request.param, (None, None))
    judge = kind and model(kind(task=task, dataset="a", eval_dataset="a", steps=12))
    return request.param, model(demo_run(request.param, steps=3)), judge


def scores_of(key, model, judge, pretrained, batch_size):
    run = demo_run(key, evaluation={"batch_size": batch_size} | ({"styles": 2} if key == "gender" else {}))
    outcome = scored(run, model, held_out(3), pretrained, judge)
    return outcome.counts, outcome.scores


def test_neither_the_batch_size_nor_the_threads_nor_the_workers_change_a_score(setting, pretrained):
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    alone = scores_of(*setting, pretrained, 4)
    torch.set_num_threads(threads)
    # With three pictures a domain, the last worker often has none.
    counts, outcomes = zip(alone, on_workers(4, scores_of, *setting, pretrained, 1)[0], strict=True)
    assert counts[0] == counts[1]
    assert len(outcomes[0]) > 10
    for one, other in zip(*outcomes, strict=True):
        assert (one.name, one.of) == (other.name, other.of)
        actual, expected = (np.array(score[2:6], float) for score in (one, other))  # None becomes NaN.
        assert actual == pytest.approx(expected, rel=2e-3, abs=5e-4, nan_ok=True)
        assert one.value is None or one.samples < 2 or one.low <= one.high


def distances_of_many():
    distances, own = Distances(4), own_share(2500)
    for real in (True, False):
        features = torch.randn(2500, 4, generator=torch.Generator().manual_seed(int(real))) + real
        distances.skip(own.start, real)
        distances.add(features[own.start : own.stop], torch.tensor(own), real)
        distances.join_workers(real)
    return distances.measure().replicates.numpy()


def test_workers_keep_the_same_sample_of_features_as_one_process():
    assert on_workers(2, distances_of_many)[0] == pytest.approx(distances_of_many(), rel=1e-5)


def live_bytes():
    gc.collect()
    return sum(own.nbytes for own in gc.get_objects() if type(own) is torch.Tensor)


def test_nothing_of_a_picture_is_kept_but_a_bounded_sample_of_features(setting, pretrained):
    key, model, judge = setting
    run, held = demo_run(key, evaluation={"batch_size": 2}), {}

    def progress(done, total):
        if done == total:
            held[count] = live_bytes()

    for count in (2, 12):
        instruments = Instruments(pretrained, False, torch.device("cpu"), lambda device: open_judge(judge, device))
        import_module(f"dranmodel.{run.task}.evaluate").evaluate(run, model, held_out(count), instruments, progress)
    features = {"faces": 8, "gender": 1}.get(key, 0) * (512 + 2) * 8
    assert held[12] - held[2] <= 20 * features + 4096  # Less than one picture with its mask


@pytest.mark.unit
def test_that_sample_is_bounded():
    distances, held = Distances(8), []
    for start in range(0, 4000, 1000):
        distances.add(torch.randn(1000, 8), start + torch.arange(1000), real=True)
        held.append(live_bytes())
    assert len(set(held)) == 1
