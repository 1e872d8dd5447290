import multiprocessing
import os
import socket
import subprocess
from contextlib import suppress

import pytest
import torch

from tests.unit_guard import enforce_unit_rules

pytestmark = pytest.mark.unit


def connect_to_loopback():
    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket() as client:
        client.connect(server.getsockname())


def take_optimizer_step():
    torch.optim.SGD([torch.zeros(1, requires_grad=True)]).step()


@pytest.mark.parametrize(
    ("operation", "message"),
    [
        (lambda: subprocess.run(["true"]), "starts a subprocess"),
        (lambda: os.system("true"), "starts a subprocess"),
        (lambda: multiprocessing.get_context("spawn").Process().start(), "starts a subprocess"),
        (connect_to_loopback, "opens a connection"),
        (take_optimizer_step, "takes an optimizer step"),
    ],
)
def test_forbidden_operation_fails(operation, message):
    with pytest.raises(pytest.fail.Exception, match=message), enforce_unit_rules():
        operation()


def test_forbidden_fixture_fails():
    with pytest.raises(pytest.fail.Exception, match="fixture `pretrained`"), enforce_unit_rules(["once", "pretrained"]):
        pass


def test_suppressed_violation_still_fails():
    with pytest.raises(pytest.fail.Exception, match="optimizer step"), enforce_unit_rules(), suppress(BaseException):
        take_optimizer_step()
