import shutil

import pytest

from dranmodel.errors import DranError
from stages.params.load import load_params
from tests.support import ROOT, Workspace, contents


@pytest.mark.unit
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"runs.makeup.stpes": 5}, r"runs\.makeup\.stpes: unknown key; did you mean steps\?"),
        ({"runs.makeup.network.colour": 5}, r"runs\.makeup\.network\.colour: unknown key; choose from width"),
        ({"clutser": {}}, "clutser: unknown key; did you mean cluster"),
        ({"runs.makeup.steps": None}, r"runs\.makeup\.steps: is required"),
        ({"datasets.mt.path": "unset"}, r"datasets\.mt\.path: is required"),
        ({"runs.makeup.steps": 0}, "steps: is 0; must be greater than 0"),
        ({"runs.makeup.steps": True}, "steps: is True; must be a valid integer"),
        ({"runs.makeup.learning_rate": True}, "learning_rate: is True; must be a number"),
        ({"runs.makeup.learning_rate": 0}, "learning_rate: is 0; must be greater than 0"),
        ({"datasets.mt.test_share": False}, "test_share: is False; must be a number"),
        ({"runs.parser.accumulation": 3}, r"runs\.parser\.accumulation: is 3, which does not divide batch_size = 8"),
        ({"runs.makeup.network.levels": {"lips": ["halve"]}}, r"levels\.lips\.0: is 'halve'.*integer, or.*'half'"),
        ({"datasets.mt.size": 16}, r"datasets\.mt\.size: is 16.*at least 32"),
        ({"datasets.mt.size": 50}, r"datasets\.mt\.size: is 50.*multiple of 4"),
        ({"datasets.mt.size": 100_000}, r"datasets\.mt\.size: is 100000.*2048"),
        ({"datasets.mt.labels": "bisnet"}, r"datasets\.mt\.labels.*bisenet"),
        ({"datasets.mt.test_share": 0.99}, r"datasets\.mt: test_share and validation_share"),
        ({"runs.makeup.dataset": "tm"}, r"runs\.makeup\.dataset: is 'tm'.*\(mt"),
        ({"runs.makeup.dataset": "cityscapes"}, "choose a dataset of faces"),
        ({"runs.makeup.eval_dataset": "morph"}, r"datasets\.morph\.size: is 64; runs\.makeup needs at least"),
        ({"runs.faces.size": 50}, r"runs\.faces\.size: is 50.*multiple of 4"),
        ({"runs.makeup.task": "makup"}, "'makup'; choose from 'makeup'"),
        ({"datasets.celebamask_hq.labels": "parser"}, "would label its own training set"),
        ({"datasets.cityscapes.labels": "parser"}, "needs one like cityscapes, cityscapes_train"),
        ({"datasets.mt.pattern": "{subject}_*"}, "pattern applies to the folder layout only"),
        ({"runs.faces.network.levels": {"hiar": [1]}}, "names hiar; choose from background"),
        ({"datasets.cityscapes.size": 16}, r"runs\.streets it must be .*at least 32"),
        ({"datasets.rafd.size": 8}, r"runs\.expression it must be .*at least 16"),
        ({"parsers.parser.path": "ready.onnx"}, "an ONNX parser needs `labels`"),
        ({"cluster.address": "10.0.0.1:6379"}, "cluster: address is '10.0.0.1:6379'.*http://HOST:8265"),
        ({"cluster.address": "http://head:8265"}, "cluster: a cluster needs `storage`"),
        ({"cluster.storage": "shared/dran"}, "cluster: storage is 'shared/dran'.*absolute"),
        ({"cluster.storage": "s3://key:secret@bucket"}, "^(?!.*secret)(?s:.*)storage must not hold a user or a key"),
        ({"cluster.wait": 60}, "set device to cuda or cpu"),
        ({"demo": {"a; rm b": {"layout": "mt", "photos": 1}}}, "a; rm b.*pattern"),
    ],
)
def test_a_fault_is_named_with_its_remedy(tmp_path, changes, message):
    shutil.copy(ROOT / "params.yaml", tmp_path)
    Workspace(tmp_path).set(changes)
    with pytest.raises(DranError, match=message):
        load_params(tmp_path / "params.yaml")


@pytest.mark.unit
@pytest.mark.parametrize(("text", "message"), [("runs: [", "line 1"), ("a: 1\na: 2", "duplicate key"), ("", "dict")])
def test_broken_yaml_is_refused(tmp_path, text, message):
    (tmp_path / "params.yaml").write_text(text)
    with pytest.raises(DranError, match=message):
        load_params(tmp_path / "params.yaml")


@pytest.mark.unit
def test_all_unknown_keys_are_listed_with_the_other_errors(tmp_path):
    keys = ["clutser", "runs.makeup.stpes", "runs.makeup.sede", "runs.makeup.network.colour", "datasets.mt.szie"]
    shutil.copy(ROOT / "params.yaml", tmp_path)
    Workspace(tmp_path).set(dict.fromkeys(keys, 1) | {"runs.makeup.steps": 0})
    with pytest.raises(DranError, match=r"runs\.makeup\.steps: is 0") as raised:
        load_params(tmp_path / "params.yaml")
    assert [key for key in keys if f"\n  {key}: unknown key" not in str(raised.value)] == []


@pytest.mark.unit
@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["exclude: [anna]", "exclude: [tom]"], r"datasets\.mine\.exclude: duplicate key on lines 9 and 10"),
        (["<<: {size: 64}"], r"datasets\.mine\.<<: duplicate key on lines 7 and 9"),
        (["table: {<<: {file: a.csv}, photo: a, 'photo': b}"], r"datasets\.mine\.table\.photo: duplicate key"),
    ],
)
def test_a_repeated_key_beside_a_merge_is_rejected(tmp_path, lines, message):
    text = """defaults: &dataset {test_list: splits/default.txt, layout: mt, path: raw, labels: mt}
demo: {}
parsers: {}
runs: {}
datasets:
  mine:
    <<: *dataset
    layout: folder
"""
    (path := tmp_path / "params.yaml").write_text(text)
    assert load_params(path).datasets["mine"].layout == "folder"
    path.write_text(text + "".join(f"    {line}\n" for line in lines))
    with pytest.raises(DranError, match=message):
        load_params(path)


@pytest.mark.unit
def test_the_environment_overrules_the_cluster(monkeypatch):
    for name, value in {"ADDRESS": "http://head:8265", "WORKERS": "8", "STORAGE": "s3://a/b", "DEVICE": ""}.items():
        monkeypatch.setenv(f"DRAN_CLUSTER_{name}", value)
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://store:9000")
    cluster = load_params(ROOT / "params.yaml").cluster
    assert (cluster.address, cluster.workers, cluster.device) == ("http://head:8265", 8, "auto")
    assert (cluster.storage, cluster.endpoint) == ("s3://a/b", "http://store:9000")
    monkeypatch.setenv("DRAN_CLUSTER_WORKERS", "eight")
    with pytest.raises(DranError, match=r"cluster\.workers: is 'eight'.*DRAN_CLUSTER_WORKERS"):
        load_params(ROOT / "params.yaml")


@pytest.mark.unit
def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    text = (ROOT / "params.yaml").read_text()
    (tmp_path / "params.yaml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert load_params(tmp_path / "params.yaml") == load_params(ROOT / "params.yaml")


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"runs.makeup.stpes": 5}, ["runs.makeup.stpes", "steps"]),
        pytest.param(
            {"datasets.mt.path": None, "datasets.mt.pth": "data/demo/mt"},
            ["datasets.mt.pth", "path"],
            marks=pytest.mark.slow,
        ),
        ({"datasets.mt.path": "no/such"}, ["datasets.mt.path", "no/such"]),
        pytest.param({"datasets.mt.test_list": "no.txt"}, ["datasets.mt.test_list", "no.txt"], marks=pytest.mark.slow),
        pytest.param({"datasets.mt.size": 30}, ["datasets.mt.size", "32"], marks=pytest.mark.slow),
    ],
)
def test_dvc_repro_refuses_before_it_touches_any_output(workspace, changes, words):
    def outputs():
        return [contents(workspace.root / name) for name in ("data", "models", "metrics", "reports")]

    before = outputs()
    workspace.set(changes)
    workspace.run("dvc", "repro", "evaluate@makeup").refused(*words)
    assert outputs() == before


def test_a_fresh_workspace_refuses_before_it_downloads_or_draws(tmp_path):
    workspace = Workspace.fresh(tmp_path / "fresh")
    workspace.set({"runs.makeup.stpes": 5})
    workspace.run("dvc", "repro").refused("stpes")
    assert not (workspace.root / "pretrained").exists()
    assert not (workspace.root / "data").exists()
