"""List a dataset's records, whatever its layout."""

from collections import Counter
from collections.abc import Sequence

from dranmodel.errors import DranError
from stages.params.schema import Dataset
from stages.sources import celebamask_hq, cityscapes, folder, mc, morph, mt, rafd
from stages.sources.identifiers import unify_spellings
from stages.sources.listing import describe_directories, get_image_roles, reject_directory_links
from stages.sources.masks import attach_corrections, attach_dataset_masks, detach_shared_masks
from stages.sources.record import Record

_WITH_MASKS = {"mt": mt.read, "celebamask_hq": celebamask_hq.read, "cityscapes": cityscapes.read}
_WITHOUT_MASKS = {"mc": mc.read, "morph": morph.read, "rafd": rafd.read, "folder": folder.read}
_SETS_SPLITS_ITSELF = ("mc", "cityscapes", "folder")


def _unify_subjects(records: Sequence[Record]) -> None:
    subjects = unify_spellings(record.subject for record in records if record.subject)
    for record in records:
        if record.subject:
            record.subject = subjects[record.subject]


def read_records(dataset: Dataset, parsed: bool) -> list[Record]:
    """When a parser makes the masks, the dataset's own are left aside, and only corrections are attached."""
    reject_directory_links(dataset.path)
    if dataset.layout in _WITH_MASKS:
        records = list(_WITH_MASKS[dataset.layout](dataset, with_masks=not parsed))
    else:
        records = list(_WITHOUT_MASKS[dataset.layout](dataset))
    if not records:
        raise DranError(
            f"{dataset.path} holds no photos in the {dataset.layout} layout ({describe_directories(dataset.path)}); "
            "see docs/data.md"
        )
    if twins := [source for source, count in Counter(record.source for record in records).items() if count > 1]:
        raise DranError(f"two files in {dataset.path} are both named {twins[0]}; rename one")
    if dataset.layout not in _SETS_SPLITS_ITSELF:
        for record, roles in zip(records, get_image_roles([r.photo for r in records], dataset.path), strict=True):
            record.split = roles.split or record.split
    _unify_subjects(records)
    divided = {(record.subject, record.split) for record in records if record.subject and record.split}
    if both := [subject for subject, count in Counter(subject for subject, _ in divided).items() if count > 1]:
        raise DranError(f"subject {min(both)} is in two split folders of {dataset.path}; keep each person in one")
    if parsed:
        attach_corrections(records, dataset.path)
    elif dataset.layout in _WITHOUT_MASKS:
        attach_dataset_masks(records, dataset.path)
    detach_shared_masks(records)
    return records
