"""The `draw` stage."""

from functools import partial
from pathlib import Path

from dranmodel.files import replacing
from stages import paths
from stages.command import run_stage
from stages.demo.layouts import DRAW_SAMPLE, WRITE_LISTS
from stages.parallel import map_in_order
from stages.params.load import entry
from stages.params.schema import Demo, Params


def draw_dataset(demo: Demo, target: Path) -> None:
    with replacing(target) as folder:
        folder.mkdir()
        (folder / paths.DEMO_MARK).write_bytes(b"Drawn by a program, for the demo. It shows no real person or place.\n")
        draw_one = partial(DRAW_SAMPLE[demo.layout], folder, demo.seed)
        list(map_in_order(draw_one, range(demo.photos), f"draw {target.name}"))
        if demo.layout in WRITE_LISTS:
            WRITE_LISTS[demo.layout](folder, demo.seed, demo.photos)


def draw(params: Params, key: str) -> None:
    """Draw a demo dataset in its real counterpart's file layout."""
    draw_dataset(entry(params.demo, key), paths.DEMO / key)


if __name__ == "__main__":
    run_stage(draw)
