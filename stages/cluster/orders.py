"""What a stage asks of Ray's workers, and what they tell it. Both travel as JSON."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from dranmodel.files import files_below
from dranmodel.settings import Settings
from stages.params.schema import Cluster

if TYPE_CHECKING:
    import torch

ORDER = "order.json"  # Beside a job's code
EVENT_MARK = "dran-event "  # Before each event in a job's log


class Event(NamedTuple):
    news: Any = None  # For the work's own listener
    wrote: bool = False  # The work's folder has changed.
    saved: bool = False  # A restart would now continue from here.
    notice: str | None = None  # For the user
    error: str | None = None

    def encode(self) -> str:
        return json.dumps(self)

    @classmethod
    def decode(cls, text: str) -> "Event":
        return cls(*json.loads(text))


Tell = Callable[[Event], None]


def files_in(folder: Path) -> list[Path]:
    return sorted(folder / name for name in files_below(folder))


class Work(Settings, ABC):
    """Every worker performs it, in a workspace that may hold only its `inputs`. The first one writes and tells."""

    surveys: ClassVar[bool] = False  # Every node is checked before it starts.

    @abstractmethod
    def inputs(self) -> Iterable[Path]:
        """Files, relative to the workspace."""

    @abstractmethod
    def perform(self, device: "torch.device", folder: Path, tell: Tell) -> None: ...

    @abstractmethod
    def out_of_memory(self) -> str:
        """What to tell the user then."""

    def lasting(self) -> tuple[str, int] | None:
        """If it saves checkpoints: its folder's name in the storage, and its last step."""
        return None


class Order(Settings):
    kind: str  # The work's module and class
    fields: dict[str, Any]
    cluster: Cluster
    surveys: bool
    out_of_memory: str
    folder: Path  # On this machine; or, with `files`, in the storage
    workspace: Path | None = None  # If the workers share this machine's disk
    files: dict[Path, str] = {}  # noqa: RUF012 (pydantic copies it.) Otherwise, each input's SHA-256
    steps: int = 0

    @classmethod
    def of(cls, work: Work, cluster: Cluster, **place: Any) -> "Order":
        kind, fields = f"{type(work).__module__}:{type(work).__name__}", work.model_dump(mode="json")
        facts = {"surveys": work.surveys, "out_of_memory": work.out_of_memory()}
        return cls.model_validate({"kind": kind, "fields": fields, "cluster": cluster} | facts | place)

    def work(self) -> Work:
        module, name = self.kind.split(":")
        return getattr(import_module(module), name).model_validate(self.fields)
