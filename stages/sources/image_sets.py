"""Find the pairs of an image directory and a mask directory in a repackaged dataset."""

from pathlib import Path
from typing import NamedTuple

from stages.sources.listing import subfolders
from stages.sources.roles import (
    AMBIGUOUS_MASK_WORDS,
    IMAGE_WORDS,
    MASK_WORDS,
    find_split_names,
    strip_role_word,
)


class ImageSet(NamedTuple):
    images: Path
    masks: Path  # It does not exist if the set has no masks.
    split: str | None


def find_mask_directory(parent: Path, split_name: str = "", default: str = "masks") -> Path:
    """The directory in `parent` with the masks of `split_name`. `default` wins a tie, and need not exist."""
    directories = subfolders(parent)
    if default in directories:
        return directories[default]
    for word in (*MASK_WORDS, *AMBIGUOUS_MASK_WORDS):
        for name, directory in directories.items():
            if strip_role_word(name, [word]) == split_name:
                return directory
    return parent / default


def find_image_directory(parent: Path) -> Path | None:
    directories = subfolders(parent)
    return next((directories[word] for word in IMAGE_WORDS if word in directories), None)


def find_image_sets(root: Path) -> list[ImageSet]:
    """One set per split for train_img/ or train/images/, else one set for images/, else none."""
    directories = subfolders(root)
    image_sets = []
    for name, split_name in sorted(find_split_names(directories).items()):
        if prefix := strip_role_word(name, IMAGE_WORDS):
            masks = find_mask_directory(root, prefix, default=f"{prefix}_label")
            image_sets.append(ImageSet(directories[name], masks, split_name.split))
        elif images := find_image_directory(directories[name]):
            masks = find_mask_directory(directories[name], default="labels")
            image_sets.append(ImageSet(images, masks, split_name.split))
    if not image_sets and (images := find_image_directory(root)):
        return [ImageSet(images, find_mask_directory(root), None)]
    return image_sets
