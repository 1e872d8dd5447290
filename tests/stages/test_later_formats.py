"""Files of a later format are recognized by their version alone, and left as they are."""

import json
import os
import subprocess
from unittest.mock import patch

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dranmodel.errors import UnsupportedFormatError
from dranmodel.store.folder import read_card
from stages.shards.manifest import NAME, read_manifest
from stages.versions import Registry
from tests.support import contents, draw_mt_folder, sharded

with patch.dict(os.environ):  # Importing the flows sets PREFECT_HOME, which other tests' commands must not inherit.
    from pipelines.registry import listing

LATER_HEADER = json.dumps({"renamed_field": 1, "format": 99})


@pytest.mark.unit
def test_later_shards_are_rejected_and_damaged_ones_are_rebuilt(tmp_path):
    settings = {"layout": "mt", "labels": "mt", "path": draw_mt_folder(tmp_path / "raw", range(6))}
    (target := tmp_path / "shards/mt").mkdir(parents=True)
    pq.write_table(pa.table({"other": [1]}).replace_schema_metadata({"dran": LATER_HEADER}), target / NAME)
    before = contents(target.parent)
    with pytest.raises(UnsupportedFormatError, match=r"manifest\.parquet has format 99.*upgrade dranmodel"):
        read_manifest(target)
    with pytest.raises(UnsupportedFormatError, match="format 99"):
        sharded(target, **settings)
    assert contents(target.parent) == before
    (target / NAME).write_text("damaged")
    assert len(sharded(target, **settings).rows) == 6


@pytest.mark.unit
def test_a_later_model_card_is_not_called_damaged(tmp_path):
    (tmp_path / "model.json").write_text(LATER_HEADER)
    with pytest.raises(UnsupportedFormatError, match="format 99"):
        read_card(tmp_path)


def test_a_later_version_card_does_not_block_other_versions(tmp_path):
    def run_git(*arguments):
        identity = "-c", "user.name=Test", "-c", "user.email=test@example.com"
        subprocess.run(["git", *identity, *arguments], cwd=tmp_path, check=True, capture_output=True)

    run_git("init")
    for tag, card in {"makeup@v1.0.0": '{"format": 1, "content": "first"}', "makeup@v2.0.0": LATER_HEADER}.items():
        run_git("commit", "--allow-empty", "--message", tag)
        run_git("tag", "--annotate", "--message", card, tag)
    registry = Registry(tmp_path)
    assert registry.find("makeup@v1.0.0").card["content"] == "first"
    with pytest.raises(UnsupportedFormatError, match=r"makeup@v2\.0\.0 has format 99"):
        registry.find("makeup@v2.0.0").described()
    assert all(text in listing(registry, None) for text in ("first", "format 99"))
