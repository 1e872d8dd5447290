"""What crosses between teams: pushing, importing, and starting from a model."""

from pathlib import Path

from dvc.config_schema import RelPath
from dvc.repo import Repo
from dvc_data.hashfile.status import status
from ruamel.yaml import YAML

from dranmodel.errors import DranError
from dranmodel.settings import Start, refuse_credentials
from pipelines.git import git, push_with_tags, unpushed_tags, upstream
from stages import paths
from stages.command import dvc
from stages.params.load import entry, load_params
from stages.params.rewrite import save_params
from stages.versions import SHARDS, Registry, Version, dvc_repository, explained, opened


def _require_stored(repo: Repo, version: Version) -> None:
    """`dvc push` only warns of files that it does not have."""
    with repo.switch(version.commit):
        objects = repo.index.used_objs([repo.artifacts.get_path(version.name)], force=True)
    wanted = set().union(*objects.values())
    if not wanted or status(repo.cloud.get_remote_odb(), wanted, cache_odb=repo.cache.local).missing:
        raise DranError(f"the files of {version} are neither here nor in the DVC remote, so no tag was pushed")


def push() -> None:
    """Data first, and then the branch and the tags at once, so that no version ever points at missing data."""
    remote, branch = upstream()
    tags = unpushed_tags(remote)
    versions = [version for version in Registry().versions() if str(version) in tags]
    with explained("push to the DVC remote"), dvc_repository() as repo:
        if not (storage := repo.config["remote"].get(repo.config["core"].get("remote"))):
            raise DranError("no DVC remote is set; choose one that may hold this data: `dvc remote add --default`")
        if isinstance(storage["url"], RelPath):
            raise DranError("the DVC remote is a relative path, which no clone would find; give it an absolute one")
        print("Pushing to the default DVC remote, and then to git.", flush=True)
        repo.push(revs=[git("rev-parse", "HEAD"), *(version.commit for version in versions)], workspace=False)
        for version in versions:
            _require_stored(repo, version)
    push_with_tags(remote, branch, tags)
    print(f"Pushed {', '.join(map(str, versions)) or 'no new version'}.")


def collect_garbage(cloud: bool) -> None:
    """Versions are tags. In a remote, teammates' tags, branches and experiments count too."""
    if cloud:
        git("fetch", "--tags", remote := upstream()[0])
        git("fetch", remote, "refs/exps/*:refs/exps/*")
        theirs = set(git("for-each-ref", "--format=%(objectname)", f"refs/remotes/{remote}").split())
        if theirs - set(git("for-each-ref", "--format=%(objectname)", "refs/heads").split()):
            raise DranError(f"DVC keeps only local branches' files, and {remote} has others; check out or pull each")
    # Through today's remote: DVC would take a folder whose listing it cannot get for an unused one.
    with explained("collect garbage"), dvc_repository() as repo:
        repo.gc(workspace=True, all_tags=True, all_branches=True, all_experiments=True, cloud=cloud, force=True)
    print("Deleted all that is unused.")


def import_shards(reference: str, repository: str, key: str | None) -> None:
    refuse_credentials(repository)
    with opened(repository) as registry:
        version = registry.find(reference)
    if not version.name.endswith(SHARDS):
        raise DranError(f"{version} is a model; `fetch` it, or `start-from` it. Shards have names like mt{SHARDS}")
    theirs = version.name.removesuffix(SHARDS)
    if (key := key or theirs) in YAML(typ="safe").load(paths.PARAMS)["datasets"]:
        raise DranError(f"datasets.{key} is built here; unlist it, or choose another name with --as")
    paths.SHARDS.mkdir(parents=True, exist_ok=True)
    source, target = (paths.SHARDS / theirs).as_posix(), str(paths.SHARDS / key)
    dvc("import", "--force", "--rev", version.commit, "--out", target, "--", repository, source)
    print(f"Imported {version}; a run uses it as `dataset: {key}`.")
    print(*(f"Terms: {own}" for own in version.card.get("terms", ())), sep="\n")


def start_from(key: str, model: str, repository: str | None) -> None:
    entry(load_params().runs, key)
    if repository is None and Path(model).is_dir():
        from stages.parents import obtain, weights_version  # It imports torch.

        start = {"model": f"{Path(model).as_posix()}/", "weights": weights_version(Path(model))}
        obtain(Start(**start))  # Now, because DVC clears a run's own model before it trains.
    else:
        with opened(repository) as registry:
            version = registry.find(model)
        if "task" not in version.card:
            raise DranError(f"{version} is not a model that `register` made; `fetch` it, and name the folder")
        start = {"model": str(version), "weights": version.card["content"]}
        start |= {"repository": repository} if repository else {}
    file = YAML().load(paths.PARAMS)
    file["runs"][key]["start_from"] = start
    print(f"runs.{key} starts from {start['model']}.", save_params(file), sep="\n")
