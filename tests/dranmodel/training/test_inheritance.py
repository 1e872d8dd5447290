import pytest
import torch

from dranmodel.errors import DranError
from dranmodel.regions.schemes import FACE
from dranmodel.store.folder import ADVERSARIES, ModelCard, save_model
from dranmodel.training.inheritance import inherit
from dranmodel.training.objective import Data
from dranmodel.translation.objective import TranslationObjective
from dranmodel.weights import write_tensors
from tests.support import demo_run

pytestmark = pytest.mark.unit

RUN, OLD, NEW = demo_run("age"), Data(FACE, ("old", "young")), Data(FACE, ("baby", "old", "young"))


@pytest.fixture
def parent(tmp_path):
    objective = TranslationObjective(RUN, OLD, None)
    save_model(tmp_path / "m", ModelCard.of(RUN, 64, 64, FACE, OLD.domains, "", True), objective.generator.state_dict())
    write_tensors(tmp_path / "m" / ADVERSARIES, objective.discriminator.state_dict(prefix="discriminator."))
    return objective.networks.state_dict()


def test_domains_keep_their_rows_by_name_and_the_discriminator_comes_too(parent, tmp_path):
    child = TranslationObjective(RUN, NEW, None)
    fresh = child.discriminator.head.weight[0].clone()
    inherit(child, NEW, "translation", tmp_path / "m")
    for name, tensor in child.networks.state_dict().items():
        assert torch.equal(tensor[1:] if name in child.per_domain else tensor, parent[name])
    assert torch.equal(child.discriminator.head.weight[0], fresh)


def test_an_older_folder_gives_the_generator_alone(parent, tmp_path):
    (tmp_path / "m" / ADVERSARIES).unlink()
    inherit(child := TranslationObjective(RUN, OLD, None), OLD, "translation", tmp_path / "m")
    same = {name for name, tensor in child.networks.state_dict().items() if torch.equal(tensor, parent[name])}
    assert {name for name in parent if name.startswith("generator.")} <= same
    assert "discriminator.head.weight" not in same


def test_other_shapes_are_refused(parent, tmp_path):
    child = TranslationObjective(demo_run("age", discriminator={"width": 2}), OLD, None)
    with pytest.raises(DranError, match=r"does not fit .* such as discriminator\."):
        inherit(child, OLD, "translation", tmp_path / "m")
