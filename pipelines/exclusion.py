"""Take a person out of a dataset, and find the versions that saw them."""

import tempfile
from collections.abc import Sequence
from itertools import product
from pathlib import Path

from dvc.exceptions import DvcException
from dvc.repo import Repo
from ruamel.yaml import YAML

from dranmodel.errors import DranError
from stages import paths
from stages.params.load import entry, load_params
from stages.params.rewrite import save_params
from stages.shards.manifest import NAME, Row, read_manifest
from stages.sources.people import photos_of
from stages.sources.readers import read_records
from stages.versions import SHARDS, Registry, Version, dvc_repository


def _manifest_at(repo: Repo, commit: str, key: str) -> tuple[str, list[Row]] | None:
    with tempfile.TemporaryDirectory() as folder, repo.switch(commit):
        try:
            repo.dvcfs.get_file((paths.SHARDS / key / NAME).as_posix(), str(Path(folder, NAME)))
        except (DvcException, OSError):
            return None
        header, rows = read_manifest(Path(folder))
    return header.version, rows


def _dataset_of(version: Version) -> str:
    return version.card.get("run", {}).get("dataset") or version.name.removesuffix(SHARDS)


def sightings(names: Sequence[str], datasets: Sequence[str]) -> list[str]:
    """A line for each version that holds the person, learned from them, or may have. `datasets` share their photos."""
    versions, splits = Registry().versions(), dict[str, set[str]]()  # By data version
    keeping = set()  # A commit keeps all that the pipeline had made, whichever artifact is tagged there.
    for version in versions:
        if _dataset_of(version) not in datasets:  # Its photos may have the same names, and are other people's.
            splits[version.data_version] = set()
    with dvc_repository() as repo:
        for commit, dataset in product({version.commit for version in versions}, datasets):
            if manifest := _manifest_at(repo, commit, dataset):
                photos = photos_of(names, manifest[1])
                splits[manifest[0]] = {row.split for row in manifest[1] if row.source in photos}
                keeping |= {commit} if photos else set()
    lines = []
    for version in versions:
        own, parent = version.data_version, version.card.get("parent") or {}
        inherited = parent.get("data_versions", ())
        if version.name.endswith(SHARDS) and splits.get(own):
            lines.append(f"{version} holds them")
        elif splits.get(own, set()) - {"test"}:
            lines.append(f"{version} learned from them")
        elif any(splits.get(data, set()) - {"test"} for data in inherited):
            lines.append(f"{version} started from {parent['model']}, which learned from them")
        elif version.commit in keeping:
            lines.append(f"{version} did not learn from them, but its commit keeps their photos")
        elif not {own, *inherited} <= splits.keys():
            lines.append(f"{version} cannot be checked: not all its data's manifests can be had")
    return lines


def exclude(key: str, person: str) -> None:
    params = load_params()
    dataset, file = entry(params.datasets, key), YAML().load(paths.PARAMS)
    records = read_records(dataset, parsed=dataset.labels in params.parsers) if dataset.path.is_dir() else []
    known = [*records, *(read_manifest(paths.SHARDS / key)[1] if (paths.SHARDS / key).exists() else ())]
    photos = photos_of([person], known)
    # By subject where there is one, so that it also covers later photos, and outlasts the named one.
    names = sorted({own.subject or own.source for own in known if own.source in photos}) or [person]
    sharing = [name for name, own in params.datasets.items() if own.path.resolve() == dataset.path.resolve()]
    seen = sightings(names, sharing)
    if not photos and not any("cannot be checked" not in line for line in seen):
        raise DranError(f"dataset {key} has no subject or photo named {person!r}")
    for name in sharing:
        file["datasets"][name]["exclude"] = list(dict.fromkeys([*params.datasets[name].exclude, *names]))
    print(f"Excluded {len(photos)} photo(s) from {' and '.join(sharing)}.", save_params(file), sep="\n")
    print("Registered versions that saw them:", *(f"  {line}" for line in seen or ["none"]), sep="\n")
