import dataclasses

import pytest
import torch

from dranmodel.errors import DranError
from dranmodel.makeup.paper.objective import MakeupObjective
from dranmodel.makeup.validate import MakeupValidator
from dranmodel.metrics.instruments import Instruments
from dranmodel.regions.schemes import FACE
from dranmodel.synthesis.validate import SynthesisValidator
from dranmodel.training.checkpoints import checkpoint_path, checkpoints_up_to, read_checkpoint
from dranmodel.training.learner import averaged_weights
from dranmodel.training.loop import train
from dranmodel.training.objective import Data
from dranmodel.training.validation import Reading, Watch, best_of, symptom
from tests.support import demo_run, drawn_faces, job_of, tiny_job, tiny_run

CPU = torch.device("cpu")


def readings(*errors, variety=1):
    return [Reading(step, error, 1, variety) for step, error in enumerate(errors, start=1)]


@pytest.mark.unit
def test_the_best_is_the_least_error_and_a_tie_goes_to_the_later():
    assert best_of(readings(0.9, 0.3, 0.5)).step == 2
    assert best_of(readings(0.3, 0.31, 0.319, 0.33)).step == 3


@pytest.mark.unit
@pytest.mark.parametrize(
    ("history", "words"),
    [
        (readings(0.2, 0.9), "lost most"),
        (readings(0.9, 0.5, variety=0.05), "same picture"),
        (readings(2.5, 2.6), "far worse"),
        (readings(0.2, 0.6), None),
        (readings(0.95, 1.1), None),  # It has yet to learn.
        (readings(4, 3), None),
    ],
)
def test_symptoms(history, words):
    assert symptom(history) is None if words is None else words in symptom(history)


@pytest.fixture
def run_to(pretrained):
    """Trains for real, with the validation errors given by step."""

    def run(folder, steps, errors, every=2, patience=2, **settings):
        class Counting(MakeupObjective):
            def optimiser(self, name):
                optimisers[name] = super().optimiser(name)
                return optimisers[name]

        class Scripted(MakeupValidator):
            def errors(self, results, batch):
                step = int(next(iter(optimisers["generator"].state.values()))["step"])
                return torch.tensor([1.0 if torch.equal(results, self.trivial(batch)) else errors[step]])

        optimisers = {}
        own = tiny_run(steps=steps, validation={"every": every, "patience": patience, "pictures": 1}, **settings)
        train(
            dataclasses.replace(tiny_job(own, pretrained, folder, Counting), validator=lambda _: Scripted(None, None)),
            CPU,
        )
        state = read_checkpoint(checkpoint_path(folder, steps))
        return Watch(own.validation, state).chosen(state)

    return run


ERRORS = {1: 0.1, 2: 0.5, 3: 0.1, 4: 0.3, 5: 0.1, 6: 0.4, 7: 0.5}


def test_the_best_weights_are_those_of_their_step_wherever_the_run_was_stopped(run_to, tmp_path):
    assert run_to(tmp_path / "broken", 3, ERRORS, checkpoint_every=1)[0] == 3
    run_to(tmp_path / "broken", 4, ERRORS)
    wanted = {
        key: own.clone()
        for key, own in averaged_weights(read_checkpoint(checkpoint_path(tmp_path / "broken", 4))).items()
    }
    for name, every in (("broken", 5), ("unbroken", 99)):
        step, weights = run_to(tmp_path / name, 7, ERRORS, checkpoint_every=every)
        assert step == 4
        torch.testing.assert_close(dict(weights), wanted, rtol=0, atol=0)
    for name in ("step-00000007.safetensors", "validation.csv"):
        assert (tmp_path / "broken" / name).read_bytes() == (tmp_path / "unbroken" / name).read_bytes()
    assert (
        tmp_path / "broken/validation.csv"
    ).read_text() == "step,baseline,color_error\n2,1,0.5\n4,1,0.3\n6,1,0.4\n7,1,0.5\n"


def test_a_sustained_collapse_stops_the_run_and_both_remedies_work(run_to, tmp_path):
    errors = {1: 0.2, 2: 0.95, 3: 0.3, 4: 0.95, 5: 0.95, 6: 0.95, 7: 0.1}
    with pytest.raises(DranError, match=r"stopped at step 5.*lost most.*0\.2 at step 1.*set steps to 5"):
        run_to(tmp_path, 7, errors, every=1)
    assert checkpoints_up_to(tmp_path, 99) == [checkpoint_path(tmp_path, 5)]
    assert run_to(tmp_path, 5, errors, every=1)[0] == 1
    assert run_to(tmp_path, 7, errors, every=1, patience=0)[0] == 7


def test_a_generator_that_really_saturates_is_stopped(pretrained, tmp_path):
    run = demo_run("faces", steps=60, learning_rate=3, validation={"every": 5, "patience": 2, "pictures": 8})
    validator = SynthesisValidator(Data(FACE), Instruments(pretrained, False, CPU))
    job = job_of(run, drawn_faces(8, 32, made_up=True), pretrained, tmp_path)
    with pytest.raises(DranError, match=r"collapsed.*Lower the learning rates"):
        train(dataclasses.replace(job, validator=lambda device: validator), CPU)
