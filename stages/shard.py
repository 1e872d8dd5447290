"""The `shard` stage."""

import sys
from collections.abc import Iterable

from stages import paths
from stages.cards.card import write_card
from stages.command import run_stage
from stages.params.load import entry
from stages.params.schema import Params
from stages.shards.build import build_shards
from stages.shards.labelling import open_labelling
from stages.shards.manifest import SPLITS
from stages.shards.read import ShardSet
from stages.sources.notices import describe_empty_splits, describe_selection


def _print_warnings(messages: Iterable[str]) -> None:
    for message in messages:
        print(f"warning: {message}", file=sys.stderr)


def shard(params: Params, key: str) -> None:
    """Turn a dataset's raw files into WebDataset tars, a manifest and a data card."""
    dataset, target, plots = entry(params.datasets, key), paths.SHARDS / key, paths.REPORTS / paths.CARDS / key
    skipped = build_shards(dataset, open_labelling(params, dataset.labels), target)
    shards = ShardSet(target)
    card = write_card(shards, skipped, paths.METRICS / paths.CARDS / f"{key}.json", plots)
    print(f"{target}{' (demo)' if shards.header.demo else ''}:\n{shards.counts()}")
    print(f"  masks over photos: {plots / 'contact_sheet.png'}")
    if skipped or card["duplicates_across_splits"]:
        twins = card["duplicates_across_splits"]
        print(f"  {len(skipped)} skipped, and {twins} with a duplicate in another split: {plots / 'notes.txt'}")
    _print_warnings(describe_selection(key, dataset, parsed=dataset.labels in params.parsers))
    _print_warnings(describe_empty_splits(key, dataset, [split for split in SPLITS if shards.select(split, None)]))


if __name__ == "__main__":
    run_stage(shard)
