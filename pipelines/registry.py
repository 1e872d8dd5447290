"""Register versions, and move them between stages. Nothing here leaves the machine."""

import json
import re
from pathlib import Path
from typing import Any

from dvc.annotations import Artifact
from dvc.repo import Repo
from gto import api as gto
from gto.constants import assert_name_is_valid

from dranmodel.errors import DranError, UnsupportedFormatError
from dranmodel.files import replacing
from dranmodel.workspace.wheel import Wheel
from pipelines.git import git, note_unpushed
from stages import paths
from stages.params.load import load_params
from stages.params.schema import Params
from stages.shards.manifest import read_manifest
from stages.summary import aligned, figure, read_metrics
from stages.versions import CANDIDATE, FORMAT, PRODUCTION, SHARDS, Registry, Version, explained

_RECORDS = ("dvc.lock", "dvc.yaml", "params.yaml", "metrics", "labels", "splits", ".dvc/config", paths.SHARDS / "*.dvc")
_SECRET = re.compile(
    r"^\s*(\w*(?:secret\w*|password|passphrase|token|account_key|connection_string))\s*=", re.MULTILINE
)
_CODE = (paths.LIBRARY, "stages", paths.VENDOR)


def _model_card(key: str) -> dict[str, Any]:
    model, metrics = json.loads((paths.MODELS / key / "model.json").read_bytes()), read_metrics(key)
    weights, scored_on = metrics["inputs"]
    facts = {name: model[name] for name in ("task", "demo", "data_version", "terms", "parent", "pretrained", "step")}
    scores = {own["name"]: own["value"] for own in metrics["results"] if (own["group"], own["of"]) == (None, "model")}
    return {"content": weights["version"], **facts, "run": model["run"], "scored_on": scored_on, "scores": scores}


def _dataset_card(params: Params, key: str) -> dict[str, Any]:
    header, rows = read_manifest(paths.SHARDS / key)
    facts = {"demo": header.demo, "terms": [header.terms], "photos": len(rows), "size": header.height}
    return {"content": header.version, **facts, "labels": params.datasets[key].labels}


def _artifact(params: Params, name: str) -> tuple[Artifact, str]:
    """And the stage that completes it."""
    if name in params.runs:
        return Artifact(path=(paths.MODELS / name).as_posix(), type="model"), f"evaluate@{name}"
    if name.endswith(SHARDS) and (key := name.removesuffix(SHARDS)) in params.datasets:
        return Artifact(path=(paths.SHARDS / key).as_posix(), type="dataset"), f"shard@{key}"
    names = [*params.runs, *(key + SHARDS for key in params.datasets)]
    raise DranError(f"there is no {name!r} to register; choose from {', '.join(names)}")


def _declare(name: str, artifact: Artifact) -> None:
    """As one line. DVC would lay the whole file out anew, and every upgrade would then conflict with it."""
    before, _, listed = (file := Path("dvc.yaml")).read_text(encoding="utf-8").partition("\nartifacts:\n")
    line = f"  {json.dumps(name)}: {{type: {artifact.type}, path: {artifact.path}}}\n"
    with replacing(file) as draft:
        draft.write_text(f"{before}\nartifacts:\n{line}{listed}", encoding="utf-8")


def commit_records(message: str) -> None:
    """Only what DVC and the stages record: anything else that is staged stays so."""
    if secret := _SECRET.search(Path(".dvc/config").read_text(encoding="utf-8")):
        raise DranError(f".dvc/config, which goes into git, holds a {secret[1]}; move it to .dvc/config.local")
    changes = git("ls-files", "-z", "--others", "--modified", "--exclude-standard", "--", *_RECORDS).split("\0")[:-1]
    if changes:
        git("add", "--", *changes)
    if staged := git("diff", "-z", "--cached", "--name-only", "--no-renames", "--", *_RECORDS).split("\0")[:-1]:
        git("commit", "--quiet", "--message", message, "--", *staged)


def register(name: str) -> Version:
    """The workspace's model or shards, unless a version has them already."""
    params = load_params()
    artifact, stage = _artifact(params, name)
    if changed := [str(part) for part in _CODE if git("status", "--porcelain", "--", part)]:
        raise DranError(f"a version names its code by a commit; commit the changes in {' and '.join(changed)} first")
    if (pinned := Wheel.pinned(Path())) and pinned.code() != Wheel.installed().code():
        raise DranError("the library differs from the pinned one; run `make install`, or pin it: `dran init --upgrade`")
    with explained(f"register {name}"), Repo() as repo:
        assert_name_is_valid(name)
        # Upstream stages are left out: a team that has only the shards lacks their raw files.
        stages = [stage, f"train@{name}"] if artifact.type == "model" else [stage]
        if repo.status(stages):
            raise DranError(f"{name} is not up to date; run `dvc repro {stage}` first")
        card = _model_card(name) if artifact.type == "model" else _dataset_card(params, name.removesuffix(SHARDS))
        earlier = Registry().versions(name)
        if same := [version for version in earlier if version.card.get("content") == card["content"]]:
            print(f"{same[0]} is this already.")
            return same[0]
        if name not in repo.artifacts.read().get("dvc.yaml", {}):
            _declare(name, artifact)
        commit_records(f"Record {name}")
        number = {"bump_minor": True} if earlier else {"version": "v1.0.0"}
        note_unpushed(gto.register(".", name, "HEAD", message=json.dumps({"format": FORMAT} | card), **number).tag)
    version = Registry().find(name)
    assign(version, CANDIDATE)
    return version


def assign(version: Version, stage: str) -> None:
    with explained(f"make {version} {stage}"):
        note_unpushed(gto.assign(".", version.name, stage, version=version.number, force=True).tag)
    print(f"{version} is {stage}.")


def promote(reference: str) -> None:
    version = (registry := Registry()).find(reference)
    if registry.holders(version.name, PRODUCTION)[:1] == [version]:
        print(f"{version} is {PRODUCTION} already.")
    else:
        assign(version, PRODUCTION)


def roll_back(name: str) -> None:
    (registry := Registry()).find(f"{name}#{PRODUCTION}")
    current, *earlier = registry.holders(name, PRODUCTION)
    if not earlier:
        raise DranError(f"no version was {PRODUCTION} before {current}; promote the one that you want")
    with explained(f"roll {name} back"):
        note_unpushed(gto.unassign(".", name, stage=PRODUCTION, version=current.number, force=True).tag)
    assign(earlier[0], PRODUCTION)  # Anew, because `dvc artifacts get` takes the newest tag, even an unassigning one.


def listing(registry: Registry, name: str | None) -> str:
    rows = [["version", "stage", "commit", "data", ""]]
    for version in registry.versions(name):
        stages = [own for own in (PRODUCTION, CANDIDATE) if registry.holders(version.name, own)[:1] == [version]]
        cells = [str(version), "".join(stages[:1]), version.commit[:8]]
        try:
            card = version.card
        except UnsupportedFormatError as error:
            rows.append([*cells, "", str(error)])
            continue
        facts = [f"{score} {figure(value)}" for score, value in list(card.get("scores", {}).items())[:2]]
        facts += [f"{card['photos']} photos"] if "photos" in card else []
        facts += ["demo"] * card.get("demo", False)
        rows.append([*cells, version.data_version[:8], ", ".join(facts)])
    return "\n".join(aligned(rows)) if rows[1:] else f"No version{f' of {name}' if name else ''} is registered."


def fetch(registry: Registry, reference: str, target: Path) -> None:
    if target.exists():
        raise DranError(f"{target} exists; name a new folder")
    registry.fetch(version := registry.find(reference), target)
    print(f"Fetched {version} to {target}.", *(f"Terms: {own}" for own in version.card.get("terms", ())), sep="\n")
