"""The manifest: one row per sample, saying where in the tars it lies."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel

from dranmodel.errors import DranError, UnsupportedFormatError, check_format
from dranmodel.regions.schemes import Scheme

FORMAT = 1
NAME = "manifest.parquet"
SPLITS = ("train", "validation", "test")
_METADATA_KEY = b"dran"
# Row's fields that have defaults are stored under this metadata key, because 0.2.0 cannot read further columns.
_OPTIONAL_FIELDS_KEY = b"dran.rows"
_TYPES = {int: pa.int64(), list[int]: pa.list_(pa.int32())}


class Row(NamedTuple):
    key: str
    split: str
    shard: str
    source: str
    domain: str
    subject: str | None
    labelled_by: str  # "dataset", "correction", or "model <parser>@<version>"
    areas: list[int]  # Pixels in each of the scheme's regions
    appearance: str  # A perceptual hash of the photo
    photo_offset: int
    photo_bytes: int
    mask_offset: int
    mask_bytes: int
    content: str  # Digest of the stored photo and mask
    inputs: str  # Digest of the raw files, and of the settings and code that converted them
    padding: float = 0.0  # The fraction of the image that is repeated edge pixels
    tight_crop: bool = False  # The raw image was too tight to align, and kept its framing.


class Header(BaseModel):
    format: int = FORMAT
    height: int
    width: int
    scheme: Scheme
    aligned: bool  # Faces are framed as in CelebA-HQ.
    demo: bool
    terms: str | None = None  # On which the data may be used
    version: str  # Digest of the samples and their splits


def write_manifest(folder: Path, header: Header, rows: Sequence[Row]) -> None:
    columns = dict(zip(Row._fields, map(list, zip(*rows, strict=True)), strict=True))
    optional_fields = {name: columns.pop(name) for name in Row._field_defaults}
    metadata = {_METADATA_KEY: header.model_dump_json(), _OPTIONAL_FIELDS_KEY: json.dumps(optional_fields)}
    schema = pa.schema([(name, _TYPES.get(Row.__annotations__[name], pa.string())) for name in columns], metadata)
    pq.write_table(pa.table(columns, schema=schema), folder / NAME)


def read_manifest(folder: Path) -> tuple[Header, list[Row]]:
    path = folder / NAME
    try:
        with path.open("rb") as file:
            parquet = pq.ParquetFile(file)
            fields = json.loads(parquet.schema_arrow.metadata[_METADATA_KEY])
            check_format(path, fields["format"], FORMAT)
            header, table = Header.model_validate(fields), parquet.read(use_threads=False)
    except UnsupportedFormatError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise DranError(f"cannot read {path} ({error}); run `dvc pull` or `dvc repro shard@{folder.name}`") from error
    columns = table.to_pydict() | json.loads(table.schema.metadata.get(_OPTIONAL_FIELDS_KEY, "{}"))
    names = [name for name in Row._fields if name in columns]
    rows = [Row(**{name: columns[name][index] for name in names}) for index in range(table.num_rows)]
    if any(Path(row.shard).name != row.shard for row in rows):
        raise DranError(f"{path} names a shard outside its own folder; rebuild it with `dvc repro shard@{folder.name}`")
    return header, rows
