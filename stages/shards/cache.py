"""Keep converted samples on disk until their build succeeds, so that a failed or killed build can resume."""

import json
import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from stages.shards.samples import Stored
from stages.shards.write import Converted, Place


class SampleCache:
    """One file per sample key: a line of JSON, then the image's and the mask's PNG data."""

    def __init__(self, shard_directory: Path) -> None:
        self.directory = shard_directory.with_name(f".{shard_directory.name}.cache")

    def retain_keys(self, keys: Collection[str]) -> None:
        """Delete every other entry, such as those of excluded subjects and deleted images."""
        for path in self.directory.glob("*"):
            if path.name not in keys:
                path.unlink()

    def load_sample(self, place: Place, inputs: str) -> Converted | None:
        """Return the entry if it is intact and has the digest `inputs`. A stale or truncated entry is deleted."""
        path = self.directory / place.key
        with suppress(FileNotFoundError, ValueError):
            header, data = path.read_bytes().split(b"\n", 1)
            image_length, content, fields = json.loads(header)
            stored = Stored(data[:image_length], data[image_length:])
            if fields["inputs"] == inputs and stored.digest() == content:
                return Converted(place, stored, **fields)
        path.unlink(missing_ok=True)
        return None

    def save_sample(self, sample: Converted) -> None:
        fields, stored = sample._asdict(), sample.stored
        del fields["place"], fields["stored"]
        header = json.dumps([len(stored.photo), stored.digest(), fields]).encode()
        self.directory.mkdir(parents=True, exist_ok=True)
        (self.directory / sample.place.key).write_bytes(header + b"\n" + stored.photo + stored.mask)

    def clear(self) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self.directory)
