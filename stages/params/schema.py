"""What params.yaml may hold. Each task's own settings are in its `config` module."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from dranmodel.makeup.config import MakeupRun
from dranmodel.parsing.config import OnnxInput, ParsingRun
from dranmodel.settings import Count, Name, Natural, Settings, Share, Weight
from dranmodel.synthesis.config import SynthesisRun
from dranmodel.translation.config import TranslationRun
from stages import paths

Run = MakeupRun | SynthesisRun | TranslationRun | ParsingRun
NativeLayout = Literal["mt", "mc", "celebamask_hq", "cityscapes", "morph", "rafd"]
_LAYOUT_OF_KEY = {
    "attribute": "celebamask_hq",
    "cameras": "rafd",
    "pattern": "folder",
    "table": "folder",
    "bins": "folder",
}
_ADDRESSES = {
    "address": (
        r"local|none|https?://\S+",
        "local, none, or a cluster's dashboard: http://HOST:8265",
    ),
    "storage": (r"(s3|gs)://[^/?\s][^?]*|/.*", "s3://BUCKET/FOLDER, gs://BUCKET/FOLDER or /an/absolute/path"),
    "endpoint": (r"https?://\S+", "https://HOST:PORT"),
}


class Demo(Settings):
    layout: NativeLayout
    photos: Annotated[Count, Field(le=30_000)]
    seed: Natural = 0


class Table(Settings):
    """A CSV file in the dataset's folder, and the names of its columns."""

    file: Path
    photo: str | None = None
    subject: str | None = None
    domain: str | None = None

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if self.file.is_absolute() or ".." in self.file.parts:
            raise ValueError("file must be a path within the dataset's folder, where DVC sees it change")
        if [self.photo, self.subject, self.domain].count(None) > 1:
            raise ValueError("name at least two of the columns photo, subject and domain")
        return self


class Dataset(Settings):
    layout: Literal[NativeLayout, "folder"]
    path: Path
    labels: Name  # A built-in scheme, a key of `parsers`, or a file labels/<name>.json
    test_list: Path
    size: Annotated[Count, Field(ge=8, le=2048)] = 256
    test_share: Share = 0.09
    validation_share: Share = 0.05
    skip_faulty: bool = False
    exclude: tuple[str, ...] = ()  # Subjects, or photos that stand for theirs
    terms: str | None = None  # By default, those of the layout's dataset

    attribute: str = "Male"
    cameras: tuple[Literal[0, 45, 90, 135, 180], ...] = (45, 90, 135)
    pattern: str | None = None
    table: Table | None = None
    bins: tuple[Natural, ...] = ()  # The lower bound of each domain, where the domain is read as a number

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.test_share + self.validation_share >= 1:
            raise ValueError("test_share and validation_share leave nothing to train on; lower them")
        if list(self.bins) != sorted(set(self.bins)):
            raise ValueError(f"bins is {list(self.bins)}; list each bin's lower bound once, in ascending order")
        for key, layout in _LAYOUT_OF_KEY.items():
            if key in self.model_fields_set and layout != self.layout:
                raise ValueError(f"{key} applies to the {layout} layout only; remove it")
        return self


class HubFile(Settings):
    repository: str
    revision: Annotated[str, Field(pattern="^[0-9a-f]{40}$")]  # A commit, so that the masks can be made again
    file: str = "onnx/model.onnx"


class Parser(Settings):
    path: Path  # A model folder or an ONNX file; `pretrained` for one from the hub
    hub: HubFile | None = None
    labels: str | None = None
    input: OnnxInput = OnnxInput()

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.hub is not None) != (self.path == paths.PRETRAINED):
            raise ValueError(f"`hub` and `path: {paths.PRETRAINED}` go together; give both or neither")
        if self.labels is None and (self.hub is not None or self.path.suffix.lower() == ".onnx"):
            raise ValueError("an ONNX parser needs `labels`, the scheme that it gives")
        return self

    def location(self, key: str) -> Path:
        return self.path if self.hub is None else self.path / f"parser-{key}.onnx"


class Cluster(Settings):
    address: str = "local"
    workers: Count = 1
    device: Literal["auto", "cpu", "cuda"] = "auto"
    cpus: Count | None = None  # For each worker. None: an equal share
    storage: str | None = None
    endpoint: str | None = None  # Of an S3 service that is not AWS
    wait: Natural = 0  # Seconds, for a cluster that grows
    retries: Natural = 3  # After lost workers, since the last checkpoint
    evaluate_from: Natural = 200  # Test photos

    @property
    def is_local(self) -> bool:
        return self.address in ("local", "none")

    @model_validator(mode="after")
    def _usable(self) -> Self:
        for key, (pattern, example) in _ADDRESSES.items():
            value = getattr(self, key)
            if value is not None and "://" in value and "@" in value:  # It is not shown, since it may hold a secret.
                raise ValueError(f"{key} must not hold a user or a key; docs/clusters.md says where keys go")
            if value is not None and not re.fullmatch(pattern, value):
                raise ValueError(f"{key} is {value!r}; it must be like {example}")
        if self.storage is None and not self.is_local:
            raise ValueError("a cluster needs `storage`, an S3 or GCS bucket or a folder that all nodes share")
        if self.address == "none" and self.workers > 1:
            raise ValueError("with address none the stage is the only worker; use local for more")
        if self.wait and self.device == "auto":
            raise ValueError("with `wait`, set device to cuda or cpu: a cluster that is yet to grow shows no GPU")
        return self


class Promotion(Settings):
    """When retraining makes a run's candidate production. None: the task's usual choice."""

    metric: str | None = None
    least_gain: Weight = 0
    guards: dict[str, Weight] | None = None  # Scores, and by how much each may worsen
    approval: bool = False


class Params(Settings):
    defaults: Any = None  # Holds YAML anchors; what they give is checked where it is merged in.
    demo: dict[Name, Demo]
    parsers: dict[Name, Parser]
    datasets: dict[Name, Dataset]
    runs: dict[Name, Annotated[Run, Field(discriminator="task")]]
    cluster: Cluster = Cluster()
    promotion: dict[Name, Promotion] = Field(default_factory=dict)
