"""Write a dataset's card from its manifest."""

import csv
import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from dranmodel.files import replacing
from dranmodel.photos.grid import overlay, picture_grid, with_legend
from dranmodel.photos.write import write_picture
from stages.shards.duplicates import duplicates_across_splits
from stages.shards.manifest import SPLITS
from stages.shards.read import Selection, ShardSet

_SHEET_COLUMNS, _SHEET_ROWS = 8, 3
_LARGEST_TILE = 256
_NOTED_PADDING = 0.25  # notes.txt lists each image with a larger fraction of repeated edge pixels.


def _contact_sheet(shards: ShardSet, regions: Sequence[str]) -> Image.Image:
    """The domains take turns, so that each shows."""
    header = shards.header
    columns = _SHEET_COLUMNS * header.height // header.width
    ranked, seen = [], Counter[str]()
    for row in sorted(shards.rows):
        seen[row.domain] += 1
        ranked.append((seen[row.domain], row.domain, row))
    chosen = Selection(shards.folder, [row for *_, row in sorted(ranked)[: columns * _SHEET_ROWS]])
    step = -(-header.height // _LARGEST_TILE)
    samples = [[pixels[::step, ::step] for pixels in chosen[index]] for index in range(len(chosen))]
    grid = []
    for start in range(0, len(samples), columns):
        line = samples[start : start + columns]
        grid += [[photo for photo, _ in line], [overlay(photo, mask, header.scheme) for photo, mask in line]]
    by_model = any(row.labelled_by.startswith("model") for row in shards.rows)
    caption = f"{shards.folder.name}: photos over their {'model-labelled ' if by_model else ''}masks."
    return with_legend(picture_grid(grid, caption, header.demo), header.scheme, regions)


def write_card(shards: ShardSet, skipped: Sequence[str], metrics: Path, plots: Path) -> dict:
    rows, header = shards.rows, shards.header
    areas = np.array([row.areas for row in rows], np.int32)
    coverage = {
        name: {
            "photos": round(float((area > 0).mean()), 4),
            "pixels": round(float(area.mean()) / (header.height * header.width), 5),
        }
        for name, area in zip(header.scheme.regions, areas.T, strict=True)
        if area.any()
    }
    twins, counts = duplicates_across_splits(rows), Counter((row.split, row.domain) for row in rows)
    paddings = [row.padding for row in rows]
    card = {
        "demo": header.demo,
        "version": header.version,
        "photos": len(rows),
        "skipped": len(skipped),
        "duplicates_across_splits": len(twins),
        "aligned": header.aligned,
        "tight_crops": sum(row.tight_crop for row in rows),
        "padding": {"mean": round(float(np.mean(paddings)), 4), "max": max(paddings)},
        "labelled_by": dict(sorted(Counter(row.labelled_by for row in rows).items())),
        "splits": {split: {domain: counts[split, domain] for domain in shards.domains()} for split in SPLITS},
        "subjects": {split: len({row.subject for row in rows if row.split == split} - {None}) for split in SPLITS},
        "coverage": coverage,
    }
    with replacing(plots) as folder:
        write_picture(folder / "contact_sheet.png", _contact_sheet(shards, list(coverage)))
        with (folder / "coverage.csv").open("w", newline="", encoding="utf-8") as file:
            shares = [(name, *share.values()) for name, share in coverage.items()]
            csv.writer(file).writerows([("region", "photos", "pixels"), *shares])
        notes = [f"skipped: {fault}" for fault in skipped]
        notes += [f"duplicate: {one.source} ({one.split}) is like {two.source} ({two.split})" for one, two in twins]
        notes += [f"padded: {row.source} ({row.padding:.0%})" for row in rows if row.padding > _NOTED_PADDING]
        (folder / "notes.txt").write_text("".join(f"{note}\n" for note in notes), "utf-8", errors="backslashreplace")
    with replacing(metrics) as draft:
        draft.write_text(json.dumps(card, indent=2) + "\n", encoding="utf-8")
    return card
