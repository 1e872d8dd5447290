"""Tell a webhook."""

import os

import httpx
from prefect import Flow
from prefect.client.schemas import FlowRun
from prefect.states import State

from dranmodel.errors import DranError


def notify(text: str) -> None:
    if url := os.environ.get("DRAN_WEBHOOK_URL"):
        try:
            httpx.post(url, json={"text": text}, timeout=20).raise_for_status()
        except httpx.HTTPError as error:  # Its message has the URL, which is a secret.
            raise DranError(f"DRAN_WEBHOOK_URL did not take the message ({type(error).__name__})") from None


def notify_of_failure(flow: Flow, flow_run: FlowRun, state: State) -> None:
    """Without the error itself, which may name photos and so people."""
    notify(f"DRAN's {flow.name} flow has {state.type.value.lower()}; see the log of its run {flow_run.name}.")
