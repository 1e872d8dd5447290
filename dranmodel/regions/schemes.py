"""Label schemes: which number stands for which region. Numbers appear in these tables and nowhere else."""

import colorsys
import json
from collections import Counter
from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, ValidationError, field_validator, model_validator

from dranmodel.errors import DranError
from dranmodel.settings import Name, Settings, describe

Byte = Annotated[int, Field(ge=0, le=255, strict=True)]
VOID = 255  # Stored for unlabelled pixels where the scheme has no id for them


def _find_duplicates[T: Hashable](values: Iterable[T]) -> list[T]:
    return [value for value, count in Counter(values).items() if count > 1]


class Scheme(Settings):
    name: str
    regions: Annotated[dict[Name, Byte], Field(min_length=1)]
    void: tuple[Byte, ...] = ()  # Ids of unlabelled pixels
    colours: dict[Name, tuple[Byte, Byte, Byte]] = Field(default_factory=dict)  # For masks saved as RGB
    binary: bool = False  # 255 means 1
    reliable_sides: bool = True
    # The ids after the first, where a region lists several. Omitted if empty, so that stored schemes keep their JSON.
    extra_ids: dict[Name, tuple[Byte, ...]] = Field(default_factory=dict, exclude_if=lambda ids: not ids)

    @model_validator(mode="before")
    @classmethod
    def _split_id_lists(cls, data: Any) -> Any:
        if not isinstance(data, dict) or not isinstance(regions := data.get("regions"), dict):
            return data
        id_lists = {name: ids for name, ids in regions.items() if isinstance(ids, list | tuple) and ids}
        first_ids = {name: ids[0] for name, ids in id_lists.items()}
        extra_ids = {name: ids[1:] for name, ids in id_lists.items() if len(ids) > 1}
        if extra_ids and "extra_ids" in data:
            raise ValueError("regions lists several ids and extra_ids is set too; remove extra_ids")
        return {"extra_ids": extra_ids, **data, "regions": regions | first_ids}

    @field_validator("void", mode="before")
    @classmethod
    def _one_or_several(cls, void: Any) -> Any:
        return (void,) if isinstance(void, int) else void

    @model_validator(mode="after")
    def _unambiguous(self) -> Self:
        extra_ids = [label_id for ids in self.extra_ids.values() for label_id in ids]
        if duplicates := _find_duplicates([*self.regions.values(), *extra_ids]):
            raise ValueError(f"regions lists the same id twice ({duplicates[0]}); give each id to one region")
        if void_ids := sorted(set(extra_ids) & set(self.void)):
            raise ValueError(f"id {void_ids[0]} is both in a region's list and void; remove it from one")
        for field, names in (("colours", self.colours.keys()), ("extra_ids", self.extra_ids.keys())):
            if unknown := names - self.regions.keys():
                raise ValueError(f"{field} names {', '.join(sorted(unknown))}, which regions does not")
        if self.binary and (sorted(self.get_region_names()) != [0, 1] or self.void):
            raise ValueError("a binary scheme has two regions, 0 and 1, and no void")
        return self

    def ids(self, *names: str) -> list[int]:
        return [self.regions[name] for name in names]

    def get_region_names(self) -> dict[int, str]:
        """The region of every id, including those of regions that list several."""
        return {
            label_id: name
            for name, first_id in self.regions.items()
            for label_id in (first_id, *self.extra_ids.get(name, ()))
        }

    def id_count(self) -> int:
        """The length of a table that is indexed by id."""
        return max(self.get_region_names()) + 1

    def labelled(self) -> dict[str, int]:
        """The regions that are not void."""
        return {name: number for name, number in self.regions.items() if number not in self.void}

    def standard(self) -> "Scheme":
        """The scheme that shards and networks use for such masks: the first that has all its regions."""
        return next(scheme for scheme in (FACE, STREET, self) if self.regions.keys() <= scheme.regions.keys())

    def mirrored(self) -> list[int]:
        """What each of the 256 ids becomes in a mirror."""
        table = list(range(256))
        for name, left in self.regions.items():
            if name.startswith("left_") and (right := self.regions.get(name.replace("left", "right", 1))) is not None:
                table[left], table[right] = right, left
        return table

    def palette(self) -> list[tuple[int, ...]]:
        """A colour for each of the 256 ids."""
        spread = [
            colorsys.hsv_to_rgb(number * 0.618 % 1, 0.8, 255 if 0 < number < VOID else 0) for number in range(256)
        ]
        own = {self.regions[name]: colour for name, colour in self.colours.items()}
        return [own.get(number, tuple(map(round, colour))) for number, colour in enumerate(spread)]


# "Left" is the person's left, on the right of the picture. CelebAMask-HQ paints its parts in this order.
_FACE_SCHEMES = ("celebamask_hq", "bisenet", "mt", "scgan")
# fmt: off
_FACES = {
    "background": ((0,  0,  0,    0),    (0, 0, 0)),
    "skin":       ((1,  1,  1,    4),    (204, 0, 0)),
    "nose":       ((2,  10, 6,    8),    (76, 153, 0)),
    "glasses":    ((3,  6,  14,   None), (204, 204, 0)),
    "left_eye":   ((4,  4,  4,    6),    (51, 51, 255)),
    "right_eye":  ((5,  5,  5,    1),    (204, 0, 204)),
    "left_brow":  ((6,  2,  2,    7),    (0, 255, 255)),
    "right_brow": ((7,  3,  3,    2),    (255, 204, 204)),
    "left_ear":   ((8,  7,  11,   3),    (102, 51, 0)),
    "right_ear":  ((9,  8,  12,   5),    (255, 0, 0)),
    "mouth":      ((10, 11, 8,    11),   (102, 204, 0)),
    "upper_lip":  ((11, 12, 7,    9),    (255, 255, 0)),
    "lower_lip":  ((12, 13, 9,    13),   (0, 0, 153)),
    "hair":       ((13, 17, 10,   12),   (0, 0, 204)),
    "hat":        ((14, 18, None, None), (255, 51, 153)),
    "earring":    ((15, 9,  None, None), (0, 204, 204)),
    "necklace":   ((16, 15, None, None), (0, 51, 0)),
    "neck":       ((17, 14, 13,   10),   (255, 153, 51)),
    "clothing":   ((18, 16, None, None), (0, 204, 0)),
}

# Label id, train id and colour. Regions that share another's colour have none here.
_STREETS = {
    "unlabelled":           (0,  None, (0, 0, 0)),
    "ego_vehicle":          (1,  None, None),
    "rectification_border": (2,  None, None),
    "out_of_roi":           (3,  None, None),
    "static":               (4,  None, None),
    "dynamic":              (5,  None, (111, 74, 0)),
    "ground":               (6,  None, (81, 0, 81)),
    "road":                 (7,  0,    (128, 64, 128)),
    "sidewalk":             (8,  1,    (244, 35, 232)),
    "parking":              (9,  None, (250, 170, 160)),
    "rail_track":           (10, None, (230, 150, 140)),
    "building":             (11, 2,    (70, 70, 70)),
    "wall":                 (12, 3,    (102, 102, 156)),
    "fence":                (13, 4,    (190, 153, 153)),
    "guard_rail":           (14, None, (180, 165, 180)),
    "bridge":               (15, None, (150, 100, 100)),
    "tunnel":               (16, None, (150, 120, 90)),
    "pole":                 (17, 5,    (153, 153, 153)),
    "pole_group":           (18, None, None),
    "traffic_light":        (19, 6,    (250, 170, 30)),
    "traffic_sign":         (20, 7,    (220, 220, 0)),
    "vegetation":           (21, 8,    (107, 142, 35)),
    "terrain":              (22, 9,    (152, 251, 152)),
    "sky":                  (23, 10,   (70, 130, 180)),
    "person":               (24, 11,   (220, 20, 60)),
    "rider":                (25, 12,   (255, 0, 0)),
    "car":                  (26, 13,   (0, 0, 142)),
    "truck":                (27, 14,   (0, 0, 70)),
    "bus":                  (28, 15,   (0, 60, 100)),
    "caravan":              (29, None, (0, 0, 90)),
    "trailer":              (30, None, (0, 0, 110)),
    "train":                (31, 16,   (0, 80, 100)),
    "motorcycle":           (32, 17,   (0, 0, 230)),
    "bicycle":              (33, 18,   (119, 11, 32)),
}
# fmt: on


def _face_scheme(column: int, name: str) -> Scheme:
    return Scheme(
        name=name,
        regions={region: number for region, (ids, _) in _FACES.items() if (number := ids[column]) is not None},
        colours={region: colour for region, (_, colour) in _FACES.items()} if name == "celebamask_hq" else {},
        reliable_sides=name != "bisenet",  # That parser mixes up left and right in about a third of its masks.
    )


STREET = Scheme(
    name="cityscapes",
    regions={region: number for region, (number, _, _) in _STREETS.items()},
    void=tuple(range(7)),
    colours={region: colour for region, (_, _, colour) in _STREETS.items() if colour is not None},
)
_STREET_TRAIN = Scheme(
    name="cityscapes_train",
    regions={region: number for region, (_, number, _) in _STREETS.items() if number is not None},
    void=(255,),
)
SCHEMES = {s.name: s for s in (*(_face_scheme(*entry) for entry in enumerate(_FACE_SCHEMES)), STREET, _STREET_TRAIN)}
FACE = SCHEMES["celebamask_hq"]


def describe_extra_regions(scheme: Scheme, required: Scheme) -> str:
    """A clause for an error message, if most regions of `scheme` are in `required` but some are not. Otherwise ""."""
    extra_names = [name for name in scheme.regions if name not in required.regions]
    if not 0 < len(extra_names) <= len(scheme.regions) / 2:
        return ""
    name = next(name for name in ("skin", *scheme.regions) if name in scheme.regions and name in required.regions)
    return (
        f"; {required.name!r} has no region {', '.join(map(repr, extra_names))}, so in the scheme file, rename each "
        f'or list its id under another region, as in "{name}": {scheme.ids(name, extra_names[0])} '
        f"(the regions are {', '.join(required.regions)})"
    )


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if duplicates := _find_duplicates(key for key, _ in pairs):
        raise ValueError(f"the key {duplicates[0]!r} appears twice; keep one (a region may list several ids: [1, 2])")
    return dict(pairs)


def _parse_scheme(content: bytes, name: str) -> Scheme:
    data = json.loads(content, object_pairs_hook=_reject_duplicate_keys)
    if not isinstance(data, dict):
        raise ValueError('it must hold an object, such as {"regions": {"soil": 0, "leaf": 1}}')
    scheme = Scheme.model_validate({**data, "name": name})
    # Not a validator, because stored models and shards with duplicate colors must still open.
    if duplicates := _find_duplicates(scheme.colours.values()):
        names = [region for region, color in scheme.colours.items() if color == duplicates[0]]
        raise ValueError(f"{' and '.join(names)} have the same color {list(duplicates[0])}; give each a different one")
    return scheme


def find_scheme(name: str) -> Scheme:
    """A built-in scheme by name, or a user's by the path of its JSON file."""
    if name in SCHEMES:
        return SCHEMES[name]
    path = Path(name)
    if path.suffix.lower() != ".json":
        raise DranError(f"there is no label scheme {name!r}; choose from {', '.join(SCHEMES)}, or name a .json file")
    try:
        return _parse_scheme(path.read_bytes(), path.stem)
    except ValidationError as error:
        raise DranError(f"{path} is not a label scheme: {'; '.join(describe(error))}") from error
    except (OSError, ValueError) as error:
        raise DranError(f"{path} is not a label scheme: {error}") from error
