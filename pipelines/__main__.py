"""Register, share and retrain models and datasets. docs/versions.md is the guide."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from dranmodel.errors import exit_on_error
from stages.command import run_to_end

# Each command imports its own module: DVC and Prefect take seconds.
app = typer.Typer(help=__doc__, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
Name = Annotated[str, typer.Argument(help="A run, such as makeup, or a dataset, such as mt-shards")]
Reference = Annotated[str, typer.Argument(help="Like makeup@v1.0.0, makeup#production, or makeup for the newest")]
Repository = Annotated[str | None, typer.Option("--from", help="Another team's git repository")]
Keys = Annotated[list[str] | None, typer.Argument(help="By default, all in params.yaml")]
Cluster = Annotated[str | None, typer.Option(help="A target of `python -m infra`, brought up and taken down again")]
FromProduction = Annotated[bool, typer.Option("--from-production", help="Fine-tune the production model")]


@app.command()
def register(names: Annotated[list[str], typer.Argument(help="Runs, such as makeup, or datasets: mt-shards")]) -> None:
    """Commit the pipeline's records, and make the workspace's model or shards a candidate version."""
    from pipelines import registry

    for name in names:
        registry.register(name)


@app.command("list")
def list_versions(name: Annotated[str | None, typer.Argument()] = None, repository: Repository = None) -> None:
    """Show versions, with their stages and scores."""
    from pipelines.registry import listing
    from stages.versions import opened

    with opened(repository) as registry:
        print(listing(registry, name))


@app.command()
def show(reference: Reference, repository: Repository = None) -> None:
    """Print a version's card."""
    from stages.versions import opened

    with opened(repository) as registry:
        print(registry.find(reference).described(), end="")


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []})
def compare(context: typer.Context) -> None:
    """Score two models on the same pictures; by default the workspace's and production."""
    sys.exit(run_to_end([sys.executable, "-m", "stages.compare", *context.args]))


@app.command()
def promote(reference: Reference) -> None:
    """Make a version production."""
    from pipelines import registry

    registry.promote(reference)


@app.command()
def rollback(name: Name) -> None:
    """Give production back to the version that had it before."""
    from pipelines.registry import roll_back

    roll_back(name)


@app.command()
def fetch(reference: Reference, folder: Path, repository: Repository = None) -> None:
    """Copy a version, with its card, into a new folder."""
    from pipelines import registry
    from stages.versions import opened

    with opened(repository) as source:
        registry.fetch(source, reference, folder)


@app.command()
def push(commit: Annotated[bool, typer.Option("--commit", help="First commit the pipeline's records")] = False) -> None:
    """Send the outputs to the default DVC remote, and then the branch and the versions to git."""
    from pipelines import registry, sharing

    if commit:
        registry.commit_records("Record the pipeline's results")
    sharing.push()


@app.command("import")
def import_shards(
    reference: Reference,
    repository: Annotated[str, typer.Option("--from", help="Their git repository")],
    key: Annotated[str | None, typer.Option("--as", help="The dataset's name here")] = None,
) -> None:
    """Take another team's shards as a dataset."""
    from pipelines import sharing

    sharing.import_shards(reference, repository, key)


@app.command("start-from")
def start_from(
    run: str, model: Annotated[str, typer.Argument(help="A version or a folder")], repository: Repository = None
) -> None:
    """Have a run fine-tune a model."""
    from pipelines import sharing

    sharing.start_from(run, model, repository)


@app.command()
def exclude(dataset: str, person: Annotated[str, typer.Argument(help="A subject, or one of their photos")]) -> None:
    """Leave a person out of a dataset, and list the versions that saw them."""
    from pipelines import exclusion

    exclusion.exclude(dataset, person)


@app.command()
def gc(
    cloud: Annotated[bool, typer.Option("--cloud", help="In the DVC remote too")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask")] = False,
) -> None:
    """Delete stored files that no version, branch or experiment uses."""
    from pipelines.sharing import collect_garbage

    if yes or typer.confirm(f"Delete them from DVC's cache{' and its remote' * cloud}?", abort=True):
        collect_garbage(cloud)


@app.command()
def prepare(datasets: Keys = None) -> None:
    """As a flow: build shards in this workspace."""
    from pipelines.server import run_flow

    run_flow("prepare", datasets=datasets)


@app.command()
def train(runs: Keys = None, cluster: Cluster = None) -> None:
    """As a flow: train and evaluate in this workspace."""
    from pipelines.server import run_flow

    run_flow("train", runs=runs, cluster=cluster)


@app.command()
def retrain(runs: Keys = None, cluster: Cluster = None, from_production: FromProduction = False) -> None:
    """As a flow, in a clone: pull, rebuild what changed, compare, register, promote if better, and push."""
    from pipelines.server import run_flow

    run_flow("retrain", runs=runs, cluster=cluster, from_production=from_production)


@app.command()
def serve(
    cron: Annotated[str, typer.Option(help='Such as "0 3 * * 1"')],
    timezone: Annotated[str, typer.Option(help="Such as Europe/Berlin")],
    runs: Keys = None,
    cluster: Cluster = None,
    from_production: FromProduction = False,
    port: Annotated[int, typer.Option(help="Of the local server, if PREFECT_API_URL names none")] = 4200,
) -> None:
    """Run `retrain` on a schedule, until this is stopped."""
    from pipelines import server

    server.serve(cron, timezone, port, {"runs": runs, "cluster": cluster, "from_production": from_production})


if __name__ == "__main__":
    with exit_on_error():
        app(prog_name="python -m pipelines")
