"""Pair photos with their mask files."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path, PurePath

from dranmodel.errors import DranError
from stages.sources.listing import describe_directories, folded, name_parts, pictures_below, subfolders, unwrapped
from stages.sources.record import Record
from stages.sources.roles import AMBIGUOUS_IMAGE_WORDS, AMBIGUOUS_MASK_WORDS, IMAGE_WORDS, MASK_WORDS, strip_role_word

OWN_MASKS = "masks"
_ALL_MASK_WORDS = (*MASK_WORDS, *AMBIGUOUS_MASK_WORDS)
_ROLE_WORDS = (*IMAGE_WORDS, *AMBIGUOUS_IMAGE_WORDS, *_ALL_MASK_WORDS)
_MASK_AFFIX = re.compile(r"[-_. ](?:{0})$|^(?:{0})[-_. ]".format("|".join(_ALL_MASK_WORDS)))
_LOSSLESS_SUFFIXES = (".png", ".bmp", ".tif", ".tiff")


@cache
def _strip_role_words(directory_names: tuple[str, ...]) -> tuple[str, ...]:
    """Equal for train/images, train/masks, masks/train, train_img and train_label."""
    remainders = ((name, strip_role_word(name, _ROLE_WORDS)) for name in directory_names)
    return tuple(remainder or name for name, remainder in remainders if remainder != "")


def _strip_mask_affix(stem: str) -> str:
    """`a` for a_mask, a.jpg.mask and mask_a."""
    return "".join(name_parts(_MASK_AFFIX.sub("", stem, count=1)))


class MaskFolder:
    """Finds the mask at a given path below a folder, whatever its extension and letter case."""

    def __init__(self, folder: Path, masks: Iterable[Path] | None = None) -> None:
        """`masks` defaults to every image file below `folder`."""
        self.folder = folder
        self.by_name = defaultdict(list)
        self.by_stripped_name = defaultdict(list)
        if masks is None:
            masks = pictures_below(folder) if folder.is_dir() else ()
        for mask in masks:
            parts = name_parts(mask.relative_to(folder).as_posix())
            self.by_name[parts].append(mask)
            for stem in {parts[-1], _strip_mask_affix(parts[-1])}:
                self.by_stripped_name[*_strip_role_words(parts[:-1]), stem].append(mask)

    def attach_exact(self, record: Record, name: PurePath) -> None:
        _select_mask(record, name, self.by_name.get(name_parts(name.as_posix()), []))

    def attach_similar(self, record: Record, name: PurePath) -> None:
        """Disregards the words for images and masks, in directory names and as an affix of the mask's name."""
        parts = name_parts(name.as_posix())
        _select_mask(record, name, self.by_stripped_name.get((*_strip_role_words(parts[:-1]), parts[-1]), []))

    def attach(self, record: Record, name: PurePath) -> Record:
        """Sets `record.mask`, or else `record.fault`."""
        self.attach_exact(record, name)
        if record.mask is None:
            self.attach_similar(record, name)
        if record.mask is None:
            record.fault = record.fault or f"has no mask; add {self.folder / name.with_suffix('.png')}"
        return record


def _select_mask(record: Record, name: PurePath, masks: Sequence[Path]) -> None:
    same_name = [mask for mask in masks if mask.name == name.name]
    masks = same_name or [mask for mask in masks if mask.stem == name.stem] or masks
    if len(masks) == 1:
        record.mask = masks[0]
    elif masks:
        record.fault = f"has several masks ({', '.join(map(str, masks))}); keep one"


def _own_mask_folder(root: Path) -> Path:
    top = unwrapped(root)
    return subfolders(top).get(OWN_MASKS, top / OWN_MASKS)


def _partition_files(root: Path) -> tuple[list[Path], list[Path]]:
    """The images below `root`, and the masks that lie outside its `masks/` directory."""
    top = unwrapped(root)

    @cache
    def is_in_mask_directory(directory: Path, is_lossless: bool) -> bool:
        if directory == top:
            return False
        name = folded(directory.name)
        if is_lossless and strip_role_word(name, MASK_WORDS) is not None:
            return True
        split_name = strip_role_word(name, _ALL_MASK_WORDS)
        if split_name is not None:
            siblings = subfolders(directory.parent)
            if any(strip_role_word(sibling, IMAGE_WORDS) == split_name for sibling in siblings):
                return True
        return is_in_mask_directory(directory.parent, is_lossless)

    files = list(pictures_below(top, but_not=_own_mask_folder(root)))
    stems = {(file.parent, folded(file.stem)) for file in files}
    images: list[Path] = []
    masks: list[Path] = []
    for file in files:
        stem, is_lossless = folded(file.stem), file.suffix.lower() in _LOSSLESS_SUFFIXES
        is_beside_image = is_lossless and _MASK_AFFIX.search(stem) and (file.parent, _strip_mask_affix(stem)) in stems
        if is_beside_image or is_in_mask_directory(file.parent, is_lossless):
            masks.append(file)
        else:
            images.append(file)
    return images, masks


def loose_photos(root: Path) -> list[Path]:
    """Every picture in a folder that has no layout of its own, other than its masks."""
    return _partition_files(root)[0]


def _get_mask_name(record: Record, top: Path) -> PurePath:
    """The mask's path below `masks/`, which mirrors the images' directories, leaving out any named `images`."""
    return PurePath(*(part for part in record.photo.relative_to(top).parts if part.lower() != "images"))


def attach_dataset_masks(records: Sequence[Record], root: Path) -> None:
    """From `masks/`, or else from another mask directory, or from beside each image."""
    top = unwrapped(root)
    masks, other_masks = MaskFolder(_own_mask_folder(root)), MaskFolder(top, _partition_files(root)[1])
    if not masks.by_name and not other_masks.by_name:
        raise DranError(
            f"{root} has no masks in {OWN_MASKS}/, nor any <name>_mask.png ({describe_directories(top)}); "
            "add them, or set `labels: parser` to have them made"
        )
    for record in records:
        name = _get_mask_name(record, top)
        masks.attach_exact(record, name)
        if record.mask is None:
            other_masks.attach_similar(record, name)
        if record.mask is None:
            masks.attach(record, name)


def attach_corrections(records: Sequence[Record], root: Path) -> None:
    """The masks in `masks/` that override a parser's."""
    masks = MaskFolder(_own_mask_folder(root))
    for record in records:
        masks.attach_exact(record, _get_mask_name(record, masks.folder.parent))
    # Otherwise a misplaced correction would be passed over, and the parser's mask used in silence.
    used = {name_parts(record.mask.relative_to(masks.folder).as_posix()) for record in records if record.mask}
    if strays := [str(files[0]) for name, files in masks.by_name.items() if name not in used and len(files) == 1]:
        raise DranError(
            f"{len(strays)} corrected mask(s) match no photo: {', '.join(strays[:10])}; "
            f"give each its photo's folders and name below {masks.folder}"
        )


def detach_shared_masks(records: Sequence[Record]) -> None:
    """If a.jpg and a_mask.jpg both matched a_mask.png, it belongs to the second."""
    use_counts = Counter(record.mask for record in records)
    for record in records:
        if record.mask and use_counts[record.mask] > 1 and folded(record.mask.stem) != folded(record.photo.stem):
            record.fault = f"shares the mask {record.mask} with another image; add a mask that has its own name"
            record.mask = None
