"""Makeup from photo to photo, parsing included, through each interface, with networks of the papers' sizes.

An interface's baseline is its own time for the small photo, times 100 for the folder. The small photo's is Python's.
"""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch

from benchmarks.browser import CHROMIUM, apply_and_download, browser, served, upload
from benchmarks.inputs import stored
from benchmarks.timing import Result, compare, seconds_of, summarised
from dranmodel.api.export import export
from dranmodel.api.makeup import MakeupModel
from dranmodel.makeup.apply import create_generator
from dranmodel.makeup.config import MakeupRun
from dranmodel.parsing.config import ParsingRun
from dranmodel.parsing.objective import ParsingObjective
from dranmodel.photos.read import read_photo
from dranmodel.photos.resize import resize_photo
from dranmodel.photos.write import write_picture
from dranmodel.regions.schemes import FACE
from dranmodel.store.exported import open_session
from dranmodel.training.batches import Pool
from dranmodel.training.loop import Job, train
from dranmodel.training.objective import Data
from examples.onnx_makeup import transfer
from stages import paths
from stages.demo.faces import draw_face
from stages.demo.people import Look, Person, Shot

_SIZE, _SMALL, _FOLDER = 256, 512, 100
Interface = Callable[[Path], object]  # Takes a photo or a folder


def _faces(count: int, size: int) -> list[tuple[np.ndarray, np.ndarray]]:
    rng = np.random.default_rng(size)
    return [
        draw_face(Person.random(rng), Shot.random(rng, zoom=0.9, drop=0.04), Look.random(rng), size)
        for _ in range(count)
    ]


def _make_models(models: Path, device: torch.device) -> None:
    """The parser must find faces, so it is trained. The generator's speed does not depend on its weights."""
    makeup = MakeupRun(task="makeup", dataset="mt", eval_dataset="mt", steps=1)
    run = ParsingRun(task="parsing", dataset="faces", eval_dataset="faces", steps=250, batch_size=2)
    objective = partial(ParsingObjective, run, Data(FACE), paths.PRETRAINED)
    parser = train(Job(run, objective, [Pool(_faces(60, _SIZE))], [], models.with_name("training")), device)
    for name, own in {
        "makeup": stored(create_generator(makeup.recipe, makeup.network), makeup, _SIZE),
        "parser": stored(parser, run, _SIZE),
    }.items():
        with own as (folder, _):
            shutil.copytree(folder, models / name)
        export(models / name, models.with_name(f"{name}.onnx"))


def _make_photos(folder: Path) -> None:
    photos = [photo for photo, _ in _faces(_FOLDER + 2, _SMALL)]
    large = np.pad(resize_photo(photos[0], 3000, 3000), ((0, 0), (500, 500), (0, 0)), "edge")
    grain = np.random.default_rng(0).integers(-3, 4, large.shape, np.int16)
    named = {"small": photos[0], "large": (large + grain).clip(0, 255).astype(np.uint8), "look": photos[1]}
    for name, photo in (named | {f"folder/{number}": own for number, own in enumerate(photos[2:])}).items():
        write_picture(folder / f"{name}.jpg", photo)


def _photos(path: Path) -> Sequence[Path]:
    return sorted(path.iterdir()) if path.is_dir() else [path]


def _timed(name: str, job: Interface, folder: Path, python: Interface) -> Iterator[Result]:
    small, large = (partial(job, folder / f"{size}.jpg") for size in ("small", "large"))
    yield (one := compare(f"{name}.small", small, partial(python, folder / "small.jpg"), rounds=3, warm_ups=1))
    yield compare(f"{name}.large", large, small, rounds=3, warm_ups=0)
    yield summarised(f"{name}.folder", [(seconds_of(partial(job, folder / "folder")), _FOLDER * one["seconds"])])


def _measure_in(folder: Path, device: torch.device) -> Iterator[Result]:
    _make_models(models := folder / "models", device)
    _make_photos(folder)
    model, look, out = MakeupModel(models / "makeup", device), folder / "look.jpg", folder / "out.png"
    sessions = [open_session(folder / f"{name}.onnx", name) for name in ("makeup", "parser")]

    def python(path: Path) -> None:
        for result in model.transfer_all(_photos(path), [look]):
            write_picture(out, result.unwrapped())

    def cli(path: Path) -> None:
        options: list[str | Path] = [
            "--model",
            models / "makeup",
            "-o",
            out.with_suffix("") if path.is_dir() else out,
            "--format",
            "png",
        ]
        command: list[str | Path] = [
            Path(sys.executable).with_name("dran"),
            "makeup",
            path,
            look,
            *options,
            "--overwrite",
        ]
        subprocess.run(command, check=True, capture_output=True)

    def onnx(path: Path) -> None:
        for photo in _photos(path):
            out.write_bytes(transfer(sessions[0], sessions[1], str(photo), str(look)))

    large, small = (
        partial(model.transfer, *map(read_photo, (folder / own, look))) for own in ("large.jpg", "small.jpg")
    )
    yield compare("pixels.large", large, small, rounds=9)
    for name, job in {"python": python, "cli": cli, "onnx": onnx}.items():
        yield from _timed(name, job, folder, python)
    if CHROMIUM is None:
        print("The page is left out: it needs Chromium.")
        return
    with served(models) as (address, _), browser() as page:
        page.goto(address)
        upload(page, "Reference", look)

        def on_page(path: Path) -> None:
            for photo in _photos(path):
                upload(page, "Your photo", photo)
                apply_and_download(page, out)

        yield from _timed("page", on_page, folder, python)


def measure(device: torch.device) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        yield from _measure_in(Path(folder), device)
