"""Have work done as a job on a cluster. The code goes with the job, and all else through the storage."""

import shutil
import socket
import tempfile
import uuid
from getpass import getuser
from pathlib import Path

from ray.job_submission import JobStatus

import dranmodel
import stages
from dranmodel.errors import DranError
from dranmodel.files import digest
from stages.cluster.capacity import place, refusal, shortfall
from stages.cluster.connection import Connection
from stages.cluster.inputs import upload
from stages.cluster.mirror import Mirror
from stages.cluster.orders import EVENT_MARK, ORDER, Event, Order, Tell, Work
from stages.cluster.storage import Storage
from stages.params.schema import Cluster


def _order(connection: Connection, work: Work, cluster: Cluster, mirror: Mirror) -> Order:
    """Once all that it needs is in the storage."""
    nodes = connection.nodes()
    if not cluster.wait and (lack := shortfall(cluster, place(cluster, nodes), nodes)):
        raise DranError(refusal(cluster, lack))  # Before any upload
    mirror.push_if_ahead()
    files = upload(mirror.storage, work.inputs())
    return Order.of(work, cluster, folder=mirror.name, files=files, steps=mirror.steps)


def _submit(connection: Connection, job: str, order: Order, label: dict[str, str]) -> bool:
    """False if someone else was quicker with that job. Python files only go along: no photo, key or token."""
    with tempfile.TemporaryDirectory() as folder:
        for package in (Path(own.__path__[0]) for own in (dranmodel, stages)):
            for source in package.rglob("*.py"):
                (target := Path(folder, source.relative_to(package.parent))).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, target)
        Path(folder, ORDER).write_text(order.model_dump_json(), encoding="utf-8")
        with connection.talking():
            try:
                connection.client.submit_job(
                    entrypoint="python -m stages.cluster.driver",
                    submission_id=job,
                    runtime_env={"working_dir": folder, "env_vars": stages.QUIET | stages.FAST},
                    metadata=label,
                )
            except RuntimeError:
                if job in connection.jobs():
                    return False
                raise
    return True


def _event(line: str) -> Event | None:
    text = line.partition(EVENT_MARK)[2]
    return Event.decode(text) if text else None


def _follow(connection: Connection, job: str, skipped: int, mirror: Mirror, tell: Tell) -> None:
    def read(line: str) -> None:
        if event := _event(line):
            if event.wrote:
                mirror.pull_rest()
            tell(event)

    connection.advice = f"job {job} may still be running there: run this again to follow it"
    details = connection.follow(job, skipped, read)
    if details.status != JobStatus.SUCCEEDED:
        errors = [event.error for event in map(_event, connection.log(job).split("\n")) if event and event.error]
        cause = f"job {job} was stopped" if details.status == JobStatus.STOPPED else f"job {job}: {details.message}"
        raise DranError(errors[0] if errors else f"{cause.strip()}\nRun this again to continue")


def _run(connection: Connection, work: Work, cluster: Cluster, mirror: Mirror, tell: Tell) -> bool:
    """Whether the work is done. If not, another job had its folder.

    A job outlives a stage that is killed or loses its connection, so one already at this work is followed. A folder's
    jobs are numbered and Ray refuses a number twice, so two can never write to it at once.
    """
    label = {"folder": str(mirror.name), "steps": str(mirror.steps), "owner": f"{getuser()}@{socket.gethostname()}"}
    prefix = f"dran-{digest([mirror.storage.title, label['folder']])[:10]}-"
    earlier = {
        int(name.removeprefix(prefix)): own for name, own in connection.jobs().items() if name.startswith(prefix)
    }
    latest = max(earlier, default=0)
    running = latest and not earlier[latest].status.is_terminal()
    job, theirs = f"{prefix}{latest + (not running)}", (running and earlier[latest].metadata) or label
    if theirs["steps"] != label["steps"]:
        stopping = f"ray job stop --address {connection.client.get_address()} {job}"
        tell(
            Event(notice=f"Waiting: {theirs['owner']} trains this run to step {theirs['steps']}. To end it: {stopping}")
        )
        connection.follow(job, 0, lambda line: None)
        return False
    try:
        if running:
            tell(Event(notice=f"Following job {job} of {theirs['owner']}, which is already running."))
        elif _submit(connection, job, _order(connection, work, cluster, mirror), label):
            tell(Event(notice=f"Submitted job {job} to {cluster.address}."))
        else:
            return False
        _follow(connection, job, connection.log(job).count("\n") if running else 0, mirror, tell)
    except KeyboardInterrupt:
        if theirs["owner"] == label["owner"]:
            connection.stop(job)
        raise
    return True


def perform_remotely(work: Work, cluster: Cluster, folder: Path, tell: Tell) -> None:
    connection = Connection(cluster.address)
    name, steps = work.lasting() or (f"results/{uuid.uuid4().hex}", 0)
    mirror, done = Mirror(Storage(cluster), Path(name), folder, steps), False
    while not (done or 0 < steps == mirror.stored_step()):
        done = _run(connection, work, cluster, mirror, tell)
    mirror.pull_rest()
    if steps:
        mirror.pull_checkpoint()
    else:
        try:
            mirror.clear()
        except DranError:  # In a shared folder, the nodes' user may own them.
            tell(Event(notice=f"{name} could not be deleted from {mirror.storage.title}; it is no longer needed."))
