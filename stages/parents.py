"""The model that a run starts from. Its settings pin the weights, since DVC cannot depend on an optional folder."""

import shutil
from pathlib import Path

from dranmodel.errors import DranError
from dranmodel.files import digest, replacing
from dranmodel.settings import Start
from dranmodel.store.folder import ADVERSARIES, CARD, WEIGHTS, Parent, read_card
from stages import paths


def weights_version(folder: Path) -> str:
    read_card(folder)  # For its message, if this is no model
    return digest([folder / WEIGHTS])[:16]


def parent_folder(start: Start) -> Path:
    return paths.PARENTS / start.weights


def _copy(source: Path, start: Start) -> None:
    if (found := weights_version(source)) != start.weights:
        raise DranError(
            f"start_from.weights is {start.weights}, and {start.model} now has {found}; "
            "choose again with `python -m pipelines start-from`"
        )
    with replacing(parent_folder(start)) as draft:
        draft.mkdir()
        for name in (name for name in (CARD, WEIGHTS, ADVERSARIES) if (source / name).exists()):
            shutil.copyfile(source / name, draft / name)


def obtain(start: Start) -> None:
    if not parent_folder(start).exists():
        if start.registered:
            from stages.versions import opened  # DVC takes a second to import.

            with opened(start.repository, paths.WORKSPACE) as registry:
                registry.fetch(registry.find(start.model), fetched := paths.PARENTS / f"{start.weights}.fetched")
            _copy(fetched, start)
            shutil.rmtree(fetched)
        else:
            _copy(paths.WORKSPACE / start.model, start)


def described(start: Start) -> Parent:
    card = read_card(parent_folder(start))
    data_versions = (card.data_version, *(card.parent.data_versions if card.parent else ()))
    return Parent(**dict(start), data_versions=tuple(dict.fromkeys(data_versions)))
