"""A cluster's dashboard, through which jobs are submitted and followed."""

import asyncio
import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from aiohttp import ClientError
from ray.exceptions import AuthenticationError
from ray.job_submission import JobDetails, JobSubmissionClient
from ray.util.state import list_nodes
from ray.util.state.exception import RayStateApiException

from dranmodel.errors import DranError
from stages.cluster.capacity import Nodes

_SILENT_SECONDS, _STOP_SECONDS = 120, 60


class _Client(JobSubmissionClient):
    def _do_request(self, *arguments: Any, **options: Any) -> Any:
        return super()._do_request(*arguments, timeout=(10, 120), **options)  # Ray sets none.


class Connection:
    def __init__(self, address: str) -> None:
        self.address, self.advice = address, "check that it is up, and that its dashboard can be reached from here"
        for name in ("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS"):  # They would overrule it.
            os.environ.pop(name, None)
        logging.disable(logging.INFO)  # Ray's client sets its own loggers' levels.
        with self.talking():
            self.client = _Client(address)

    @contextmanager
    def talking(self) -> Iterator[None]:
        try:
            yield
        except AuthenticationError:
            raise DranError(
                f"the cluster at {self.address} refuses this machine's token, or it has none; "
                "put the cluster's in RAY_AUTH_TOKEN or ~/.ray/auth_token"
            ) from None
        except (OSError, RuntimeError, RayStateApiException) as error:
            raise DranError(f"cannot reach the cluster at {self.address} ({error}); {self.advice}") from error

    def nodes(self) -> Nodes:
        with self.talking():
            found = list_nodes(self.client.get_address(), limit=10_000)  # With a filter, it fails once a node has died.
        return [node.resources_total for node in found if node.state == "ALIVE"]

    def jobs(self) -> dict[str, JobDetails]:
        with self.talking():
            return {job.submission_id: job for job in self.client.list_jobs() if job.submission_id}

    def log(self, job: str) -> str:
        with self.talking():
            return self.client.get_job_logs(job)

    def follow(self, job: str, skipped: int, read: Callable[[str], None]) -> JobDetails:
        """Give each line of its log after the first `skipped` to `read`, until the job has ended."""

        async def tail() -> None:
            nonlocal skipped
            chunks, unfinished, number = self.client.tail_job_logs(job), "", 0
            while True:
                try:
                    chunk = await asyncio.wait_for(anext(chunks), _SILENT_SECONDS)
                except (StopAsyncIteration, OSError, ClientError, RuntimeError):
                    return  # Asking for the job's status then tells a quiet job from a dead connection.
                *lines, unfinished = (unfinished + chunk).split("\n")
                for line in lines:
                    if (number := number + 1) > skipped:
                        skipped = number
                        read(line)

        while True:
            asyncio.run(tail())
            with self.talking():
                if (details := self.client.get_job_info(job)).status.is_terminal():
                    return details
            time.sleep(1)

    def stop(self, job: str) -> None:
        """It waits for the end, or a stage that is run again at once would follow the dying job."""
        deadline = time.monotonic() + _STOP_SECONDS
        with self.talking(), suppress(RuntimeError):  # It may never have been submitted.
            self.client.stop_job(job)
            while not self.client.get_job_status(job).is_terminal() and time.monotonic() < deadline:
                time.sleep(0.3)
