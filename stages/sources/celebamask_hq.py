"""CelebAMask-HQ: the official download with a mask file per part, and its repackagings with merged masks."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from dranmodel.errors import DranError
from stages.params.schema import Dataset
from stages.sources.celebamask_hq_columns import parse_image_id, read_integer_column
from stages.sources.image_sets import ImageSet, find_image_sets, find_mask_directory
from stages.sources.listing import (
    describe_directories,
    file_named,
    folded,
    pictures_below,
    source_of,
    subfolders,
    unwrapped,
)
from stages.sources.masks import MaskFolder
from stages.sources.record import Record
from stages.sources.roles import remove_separators

PHOTOS, PARTS = "CelebA-HQ-img", "CelebAMask-HQ-mask-anno"
ATTRIBUTES, MAPPING = "CelebAMask-HQ-attribute-anno.txt", "CelebA-HQ-to-CelebA-mapping.txt"
# fmt: off
PART_REGIONS = {
    "skin": "skin", "nose": "nose", "eye_g": "glasses", "l_eye": "left_eye", "r_eye": "right_eye",
    "l_brow": "left_brow", "r_brow": "right_brow", "l_ear": "left_ear", "r_ear": "right_ear", "mouth": "mouth",
    "u_lip": "upper_lip", "l_lip": "lower_lip", "hair": "hair", "hat": "hat", "ear_r": "earring",
    "neck_l": "necklace", "neck": "neck", "cloth": "clothing",
}
# fmt: on
_MERGED = ("CelebAMask-HQ-label", "CelebAMask-HQ-labels", "CelebAMask-HQ-mask", "CelebAMask-HQ-masks")
_ATTRIBUTE_VALUES = (-1, 0, 1)
_FIRST_CELEBA_INDEX = {"test": 182_638, "validation": 162_771, "train": 0}
_NO_ATTRIBUTE = "face"


def _normalize_name(name: str) -> str:
    """The official merge script writes CelebAMaskHQ-mask, with one hyphen fewer."""
    return remove_separators(folded(name))


def _sets(root: Path) -> list[ImageSet]:
    folders = {_normalize_name(name): path for name, path in subfolders(root).items()}
    if _normalize_name(PHOTOS) not in folders:
        return find_image_sets(root)
    masks = [folders[name] for name in map(_normalize_name, (PARTS, *_MERGED)) if name in folders]
    masks.append(find_mask_directory(root))
    return [ImageSet(folders[_normalize_name(PHOTOS)], masks[0] if masks[0].is_dir() else root / PARTS, None)]


def _parts_by_photo(folder: Path) -> dict[int | None, dict[str, Path]]:
    parts: dict[int | None, dict[str, Path]] = defaultdict(dict)
    for file in pictures_below(folder):
        number, _, part = file.stem.lower().partition("_")
        if part not in PART_REGIONS or parse_image_id(number) is None:
            raise DranError(f"{file} is not named <id>_<part>, with one of {', '.join(PART_REGIONS)}; remove it")
        parts[parse_image_id(number)][PART_REGIONS[part]] = file
    return parts


def _photos(own: ImageSet, dataset: Dataset, with_masks: bool) -> Iterator[Record]:
    per_part = with_masks and _normalize_name(own.masks.name) == _normalize_name(PARTS)
    if with_masks and not own.masks.is_dir():
        raise DranError(
            f"{own.masks.parent} has no mask folder {own.masks.name} ({describe_directories(own.masks.parent)}); "
            "unpack it beside the photos"
        )
    if per_part and dataset.labels != "celebamask_hq":
        raise DranError(f"{own.masks} holds CelebAMask-HQ's own parts; set `labels: celebamask_hq`")
    parts = _parts_by_photo(own.masks) if per_part else {}
    merged = MaskFolder(own.masks) if with_masks and not per_part else None
    for photo in pictures_below(own.images):
        record = Record(source_of(photo, dataset.path), photo, _NO_ATTRIBUTE, split=own.split)
        if per_part:
            record.parts = parts.get(parse_image_id(photo.name), {})
            record.fault = None if record.parts else f"has no mask parts in {own.masks}"
        yield merged.attach(record, photo.relative_to(own.images)) if merged else record


def read(dataset: Dataset, with_masks: bool) -> Iterator[Record]:
    root = unwrapped(dataset.path)
    if not (sets := _sets(root)):
        raise DranError(
            f"{root} has none of {PHOTOS}/, images/, train_img/ and train/images/ ({describe_directories(root)}); "
            "point `path` at the dataset"
        )
    # The partition script renumbers each <split>_img/ from 0, which cuts the link to the text files.
    is_renumbered = any(image_set.split and image_set.images.parent == root for image_set in sets)
    attribute_file, mapping_file = (None if is_renumbered else file_named(root, name) for name in (ATTRIBUTES, MAPPING))
    if attribute_file is None and "attribute" in dataset.model_fields_set:
        raise DranError(f"`attribute` needs {root / ATTRIBUTES}, and photos that have kept their official ids")
    has_attribute = read_integer_column(attribute_file, dataset.attribute, _ATTRIBUTE_VALUES) if attribute_file else {}
    celeba_index = read_integer_column(mapping_file, "orig_idx") if mapping_file else {}
    present = dataset.attribute.lower()
    absent = "female" if present == "male" else f"not_{present}"

    for record in (record for own in sets for record in _photos(own, dataset, with_masks)):
        number = parse_image_id(record.photo.name)
        for file, table in ((attribute_file, has_attribute), (mapping_file, celeba_index)):
            if file is not None and number not in table:
                record.fault = f"has no row in {file}"
        if number in has_attribute:
            record.domain = present if has_attribute[number] > 0 else absent
        if number in celeba_index and record.split is None:
            record.split = next(split for split, first in _FIRST_CELEBA_INDEX.items() if celeba_index[number] >= first)
        yield record
