"""Recognize a directory's role (split, images, masks, makeup domain) in the common spellings of its name."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from dranmodel.makeup.config import BARE, MAKEUP

# A word precedes its own prefixes, because the regular expression takes the first alternative that matches.
SPLIT_WORDS = {
    **dict.fromkeys(("trainval", "training", "train"), "train"),
    **dict.fromkeys(("validation", "validate", "valid", "val"), "validation"),
    **dict.fromkeys(("testing", "test", "holdout", "heldout"), "test"),
}
_AMBIGUOUS_SPLIT_WORDS = {"development": "validation", "dev": "validation", "evaluation": "test", "eval": "test"}
_ALL_SPLIT_WORDS = SPLIT_WORDS | _AMBIGUOUS_SPLIT_WORDS
_SPLIT_NAME = re.compile(f"(?P<prefix>.*?)(?P<word>{'|'.join(_ALL_SPLIT_WORDS)})(?P<suffix>.*)", re.DOTALL)
_FILLER = re.compile(r"dataset|data|set|split|images?|imgs?|photos?|public|private|all|\d+|[-_. ]")
_SEPARATORS = re.compile(r"[-_. ]+")
_SPLIT_PRIORITY = ("train", "validation", "test")

IMAGE_WORDS = ("images", "image", "imgs", "img", "jpegimages")
AMBIGUOUS_IMAGE_WORDS = ("photos", "pictures")  # These may be a domain, as in photos/ and sketches/.
MASK_WORDS = ("masks", "labels", "annotations", "segs", "segmentations", "segmentation", "parsing")
AMBIGUOUS_MASK_WORDS = ("mask", "label", "annotation", "seg", "gt")  # Likewise, as in mask/ and no_mask/

_MAKEUP_DOMAINS = {
    **dict.fromkeys(("makeup", "withmakeup"), MAKEUP),
    **dict.fromkeys(("nonmakeup", "nomakeup", "withoutmakeup"), BARE),
}


class SplitName(NamedTuple):
    split: str
    qualifier: str  # The rest of the name without filler words: "a" for trainA, "" for train_set
    is_ambiguous: bool  # It names a split only beside a counterpart, as dev/ beside train/, or testA/ beside trainA/.


class DirectoryRoles(NamedTuple):
    split: str | None
    domain_names: list[str]  # The names that remain to give a domain, outermost first


def remove_separators(name: str) -> str:
    return _SEPARATORS.sub("", name)


def get_makeup_domain(name: str) -> str | None:
    return _MAKEUP_DOMAINS.get(remove_separators(name))


def _parse_split_name(name: str) -> SplitName | None:
    match = _SPLIT_NAME.fullmatch(name)
    if match is None:
        return None
    qualifier = "_".join(filter(None, (match["prefix"].strip("-_. "), match["suffix"].strip("-_. "))))
    if not _FILLER.sub("", qualifier):
        qualifier = ""
    is_ambiguous = bool(qualifier) or match["word"] in _AMBIGUOUS_SPLIT_WORDS
    return SplitName(_ALL_SPLIT_WORDS[match["word"]], qualifier, is_ambiguous)


def find_split_names(names: Iterable[str]) -> dict[str, SplitName]:
    """Those of a dataset's case-folded directory names that stand for a split."""
    candidates = {name: parsed for name in set(names) if (parsed := _parse_split_name(name))}
    splits_by_qualifier = defaultdict(set)
    for parsed in candidates.values():
        splits_by_qualifier[parsed.qualifier].add(parsed.split)
    paired = {qualifier for qualifier, splits in splits_by_qualifier.items() if "train" in splits and len(splits) > 1}
    return {
        name: parsed for name, parsed in candidates.items() if not parsed.is_ambiguous or parsed.qualifier in paired
    }


def strip_role_word(name: str, words: Iterable[str]) -> str | None:
    """`name` without one of `words`: "" for images, "train" for train_img. None unless only a split's name remains."""
    tokens = _SEPARATORS.split(name)
    for word in words:
        if word in tokens:
            remainder = "_".join(token for token in tokens if token != word)
            if not remainder or find_split_names([remainder]):
                return remainder
    return None


def get_directory_roles(directories: Iterable[tuple[str, ...]]) -> dict[tuple[str, ...], DirectoryRoles]:
    """The roles along each of a dataset's image directories, which are given as case-folded path parts."""
    paths = set(directories)
    split_names = find_split_names(name for path in paths for name in path)
    # A name below two different splits is a class, as in train/valid/ and test/valid/.
    outer_splits = defaultdict(set)
    for path in paths:
        names = [name for name in path if name in split_names]
        for name in names[1:]:
            outer_splits[name].add(split_names[names[0]].split)
    image_names = {*IMAGE_WORDS, *(word for word in AMBIGUOUS_IMAGE_WORDS if all(word in path for path in paths))}

    roles = {}
    for path in paths:
        splits: list[SplitName] = []
        domain_names = []
        for name in path:
            if name in split_names and not (splits and len(outer_splits[name]) > 1):
                splits.append(split_names[name])
            elif name not in image_names:
                domain_names.append(name)
        domain_names += [split.qualifier for split in splits if split.qualifier]
        split = max((split.split for split in splits), key=_SPLIT_PRIORITY.index, default=None)
        roles[path] = DirectoryRoles(split, domain_names)
    return roles
