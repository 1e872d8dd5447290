import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
from itertools import groupby

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
from PIL import Image

from dranmodel.errors import DranError
from dranmodel.regions.convert import renumber
from dranmodel.regions.schemes import FACE, SCHEMES
from dranmodel.training.checkpoints import checkpoint_path
from dranmodel.training.loop import train
from stages import parallel, paths
from stages.jobs import Training
from stages.shards import convert
from stages.shards.read import ShardSet
from stages.shards.write import plan_shards
from stages.sources.record import Record
from tests.processes import on_workers
from tests.support import ROOT, contents, draw_mt_folder, require, sharded, tiny_run


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return draw_mt_folder(tmp_path_factory.mktemp("mt"), range(20))


@pytest.fixture
def raw(original, tmp_path):
    return shutil.copytree(original, tmp_path / "raw")


@pytest.fixture
def build(raw, tmp_path):
    def run(name="shards", test_list=b"", **settings):
        (tmp_path / "test.txt").write_bytes(test_list)
        base = {"layout": "mt", "path": raw, "labels": "mt", "test_list": tmp_path / "test.txt", "size": 32}
        return sharded(tmp_path / "out" / name, **base | settings)

    return run


def samples(shards):
    return sorted((row.domain, row.split, row.content) for row in shards.rows)


@pytest.mark.unit
def test_stock_webdataset_reads_the_photos_masks_and_facts(build, raw):
    import webdataset

    shards = build(size=257)
    manifest = pq.read_table(shards.folder / "manifest.parquet").to_pylist()
    rows = {row["key"]: row for row in manifest}
    assert {"key", "split", "shard", "source", "domain", "subject"} <= set(manifest[0])
    urls = [str(path) for path in shards.folder.glob("*.tar")]
    for sample in webdataset.WebDataset(urls, shardshuffle=False):
        row = rows.pop(sample["__key__"])
        facts = {"source": row["source"], "domain": row["domain"], "subject": None, "labelled_by": "dataset"}
        assert json.loads(sample["json"]) == facts
        photo, mask = (np.asarray(Image.open(io.BytesIO(sample[field]))) for field in ("png", "mask.png"))
        original = np.asarray(Image.open(raw / row["source"].replace("images", "segs")))
        assert np.array_equal(mask == FACE.regions["nose"], original == 6)
        assert np.abs(photo - np.asarray(Image.open(raw / row["source"]).resize((257, 257)), int)).mean() < 2
    assert len(manifest) == 20
    assert not rows


@pytest.mark.unit
def test_reading_by_offset_equals_streaming(build):
    selection = build().select("train", "makeup")
    streamed = list(selection)
    assert len(streamed) == len(selection) > 5
    for index, (photo, mask) in enumerate(streamed):
        assert np.array_equal(photo, selection[index][0])
        assert np.array_equal(mask, selection[index][1])


@pytest.mark.unit
def test_builds_are_byte_identical_whatever_the_place_time_and_thread_count(build, raw, tmp_path, monkeypatch):
    first = build("first")
    moved = shutil.copytree(raw, tmp_path / "elsewhere")
    for path in moved.rglob("*.png"):
        os.utime(path, (1e9, 1e9))
    monkeypatch.setattr(parallel, "usable_cores", lambda: 5)
    assert contents(build("second", path=moved).folder) == contents(first.folder)
    with tarfile.open(next(first.folder.glob("*.tar"))) as tar:
        assert {(member.mtime, member.uid, member.uname, member.mode) for member in tar} == {(0, 0, "", 0o644)}


BUILD = """
import os, sys
from pathlib import Path
from dranmodel.regions.schemes import SCHEMES
from stages.params.schema import Dataset
from stages.shards.build import build_shards
from stages.shards.labelling import Labelling

os.umask(0o077)
dataset = Dataset(layout="mt", path=sys.argv[1], labels="mt", test_list=sys.argv[2], size=32)
build_shards(dataset, Labelling(SCHEMES["mt"]), Path(sys.argv[3]))
"""


def test_another_user_builds_the_same_bytes(build, raw, tmp_path):
    other = ["unshare", "--map-user=4321", "--map-group=4321", "env", "USER=other", "LOGNAME=other", "TZ=Asia/Tokyo"]
    require(*other, "true")
    mine, theirs = build(), tmp_path / "theirs"
    subprocess.run([*other, sys.executable, "-c", BUILD, raw, tmp_path / "test.txt", theirs], cwd=ROOT, check=True)
    assert contents(theirs) == contents(mine.folder)


@pytest.fixture
def plan(raw, pretrained, tmp_path, monkeypatch):
    """Gives the training of a run on the raw files as they are now, in a workspace of its own."""
    monkeypatch.chdir(tmp_path)
    paths.PRETRAINED.symlink_to(pretrained)

    def training(**settings):
        shards = sharded(paths.SHARDS / "mt", layout="mt", path=raw, labels="mt", validation_share=0)
        return Training.planned("makeup", tiny_run(batch_size=2, **settings), shards, validated=False)

    return training


def first_step(training, workspace, folder):
    """Train, and give the step from which it started. Only the first worker knows."""
    os.chdir(workspace)
    reports = []
    train(training.job(folder), torch.device("cpu"), reports.append)
    return reports[0].step if reports else None


def resume_and_run_unbroken(short, long, workspace):
    runs = (short, "broken"), (long, "broken"), (long, "unbroken")
    return [first_step(training, workspace, workspace / name) for training, name in runs]


def test_two_workers_share_one_shard_and_resume_bit_for_bit(plan, tmp_path, monkeypatch):
    short, long = plan(steps=1), plan(steps=3)
    assert len({row.shard for row in ShardSet(paths.SHARDS / "mt").select("train", None).rows}) == 1
    monkeypatch.chdir(ROOT)  # The workers' server imports the tests from where it starts.
    assert on_workers(2, resume_and_run_unbroken, short, long, tmp_path)[0] == [0, 1, 0]
    broken, unbroken = (checkpoint_path(tmp_path / name, 3).read_bytes() for name in ("broken", "unbroken"))
    assert broken == unbroken


def test_other_data_or_another_network_never_continues_from_the_old_checkpoints(plan, raw, tmp_path):
    first, longer, wider = plan(steps=1), plan(steps=2), plan(steps=2, network={"width": 6, "residual_blocks": 1})
    shutil.copy(raw / "images/makeup/drawn-00003.png", raw / "images/makeup/drawn-00002.png")
    trainings = first, wider, plan(steps=2), longer
    assert [first_step(own, tmp_path, own.folder) for own in trainings] == [0, 0, 0, 1]


@pytest.mark.unit
@pytest.mark.parametrize(("labels", "folder"), [("scgan", "parsing"), ("bisenet", "seg1"), ("mt", "parsing")])
def test_every_numbering_gives_the_same_samples(build, raw, labels, folder):
    expected = samples(build("original"))
    for path in (raw / "segs").rename(raw / folder).rglob("*.png"):
        Image.fromarray(renumber(np.asarray(Image.open(path)), SCHEMES["mt"], SCHEMES[labels])).save(path)
    assert samples(build(labels=labels)) == expected


@pytest.mark.unit
def test_a_download_as_people_unpack_it_gives_the_same_samples(build, raw, tmp_path):
    expected = samples(build("clean"))
    for path in list((raw / "images").rglob("*.png")):
        path.rename(path.with_name(path.name.upper()))
        path.with_name(f"._{path.name}").write_bytes(b"resource fork")
    (raw / "images/makeup/Thumbs.db").write_bytes(b"")
    shutil.copytree(raw / "images/makeup", raw / "images/makeup/__MACOSX")
    (raw / "images/non-makeup").rename(raw / "images/Non-Makeup")
    (tmp_path / "download").mkdir()
    raw.rename(tmp_path / "download/all")
    assert samples(build(path=tmp_path / "download")) == expected


@pytest.mark.unit
def test_dots_and_any_letters_in_names_give_whole_distinct_samples(build, raw):
    names = ["a.1.png", "a.2.png", "妆 é{1..3}.png"]
    for name in names:
        for top in ("images", "segs"):
            shutil.copy(raw / top / "makeup/drawn-00002.png", raw / top / "makeup" / name)
    shards = build(test_list="\n".join(names).encode())
    assert [row.source for row in shards.select("test", "makeup").rows] == [f"images/makeup/{name}" for name in names]
    assert len(list(shards.select("test", "makeup"))) == 3


@pytest.mark.unit
@pytest.mark.parametrize(
    "text",
    [
        "drawn-00000.png\ndrawn-00002.png\n",
        "\ufeff\r\n DRAWN-00000.PNG \r\n\r\ndrawn-00002",
        '# mine\n"non-makeup\\drawn-00000.png",\n,\n./images/makeup/drawn-00002.png;;\n',
    ],
)
def test_a_test_list_gives_exactly_its_photos(build, text):
    tested = {row.source for row in build(test_list=text.encode()).rows if row.split == "test"}
    assert tested == {"images/non-makeup/drawn-00000.png", "images/makeup/drawn-00002.png"}


@pytest.mark.unit
@pytest.mark.parametrize(
    ("content", "message"),
    [(b"drawn-00000\nnobody.png", "line 2: 'nobody.png'"), (bytes(range(256)), "UTF-8")],
)
def test_a_faulty_test_list_is_refused(build, content, message):
    with pytest.raises(DranError, match=message):
        build(test_list=content)


@pytest.mark.unit
def test_adding_photos_converts_only_them_moves_none_and_equals_a_fresh_build(build, raw, monkeypatch):
    before = {row.source: row.split for row in build().rows}
    draw_mt_folder(raw, range(20, 23))
    opened, open_photo = [], convert.open_photo
    monkeypatch.setattr(convert, "open_photo", lambda path, **kw: opened.append(path.name) or open_photo(path, **kw))
    grown = build()
    assert sorted(opened) == [f"drawn-000{number}.png" for number in range(20, 23)]
    assert before.items() < {row.source: row.split for row in grown.rows}.items()
    assert contents(grown.folder) == contents(build("fresh").folder)


@pytest.mark.unit
def test_one_percent_more_photos_leave_most_shards_as_they_were():
    def plan(count):
        records = [Record(f"images/{number * 7919 % 10007}.png", None, "face") for number in range(count)]
        return {
            (shard, *(place.key for place in places))
            for shard, places in groupby(plan_shards(records, ["train"] * count), lambda place: place.shard)
        }

    before, after = plan(5000), plan(5050)
    assert len(before & after) > 0.65 * len(before)


@pytest.mark.unit
def test_skipping_faulty_files_is_a_setting(build, raw):
    (raw / "images/makeup/drawn-00002.png").write_bytes(b"junk")
    with pytest.raises(DranError, match="skip_faulty: true"):
        build()
    assert len(build(skip_faulty=True).rows) == 19


@pytest.mark.unit
def test_a_wrong_numbering_is_refused(build):
    for labels in ("scgan", "bisenet", "celebamask_hq"):
        with pytest.raises(DranError, match=f"does not fit the '{labels}' scheme"):
            build(labels=labels)


@pytest.mark.unit
def test_a_changed_mask_or_size_is_not_taken_from_the_last_build(build, raw):
    first = build()
    shutil.copy(raw / "segs/makeup/drawn-00003.png", raw / "segs/makeup/drawn-00002.png")
    second = build()
    assert [new.source for old, new in zip(first.rows, second.rows, strict=True) if old.content != new.content] == [
        "images/makeup/drawn-00002.png"
    ]
    assert second.header.version != first.header.version
    assert build(size=40).select("train", "makeup")[0][0].shape == (40, 40, 3)


@pytest.mark.unit
def test_every_faulty_file_is_listed_and_the_old_shards_stay(build, raw, tmp_path):
    before = contents(build().folder)
    (raw / "images/makeup/drawn-00002.png").write_bytes(b"junk")
    (raw / "segs/makeup/drawn-00003.png").unlink()
    Image.new("L", (9, 9), 77).save(raw / "segs/makeup/drawn-00004.png")
    listing = r"(?s)3 of 20 photos.*00002.png: is not a picture.*00003.png: has no mask.*00004.png: holds ids \[77\]"
    with pytest.raises(DranError, match=listing):
        build()
    assert contents(tmp_path / "out/shards") == before


@pytest.mark.unit
@pytest.mark.parametrize("missing", ["images", "segs", "images/non-makeup"])
def test_a_missing_folder_is_named(build, raw, missing):
    shutil.rmtree(raw / missing)
    with pytest.raises(DranError, match=missing.split("/")[-1]):
        build()


@pytest.mark.unit
@pytest.mark.parametrize("damage", [lambda data: data[:700], lambda data: data[:600] + b"x" + data[601:]])
def test_a_damaged_shard_is_refused_and_then_rebuilt(build, damage):
    shards = build()
    intact, row = contents(shards.folder), shards.rows[0]
    (shards.folder / row.shard).write_bytes(damage((shards.folder / row.shard).read_bytes()))
    selection = shards.select(row.split, row.domain)
    for read in (lambda: selection[0], lambda: list(selection)):
        with pytest.raises(DranError, match=f"{row.shard} is damaged"):
            read()
    assert contents(build().folder) == intact


@pytest.mark.unit
def test_another_datasets_copies_of_training_photos_are_not_scored(build, raw, tmp_path):
    trained_on = build()
    other = sharded(tmp_path / "other", layout="mt", path=raw, labels="mt", test_share=0.9, validation_share=0)
    listed = {row.source for row in other.select("test", None).rows}
    other.hold_out_from(trained_on)
    unseen = {row.source for row in trained_on.rows if row.split == "test"}
    assert {row.source for row in other.select("test", None).rows} == listed & unseen != listed
