"""Build a dataset's shards."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from dranmodel.errors import DranError
from dranmodel.files import digest, remove_drafts, replacing
from stages import paths
from stages.parallel import map_in_order
from stages.params.labels import picture_shape
from stages.params.schema import Dataset
from stages.shards.cache import SampleCache
from stages.shards.convert import Converter
from stages.shards.failures import FailureLog
from stages.shards.labelling import Labelling
from stages.shards.manifest import Header, Row, write_manifest
from stages.shards.splits import assign_splits
from stages.shards.write import Converted, plan_shards, write_shard
from stages.sources.people import photos_of
from stages.sources.readers import read_records
from stages.sources.terms import terms_of


def build_shards(dataset: Dataset, labelling: Labelling, target: Path) -> list[str]:
    """Replace `target` with the dataset's shards, or leave it as it was. Returns the faults that were skipped."""
    records = read_records(dataset, parsed=bool(labelling.parser))
    splits, excluded = assign_splits(records, dataset), photos_of(dataset.exclude, records)
    kept = [pair for pair in zip(records, splits, strict=True) if pair[0].source not in excluded]
    places = plan_shards([record for record, _ in kept], [split for _, split in kept])
    cache, drawn = SampleCache(target), (dataset.path / paths.DEMO_MARK).exists()
    cache.retain_keys({place.key for place in places})
    if not kept:
        raise DranError(f"datasets.{target.name}.exclude leaves no photo")
    shape = picture_shape(dataset, labelling.scheme)
    close_up = dataset.layout in ("mt", "mc")
    converter = Converter(labelling, shape, close_up, target, cache)
    failures = FailureLog(target.name)

    def usable() -> Iterator[Converted]:
        for result in map_in_order(converter, places, f"shard {target.name}"):
            if isinstance(result, DranError):
                failures.add_error(result)
            else:
                yield result

    remove_drafts(target.parent, target.name)
    with replacing(target) as draft:
        draft.mkdir()
        rows: list[Row] = []
        for name, samples in groupby(usable(), key=lambda sample: sample.place.shard):
            rows += write_shard(draft / name, samples)
        if not labelling.parser:
            failures.check_scheme(dataset.labels, len(rows))
        failures.check_skippable(dataset.skip_faulty, len(rows))
        mostly_tight = 2 * sum(row.tight_crop for row in rows) > len(rows)
        header = Header(
            height=shape[0],
            width=shape[1],
            scheme=labelling.scheme.standard(),
            aligned=not (close_up or mostly_tight) if labelling.parser else dataset.layout == "celebamask_hq",
            demo=labelling.demo or drawn,
            terms=terms_of(dataset, drawn),
            version=digest(f"{row.key} {row.split} {row.domain} {row.subject} {row.content}" for row in rows)[:16],
        )
        write_manifest(draft, header, rows)
    cache.clear()
    return sorted(failures.messages)
