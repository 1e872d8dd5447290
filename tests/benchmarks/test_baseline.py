import copy

import pytest
import torch

from benchmarks.plain_makeup import PlainTrainer
from dranmodel.makeup.paper.objective import MakeupObjective
from dranmodel.regions.schemes import FACE
from dranmodel.training.learner import Learner
from dranmodel.training.objective import Data
from tests.support import as_batch, drawn_faces, tiny_run


def test_the_batched_step_gives_the_losses_of_the_plain_one(pretrained):
    """This checks both: the baseline does the same work, and the real step weighs each direction rightly."""
    objective, cpu = MakeupObjective(tiny_run(), Data(FACE), pretrained), torch.device("cpu")
    objective.discriminators.eval()  # Freezes spectral norm, whose iterations the two count differently.
    for parameter in objective.generator.transfers.parameters():
        torch.nn.init.normal_(parameter, std=0.2)
    plain, learner = PlainTrainer(copy.deepcopy(objective), cpu), Learner(objective, cpu, torch.float32, 0.9)
    for seed in range(2):
        batch = as_batch([*drawn_faces(2, 64, False, seed), *drawn_faces(2, 64, True, seed)])
        expected, actual = plain.step(batch), learner.step(batch)
        assert {name: actual[f"generator/{name}"].item() for name in expected} == pytest.approx(expected, rel=2e-3)
