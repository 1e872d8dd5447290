"""Choose a makeup run's objective by its recipe."""

from pathlib import Path

from dranmodel.makeup.config import MakeupRun
from dranmodel.makeup.fast.objective import AlignedObjective
from dranmodel.makeup.paper.objective import MakeupObjective
from dranmodel.training.objective import Data, Objective


def create_objective(run: MakeupRun, data: Data, pretrained: Path) -> Objective:
    objective_class = AlignedObjective if run.recipe == "fast" else MakeupObjective
    return objective_class(run, data, pretrained)


OBJECTIVE = create_objective
