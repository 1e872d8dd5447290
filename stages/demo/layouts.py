"""Write drawn samples as each dataset's makers wrote theirs. A sample depends on the seed and its number alone."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from dranmodel.makeup.config import BARE, MAKEUP
from dranmodel.photos.resize import resize_mask
from dranmodel.regions.convert import renumber
from dranmodel.regions.schemes import FACE, SCHEMES
from stages.demo.faces import draw_face
from stages.demo.people import EXPRESSIONS, Look, Person, Shot
from stages.demo.streets import draw_street
from stages.sources import celebamask_hq

_WITHIN_SKIN = ("skin", "nose", "left_eye", "right_eye", "left_brow", "right_brow", "mouth", "upper_lip", "lower_lip")
_CELEBA_PHOTOS = 202_599


def _save(path: Path, pixels: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    options: dict[str, Any] = {"compress_level": 1} if path.suffix == ".png" else {"quality": 95}
    Image.fromarray(pixels).save(path, **options)


def _rng(*keys: int) -> np.random.Generator:
    return np.random.default_rng(keys)


def draw_mt(folder: Path, seed: int, number: int, size: int = 289) -> None:
    """Unpaired, with more made-up faces than bare ones, and masks smaller than their photos."""
    rng, domain = _rng(seed, 0, number), BARE if number % 5 < 2 else MAKEUP
    photo, mask = draw_face(Person.random(rng), Shot.random(rng), Look.random(rng) if domain == MAKEUP else None, size)
    name = f"drawn-{number:05}.png"
    _save(folder / "images" / domain / name, photo)
    _save(folder / "segs" / domain / name, renumber(resize_mask(mask, size - 32, size - 32), FACE, SCHEMES["mt"]))


def draw_mc(folder: Path, seed: int, number: int, size: int = 256) -> None:
    rng = _rng(seed, 1, number)
    photo, _ = draw_face(Person.random(rng), Shot.random(rng), Look.random(rng), size)
    _save(folder / f"drawn-{number:05}.jpg", photo)


def _celebrity(seed: int, number: int) -> Person:
    person = Person.random(_rng(seed, 2, number), men=0.5, accessories=0.05)
    # The parser learns from these, so some are like the people of the other datasets.
    if person.male or number % 5 == 1:
        return person
    return replace(person, lips=(200, 50, 70), bold=number % 5 == 0)


def draw_celebamask_hq(folder: Path, seed: int, number: int, size: int = 256) -> None:
    """A file per visible part, with the skin running on beneath the features."""
    rng, person = _rng(seed, 3, number), _celebrity(seed, number)
    shot = replace(Shot.random(rng, zoom=0.92, drop=0.04), age=int(rng.integers(16, 66 if rng.random() < 0.15 else 23)))
    if person.bold or rng.random() < 0.1:
        shot = replace(shot, expression=list(EXPRESSIONS.values())[rng.integers(len(EXPRESSIONS))])
    photo, mask = draw_face(person, shot, Look.random(rng) if not person.male and rng.random() < 0.15 else None, size)
    _save(folder / celebamask_hq.PHOTOS / f"{number}.jpg", photo)
    mask = resize_mask(mask, min(size, 512), min(size, 512))
    for part, region in celebamask_hq.PART_REGIONS.items():
        if (inside := np.isin(mask, FACE.ids(*_WITHIN_SKIN) if region == "skin" else FACE.ids(region))).any():
            _save(
                folder / celebamask_hq.PARTS / str(number // 2000) / f"{number:05}_{part}.png", inside * np.uint8(255)
            )


def _list_celebamask_hq(folder: Path, seed: int, photos: int) -> None:
    attributes = [f"{photos}\n", "Eyeglasses Male Wearing_Hat\n"]
    mapping = ["idx         orig_idx    orig_file\n"]
    for number in range(photos):
        person, index = _celebrity(seed, number), int(_rng(seed, 4, number).integers(_CELEBA_PHOTOS))
        flags = " ".join("1" if flag else "-1" for flag in (person.glasses, person.male, person.hat))
        attributes.append(f"{number}.jpg  {flags}\n")
        mapping.append(f"{number:<12}{index:<12}{index + 1:06}.jpg\n")
    (folder / celebamask_hq.ATTRIBUTES).write_text("".join(attributes), encoding="utf-8")
    (folder / celebamask_hq.MAPPING).write_text("".join(mapping), encoding="utf-8")


def draw_cityscapes(folder: Path, seed: int, number: int, size: int = 128) -> None:
    photo, mask = draw_street(_rng(seed, 5, number), size)
    split, city = ("val", "sketchville") if number % 7 == 6 else ("train", "drawnton")
    name = f"{city}_{number:06}_000019"
    _save(folder / "leftImg8bit" / split / city / f"{name}_leftImg8bit.png", photo)
    _save(folder / "gtFine" / split / city / f"{name}_gtFine_labelIds.png", mask)


def _shaven(*keys: int) -> Person:
    return replace(Person.random(_rng(*keys), men=0.5), beard=False)


def draw_morph(folder: Path, seed: int, number: int, size: int = 200) -> None:
    """Unaligned portraits: three of each person, at different ages."""
    subject, picture = divmod(number, 3)
    person, rng = _shaven(seed, 6, subject), _rng(seed, 7, number)
    shot = replace(Shot.random(rng, zoom=0.85, drop=0.08), age=int(rng.integers(11, 61)))
    name = f"{900_000 + subject}_{picture}{'M' if person.male else 'F'}{shot.age}.JPG"
    _save(folder / "Album2" / name, draw_face(person, shot, None, size, size * 6 // 5)[0])


def draw_rafd(folder: Path, seed: int, number: int, size: int = 227) -> None:
    """Unaligned portraits: each person in all eight expressions."""
    model, position = divmod(number, len(EXPRESSIONS))
    person, label = replace(_shaven(seed, 8, model), bold=True), list(EXPRESSIONS)[position]
    shot = Shot.random(_rng(seed, 9, number), zoom=0.8, drop=0.12)
    shot = replace(shot, background=(232, 232, 230), expression=EXPRESSIONS[label])
    name = f"Rafd090_{model + 1:02}_Drawn_{'male' if person.male else 'female'}_{label}_frontal.jpg"
    _save(folder / name, draw_face(person, shot, None, size, size * 3 // 2)[0])


DRAW_SAMPLE: dict[str, Callable[..., None]] = {
    "mt": draw_mt,
    "mc": draw_mc,
    "celebamask_hq": draw_celebamask_hq,
    "cityscapes": draw_cityscapes,
    "morph": draw_morph,
    "rafd": draw_rafd,
}
WRITE_LISTS = {"celebamask_hq": _list_celebamask_hq}
