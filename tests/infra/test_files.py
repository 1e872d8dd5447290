"""The launcher files and manifests, as written and as filled in. No cloud is ever called."""

import json
import os
import tomllib
from importlib import metadata
from pathlib import Path

import jsonschema
import pytest
import yaml

from dranmodel.errors import DranError
from infra.targets import Kubernetes, Launched
from infra.templates import FOLDER, write
from tests.support import ROOT

LAUNCHERS = ("aws", "gcp", "on-premises")


@pytest.fixture(autouse=True)
def _filled(filled_blanks, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def as_read(documents):
    """By the parser that Ray uses."""
    return list(yaml.safe_load_all(write("any", documents).read_text()))


@pytest.mark.unit
@pytest.mark.parametrize(("name", "spot"), [*((name, False) for name in LAUNCHERS), ("aws", True), ("gcp", True)])
def test_a_launcher_file_fits_rays_schema_and_opens_nothing(name, spot):
    schema = json.loads(metadata.distribution("ray").locate_file("ray/autoscaler/ray-schema.json").read_text())
    (config,) = as_read(Launched(name, spot).documents())
    for own in (config, yaml.safe_load((FOLDER / f"{name}.yaml").read_text())):
        jsonschema.validate(own, schema)
    assert "${" not in json.dumps(config)
    assert config["auth_mode"] == "token"
    assert config["setup_commands"] == config["head_setup_commands"] == []  # Ray's would install a nightly build.
    assert "--dashboard-host=127.0.0.1" in config["head_start_ray_commands"][-1]
    assert all("--disable-usage-stats" in config[f"{own}_start_ray_commands"][-1] for own in ("head", "worker"))
    if name == "on-premises":
        return
    assert config["provider"]["use_internal_ips"] is True
    head, workers = (config["available_node_types"][own] for own in (config["head_node_type"], "gpu"))
    assert (workers["min_workers"], workers["max_workers"]) == (0, config["max_workers"])
    assert ["spot" in json.dumps(own).lower() for own in (head, workers)] == [False, spot]
    needed = {"SecurityGroupIds", "IamInstanceProfile"} if name == "aws" else {"networkInterfaces", "serviceAccounts"}
    assert all(needed <= own["node_config"].keys() for own in (head, workers))
    assert "accessConfigs" not in json.dumps(config)


@pytest.mark.unit
def test_the_manifests_need_the_token_scale_to_zero_and_fall_under_the_policy():
    (policy, cluster), (_, job) = as_read(Kubernetes().documents()), as_read(Kubernetes().job_documents())
    spec, (group,) = cluster["spec"], cluster["spec"]["workerGroupSpecs"]
    assert (job["spec"]["rayClusterSpec"], job["spec"]["shutdownAfterJobFinishes"]) == (spec, True)
    assert (spec["authOptions"]["mode"], spec["headGroupSpec"]["serviceType"]) == ("token", "ClusterIP")
    assert (spec["enableInTreeAutoscaling"], group["minReplicas"]) == (True, 0)
    for own in (spec["headGroupSpec"], group):
        assert own["template"]["metadata"]["labels"] == policy["spec"]["podSelector"]["matchLabels"]


def closed(schema):
    """Kubernetes refuses unknown fields, which JSON Schema allows by default."""
    if isinstance(schema, dict):
        inner = {key: closed(value) for key, value in schema.items()}
        return (
            {"additionalProperties": False} | inner
            if inner.get("type") == "object" and "properties" in inner
            else inner
        )
    return schema


@pytest.mark.skipif("KUBERAY_CRDS" not in os.environ, reason="set KUBERAY_CRDS to KubeRay's config/crd/bases folder")
def test_the_manifests_fit_kuberays_schema():
    raw = [yaml.safe_load((FOLDER / f"kubernetes/{name}.yaml").read_text()) for name in ("cluster", "job")]
    for manifest in (*raw, as_read(Kubernetes().documents())[1], as_read(Kubernetes().job_documents())[1]):
        crd = yaml.safe_load(Path(os.environ["KUBERAY_CRDS"], f"ray.io_{manifest['kind'].lower()}s.yaml").read_text())
        (version,) = (own for own in crd["spec"]["versions"] if f"ray.io/{own['name']}" == manifest["apiVersion"])
        validator = jsonschema.Draft7Validator(closed(version["schema"]["openAPIV3Schema"]))
        validator.validate(manifest)
        assert not validator.is_valid(manifest | {"spec": manifest["spec"] | {"rayVersoin": "2"}})


@pytest.mark.unit
def test_rays_version_stands_in_one_place():
    version = Kubernetes().documents()[1]["spec"]["rayVersion"]
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert f"ray[default,train]=={version}" in extras["pipeline"]
    files = [FOLDER / "Dockerfile", *FOLDER.rglob("*.yaml"), *FOLDER.glob("*.py")]
    assert not [path for path in files if version in path.read_text()]


@pytest.mark.unit
def test_blanks_that_are_unset_or_would_be_run_are_named_together(monkeypatch):
    monkeypatch.delenv("DRAN_AWS_SUBNET")
    monkeypatch.setenv("DRAN_IMAGE", "image; echo")
    with pytest.raises(DranError, match=r"infra/aws\.yaml needs DRAN_AWS_SUBNET, DRAN_IMAGE; set each"):
        Launched("aws", False).documents()
