"""Run the flows against the Prefect server that PREFECT_API_URL names, or else a private one on loopback.

Prefect reads its settings when it is imported, so that happens only once they are in the environment.
"""

import os
import secrets
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from pathlib import Path
from typing import Any
from zoneinfo import available_timezones

from dranmodel.errors import DranError
from pipelines.git import upstream
from stages.cluster.processes import await_listening, is_listening
from stages.params.load import entry, load_params


def _secure_own_server() -> Path:
    """By default it has no login, and any web page or user of this machine could have it run code."""
    home = Path(os.environ["PREFECT_HOME"])
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not (login := home / "login").exists():
        login.touch(mode=0o600)
        login.write_text(f"dran:{secrets.token_hex(16)}", encoding="utf-8")
    for name in ("PREFECT_SERVER_API_AUTH_STRING", "PREFECT_API_AUTH_STRING"):
        os.environ[name] = login.read_text(encoding="utf-8")
    return login


def run_flow(name: str, **parameters: Any) -> None:
    if "PREFECT_API_URL" not in os.environ:
        _secure_own_server()
        os.environ["PREFECT_SERVER_EPHEMERAL_ENABLED"] = "true"
        # A busy machine needs more than the default's 20.
        os.environ.setdefault("PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS", "120")
    state = getattr(import_module("pipelines.flows"), name)(**parameters, return_state=True)
    if not state.is_completed():
        raise DranError(f"the flow ended as {state.name}: {state.message}")
    print(state.message or "Done.")


@contextmanager
def _own_server(port: int) -> Iterator[None]:
    if is_listening(port):
        raise DranError(f"port {port} is in use; choose another with --port, or set PREFECT_API_URL to that server")
    login, address = _secure_own_server(), f"http://127.0.0.1:{port}"
    os.environ.update(PREFECT_API_URL=f"{address}/api", PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS=address)
    command = [sys.executable, "-m", "prefect", "server", "start", "--host", "127.0.0.1", "--port", str(port)]
    with (log := login.with_name("server.log")).open("w") as file:
        # In its own session, so that it outlasts a Ctrl-C while the schedule is paused.
        server = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, start_new_session=True)
    try:
        if not await_listening(server, port):
            raise DranError(f"Prefect's server did not start; {log} says why")
        print(f"Prefect is at {address}; its login is in {login}.", flush=True)
        yield
    finally:
        server.send_signal(signal.SIGTERM)
        server.wait()


def serve(cron: str, timezone: str, port: int, parameters: dict[str, Any]) -> None:
    if timezone not in available_timezones():
        raise DranError(f"--timezone is {timezone!r}; it must be like Europe/Berlin or UTC")
    upstream()
    for key in parameters["runs"] or ():
        entry(load_params().runs, key)
    server = nullcontext() if "PREFECT_API_URL" in os.environ else _own_server(port)
    with server, tempfile.TemporaryDirectory(prefix="dran-") as scratch:
        tempfile.tempdir = scratch  # Prefect's /tmp/runner_storage is closed to all but the first user who makes it.
        from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
        from prefect.schedules import Cron
        from prefect.types.entrypoint import EntrypointType

        from pipelines.flows import retrain

        try:
            schedule = Cron(cron, timezone=timezone)
        except ValueError:
            raise DranError(f'--cron is {cron!r}; it must be like "0 3 * * 1"') from None
        retrain.serve(
            name=Path.cwd().name.replace(".", "-"),
            schedule=schedule,
            parameters=parameters,
            global_limit=ConcurrencyLimitConfig(limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW),
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
