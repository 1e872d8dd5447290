"""The Makeup Transfer dataset: `images/` and a mask folder, each with `makeup/` and `non-makeup/`."""

from collections.abc import Iterator
from pathlib import Path

from dranmodel.errors import DranError
from dranmodel.makeup.config import DOMAINS
from stages.params.schema import Dataset
from stages.sources.image_sets import find_image_directory, find_mask_directory
from stages.sources.listing import describe_directories, pictures_below, source_of, subfolders, unwrapped
from stages.sources.masks import OWN_MASKS, MaskFolder
from stages.sources.record import Record
from stages.sources.roles import get_makeup_domain

# Where each numbering usually lies. A folder's name does not tell its numbering: this only breaks a tie.
_MASK_FOLDERS = {"mt": "segs", "scgan": "parsing", "bisenet": "seg1", "celebamask_hq": OWN_MASKS}


def _mask_folder(root: Path, dataset: Dataset) -> Path:
    folders = subfolders(root)
    found = [name for name in _MASK_FOLDERS.values() if name in folders]
    if _MASK_FOLDERS.get(dataset.labels) in found:
        return folders[_MASK_FOLDERS[dataset.labels]]
    directory = folders[found[0]] if found else find_mask_directory(root)
    if len(found) > 1 or not directory.is_dir():
        raise DranError(
            f"{dataset.path} needs one mask folder beside images/, named {' or '.join(_MASK_FOLDERS.values())}; "
            f"{describe_directories(root)}"
        )
    return directory


def _find_domain_directory(parent: Path, domain: str) -> Path:
    """It does not exist if `parent` has no spelling of `domain`."""
    directories = [path for name, path in subfolders(parent).items() if get_makeup_domain(name) == domain]
    if len(directories) > 1:
        raise DranError(f"{' and '.join(map(str, directories))} both hold the {domain} domain; merge them")
    return directories[0] if directories else parent / domain


def read(dataset: Dataset, with_masks: bool) -> Iterator[Record]:
    root = unwrapped(dataset.path)
    image_root = find_image_directory(root)
    if image_root is None:
        raise DranError(
            f"{dataset.path} has no images/ folder ({describe_directories(root)}); "
            "point `path` at the folder that holds images/makeup, or use `layout: folder`"
        )
    mask_root = _mask_folder(root, dataset) if with_masks else None
    for domain in DOMAINS:
        images = _find_domain_directory(image_root, domain)
        if not images.is_dir():
            raise DranError(
                f"{image_root} has no {domain}/ folder ({describe_directories(image_root)}); "
                f"MT needs both {' and '.join(DOMAINS)}"
            )
        masks = MaskFolder(_find_domain_directory(mask_root, domain)) if mask_root else None
        for photo in pictures_below(images):
            record = Record(source_of(photo, dataset.path), photo, domain)
            yield masks.attach(record, photo.relative_to(images)) if masks else record
