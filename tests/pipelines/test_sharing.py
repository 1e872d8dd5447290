"""Two teams follow docs/versions.md. The tests build on one another."""

import json

import numpy as np
import pytest

import dranmodel
from stages.shards.read import ShardSet
from stages.versions import Registry
from tests.support import contents


@pytest.fixture(scope="module")
def first(new_team):
    team = new_team("first", {"runs.makeup.steps": 150})
    team.output = team.follow("Register and push").output
    return team


def picture(model, raw):
    photos = [next((raw / "images" / own).iterdir()) for own in ("non-makeup", "makeup")]
    masks = {photo: raw / "segs" / photo.parent.name / photo.name for photo in photos}
    return np.asarray(dranmodel.load(model).transfer(*photos, masks=masks, labels="mt"))


def test_a_card_says_what_made_the_version(first):
    version = first.published().find("makeup#production")
    card, metrics = version.card, first.read("metrics/makeup.json")
    assert (str(version), version.commit) == ("makeup@v1.0.0", first.run("git", "rev-parse", "HEAD").output.strip())
    assert card["data_version"] == first.published().find("mt-shards").card["content"]
    assert (card["run"]["steps"], card["scores"]["look_error.total"]) == (150, metrics["look_error"]["total"]["model"])
    assert "no real person" in card["terms"][0]
    assert card["pretrained"]["vgg16"].startswith("timm/vgg16.tv_in1k@")
    assert version.described() in first.output
    assert f"look_error.total {card['scores']['look_error.total']:.4f}" in first.output


def test_a_fresh_clone_with_read_only_keys_retrains_nothing(first, network, tmp_path):
    script = 'git clone --quiet "$REPOSITORY" "$0"; cd "$0"; dvc repro --pull'
    output = first.run("sh", "-ec", script, tmp_path / "clone", **network.reader).succeeded().output
    assert "> python -m stages.train" not in output
    assert contents(tmp_path / "clone/models") == contents(first.root / "models")
    assert not (tmp_path / "clone/data/raw").exists()


def test_another_team_fetches_imports_and_fine_tunes_to_its_own_remote(first, new_team, network):
    second = new_team("second", {"runs.makeup.steps": 10, "runs.makeup.seed": 1})
    second.shell("rm -r data/raw data/shards/mt .dvc/cache").succeeded()
    second.follow("Use another team's work", REPOSITORY=str(first.repository), **network.reader)
    raw = first.root / "data/raw/mt"
    assert np.array_equal(picture(second.root / "build/their-model", raw), picture(first.root / "models/makeup", raw))

    second.set({"datasets": {}, "runs.makeup.dataset": "theirs", "runs.makeup.eval_dataset": "theirs"})
    scratch = second.copy(network.folder / "scratch")
    scratch.set({"runs.makeup.start_from": None})
    scratch.run("sh", "-ec", "python -m stages.train makeup; python -m stages.evaluate makeup").succeeded()
    second.run("dvc", "repro", **network.reader).succeeded()
    tuned, fresh = (
        json.loads((own.root / "metrics/makeup.json").read_text())["results"][0] for own in (second, scratch)
    )
    assert tuned["value"] < 0.9 * fresh["value"]

    second.shell('git remote add origin "$REPOSITORY"; python -m pipelines register makeup').succeeded()
    second.run("python", "-m", "pipelines", "push").refused("no DVC remote is set")
    second.shell('dvc remote add --default ours "$STORAGE"').succeeded()
    second.run("python", "-m", "pipelines", "push", "--commit", **network.reader).refused("cannot push")
    second.run("python", "-m", "pipelines", "push").succeeded()
    parent = second.published().find("makeup").card["parent"]
    assert (parent["model"], parent["repository"]) == ("makeup@v1.0.0", str(first.repository))
    theirs = next((second.root / "data/shards/theirs").glob("*.tar"))
    digest = second.run("md5sum", theirs).output.split()[0]
    assert [name.split("/")[1] for name in network.stored() if name.endswith(digest[2:])] == ["first"]


def test_rollback_restores_the_earlier_model_also_for_dvcs_own_command(first, tmp_path):
    before = (first.root / "models/makeup/model.safetensors").read_bytes()
    first.set({"runs.makeup.steps": 2, "runs.makeup.learning_rate": 1e-9, "datasets.mt.validation_share": 0.21})
    first.run("python", "-m", "pipelines", "register", "makeup").refused("not up to date")
    output = first.follow("Compare, promote and roll back").output
    assert "models/makeup is not to replace makeup@v1.0.0: look_error.total is worse." in output
    assert [str(own) for own in Registry(first.root).holders("makeup", "production")] == ["makeup@v1.0.0"]
    first.run("dvc", "artifacts", "get", ".", "makeup", "--stage", "production", "-o", tmp_path / "got").succeeded()
    assert (tmp_path / "got/model.safetensors").read_bytes() == before
    first.run("python", "-m", "pipelines", "rollback", "makeup").refused("no version was production before")


def test_an_excluded_person_leaves_the_shards_and_gc_keeps_every_version(first, tmp_path):
    rows = ShardSet(first.root / "data/shards/mt").rows
    person = next(row.source for row in rows if row.split == "train")
    first.run("python", "-m", "pipelines", "exclude", "mt", "nobody").refused("no subject or photo named 'nobody'")
    (stray := first.root / ".dvc/cache/files/md5/00" / ("0" * 30)).parent.mkdir(exist_ok=True)
    stray.touch()
    output = first.follow("Exclude a person", PERSON=person.rsplit("/", 1)[1].upper()).output
    for words in ("mt-shards@v1.0.0 holds them", "makeup@v1.0.0 learned from them", "makeup@v1.1.0 learned from"):
        assert words in output
    left = ShardSet(first.root / "data/shards/mt").rows
    assert {row.source for row in rows} - {row.source for row in left} == {person}
    assert not stray.exists()
    first.run("python", "-m", "pipelines", "fetch", "makeup@v1.1.0", tmp_path / "kept").succeeded()


def test_only_todays_remote_gets_files_and_a_deleted_or_taken_tag_is_not_pushed(first, tmp_path):
    first.shell("dvc repro; python -m pipelines register makeup; git push --quiet --delete origin makeup@v1.1.0")
    before = first.network.stored()
    first.shell("dvc remote add --default other ../store").succeeded()
    first.run("python", "-m", "pipelines", "push").refused("relative path")
    first.run("dvc", "remote", "modify", "other", "url", tmp_path / "store").succeeded()
    first.shell("git push --quiet origin HEAD~:refs/tags/makeup@v1.2.0").succeeded()
    first.run("python", "-m", "pipelines", "push").refused("the team has its own makeup@v1.2.0")
    first.shell("git push --quiet --delete origin makeup@v1.2.0; python -m pipelines push").succeeded()
    assert (first.network.stored(), bool(contents(tmp_path / "store"))) == (before, True)
    assert "makeup@v1.1.0\n" not in first.run("git", "ls-remote").output

    # A clone has cached neither that version, whose commit names the old remote, nor a teammate's experiment.
    script = """git clone --quiet "$REPOSITORY" "$0"; cd "$0"; dvc remote add --default other "$1"
    git switch --quiet --detach; echo theirs > result; dvc add result; dvc push result; git add result.dvc
    git -c user.name=Test -c user.email=test@example.com commit --quiet --message experiment
    git push --quiet origin "HEAD:refs/exps/$(git rev-parse HEAD~ | sed 's|..|&/|')/theirs"
    git switch --quiet -; rm -rf result .dvc/cache; python -m pipelines gc --cloud --yes
    python -m pipelines fetch makeup@v1.2.0 kept"""
    first.run("sh", "-ec", script, tmp_path / "clone", tmp_path / "store").succeeded()
    assert b"theirs\n" in contents(tmp_path / "store").values()


def test_keys_stay_out_of_git(first):
    first.run("python", "-m", "pipelines", "import", "mt-shards", "--from", "https://me:key@localhost/x").refused(
        "token"
    )
    first.shell("dvc remote modify team secret_access_key key; python -m pipelines push --commit").refused(
        "config.local"
    )
    first.shell("git checkout .dvc/config").succeeded()


def test_a_version_whose_files_are_lost_is_not_pushed(first):
    first.set({"datasets.mt.size": 36})
    first.shell("dvc repro shard@mt; python -m pipelines register mt-shards").succeeded()
    first.shell("chmod -R u+w .dvc/cache; rm -r .dvc/cache data/shards/mt").succeeded()
    first.run("python", "-m", "pipelines", "push").refused("mt-shards@v1.1.0 are neither here nor in the DVC remote")
    assert [str(own) for own in first.published().versions("mt-shards")] == ["mt-shards@v1.0.0"]
