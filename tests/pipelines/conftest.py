"""Teams with a bare git repository and a real S3 server each, on a network that has no way out."""

import json
import shutil
import subprocess

import pytest

from stages.versions import Registry
from tests.network import BUCKET, ENDPOINT, OWN_NETWORK, Network
from tests.support import Workspace, documented, require


class Team(Workspace):
    def __init__(self, root, network, name):
        super().__init__(root)
        self.network, self.repository = network, network.folder / f"{name}.git"
        self.variables = network.keys | {"AWS_ENDPOINT_URL": ENDPOINT, "AWS_EC2_METADATA_DISABLED": "true"}
        self.variables |= {"REPOSITORY": str(self.repository), "STORAGE": f"s3://{BUCKET}/{name}"}
        subprocess.run(["git", "init", "--quiet", "--bare", self.repository], check=True)

    def run(self, *command, **options):
        return super().run(*self.network.inside, *command, **self.variables | options)

    def shell(self, script, **options):
        return self.run("sh", "-ec", script, **options)

    def follow(self, section, page="versions", **options):
        """Run the commands of a section of the guide."""
        return self.shell(self.commands(section, page)[0], **options).succeeded()

    @staticmethod
    def commands(section, page):
        return documented(f"docs/{page}.md", section)

    def published(self):
        """The registry as teammates see it."""
        shutil.rmtree(clone := self.repository.with_suffix(".seen"), ignore_errors=True)
        subprocess.run(["git", "clone", "--quiet", self.repository, clone], check=True)
        return Registry(clone)

    def read(self, name):
        return json.loads((self.root / name).read_text())


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    require("weed", "version")
    require(*OWN_NETWORK, "ip", "link", "add", "hub", "type", "bridge")
    with Network(tmp_path_factory.mktemp("network")) as network:
        network.open()
        network.start_s3()
        yield network


@pytest.fixture(scope="module")
def new_team(reproduced, network):
    """Its photos are raw files, in neither git nor DVC. Ray has tests of its own, and would triple these ones' time."""

    def team(name, changes):
        own = Team(reproduced[0].copy(network.folder / name).root, network, name)
        (own.root / "data/demo").rename(own.root / "data/raw")
        usual = {
            "demo": {},
            "datasets.mt.path": "data/raw/mt",
            "datasets.mt.size": 64,  # At 32 pixels, eye makeup is too small to learn.
            "runs.makeup.network.width": 8,
            "cluster.address": "none",
            "runs.makeup.precision": "fp32",
        }
        own.set(usual | {"runs.makeup.checkpoint_every": 1000, "runs.makeup.learning_rate": 0.003} | changes)
        own.commit()
        return own

    return team
