"""Cityscapes. Its `val` is the test split; its `test` has no usable labels, and is left out."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from dranmodel.errors import DranError
from dranmodel.photos.read import open_image
from dranmodel.regions.interpolation import is_interpolated
from dranmodel.regions.schemes import SCHEMES, STREET, Scheme
from stages.params.schema import Dataset
from stages.sources.image_sets import ImageSet, find_image_sets, find_mask_directory
from stages.sources.listing import describe_directories, folded, pictures_below, source_of, subfolders, unwrapped
from stages.sources.masks import MaskFolder
from stages.sources.record import Record
from stages.sources.roles import find_split_names

_SPLITS = {"train": "train", "validation": "test", None: None}
_PHOTO_SUFFIX = re.compile("_leftImg8bit$", re.IGNORECASE)
_LABEL_IDS, _TRAIN_IDS, _POLYGONS = "_gtFine_labelIds", "_gtFine_labelTrainIds", "_gtFine_polygons.json"
_OFFICIAL_SIZE = (2048, 1024)
_TRAIN_SCHEME = SCHEMES["cityscapes_train"]
# Reads a labelIds file as the labelTrainIds file made from it: the classes that have no train id are void.
_TRAIN_CLASSES_BY_LABEL_ID = Scheme(
    name=STREET.name,
    regions={name: STREET.regions[name] for name in _TRAIN_SCHEME.regions},
    void=tuple(label_id for name, label_id in STREET.regions.items() if name not in _TRAIN_SCHEME.regions),
)


def _find(root: Path, official: str) -> Path | None:
    """The two archives may be unpacked together, or each into a folder of its own."""
    for parent in (root, *subfolders(root).values()):
        if official.lower() in subfolders(parent):
            return subfolders(parent)[official.lower()]
    return None


def _find_image_sets(root: Path) -> list[ImageSet]:
    images, masks = _find(root, "leftImg8bit"), _find(root, "gtFine")
    image_sets = [ImageSet(images, find_mask_directory(root), None)] if images else find_image_sets(root)
    image_sets = [image_set for image_set in image_sets if image_set.split != "test"]
    if not image_sets:
        raise DranError(
            f"{root} has none of leftImg8bit/, images/, train_img/ and train/images/ ({describe_directories(root)}); "
            "point `path` at the unpacked dataset"
        )
    if masks and image_sets[0].split is None:
        return [image_sets[0]._replace(masks=masks)]
    for image_set in image_sets:
        if not image_set.masks.is_dir():
            raise DranError(
                f"{root} has neither gtFine/ nor {image_set.masks.relative_to(root)}/ ({describe_directories(root)}); "
                "unpack the labels beside the images"
            )
    return image_sets


def _is_resized_with_interpolation(label_file: Path) -> bool:
    try:
        with open_image(label_file, ids=True) as image:
            return image.size != _OFFICIAL_SIZE and is_interpolated(np.asarray(image.convert("L")))
    except DranError:
        return False  # The conversion reports an unreadable file, together with all the others.


def _attach_labels(record: Record, name: Path, masks: MaskFolder, uses_train_ids: bool) -> None:
    frame = _PHOTO_SUFFIX.sub("", name.stem)
    masks.attach_exact(record, name)
    if record.mask is None and uses_train_ids:
        masks.attach_exact(record, name.with_stem(frame + _TRAIN_IDS))
    if record.mask is None:
        masks.attach_similar(record, name)
    if record.mask is None:
        masks.attach(record, name.with_stem(frame + _LABEL_IDS))
        record.scheme = _TRAIN_CLASSES_BY_LABEL_ID if uses_train_ids else None
    polygons = masks.folder / name.with_name(frame + _POLYGONS)
    if record.mask and polygons.is_file() and _is_resized_with_interpolation(record.mask):
        record.mask = polygons


def read(dataset: Dataset, with_masks: bool) -> Iterator[Record]:
    assert with_masks, "parsers label faces only"
    for image_set in _find_image_sets(unwrapped(dataset.path)):
        masks = MaskFolder(image_set.masks)
        splits = {name: parsed.split for name, parsed in find_split_names(subfolders(image_set.images)).items()}
        for photo in pictures_below(image_set.images):
            name = photo.relative_to(image_set.images)
            split = image_set.split or splits.get(folded(name.parts[0]))
            if split != "test":
                record = Record(source_of(photo, dataset.path), photo, "street", split=_SPLITS[split])
                _attach_labels(record, name, masks, uses_train_ids=dataset.labels == _TRAIN_SCHEME.name)
                yield record
