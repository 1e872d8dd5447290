"""One photo of a dataset, as a reader finds it."""

from dataclasses import dataclass, field
from pathlib import Path

from dranmodel.regions.schemes import Scheme


@dataclass(slots=True)
class Record:
    source: str  # The photo's path below the dataset's folder
    photo: Path
    domain: str
    subject: str | None = None  # The person, who stays within one split
    split: str | None = None  # The dataset's own choice
    mask: Path | None = None
    parts: dict[str, Path] = field(default_factory=dict)  # In place of `mask`, a file per region
    fault: str | None = None  # Why it cannot be used, if the reader can tell
    scheme: Scheme | None = None  # The label scheme of `mask`, where it differs from the dataset's `labels`
