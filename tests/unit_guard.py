"""Enforcement of the `unit` marker: no subprocess, network connection, optimizer step or expensive fixture."""

import sys
from contextlib import contextmanager

import pytest
from torch.optim.optimizer import register_optimizer_step_pre_hook

# They download or train once per session, so only the first test to request one would raise an audit event.
FORBIDDEN_FIXTURES = {"once", "pretrained"}
FORBIDDEN_AUDIT_EVENTS = {
    "_posixsubprocess.fork_exec": "starts a subprocess",
    "os.fork": "starts a subprocess",
    "os.posix_spawn": "starts a subprocess",
    "os.system": "starts a subprocess",
    "subprocess.Popen": "starts a subprocess",
    "socket.connect": "opens a connection",
}

_violation_lists = []


def report_violation(description):
    if _violation_lists:
        message = f"A test marked `unit` {description}. Remove the marker, or avoid the operation."
        _violation_lists[-1].append(message)
        pytest.fail(message)


def check_audit_event(event, arguments):
    if event in FORBIDDEN_AUDIT_EVENTS:
        report_violation(f"{FORBIDDEN_AUDIT_EVENTS[event]} ({event})")


@contextmanager
def enforce_unit_rules(fixture_names=()):
    """Fail before a forbidden operation runs, and again on exit if a thread or an `except` clause hid that failure."""
    _violation_lists.append(violations := [])
    try:
        if forbidden := FORBIDDEN_FIXTURES.intersection(fixture_names):
            report_violation(f"depends on the fixture `{max(forbidden)}`")
        yield
    finally:
        _violation_lists.pop()
    if violations:
        pytest.fail(violations[0])


sys.addaudithook(check_audit_event)
register_optimizer_step_pre_hook(lambda *arguments: report_violation("takes an optimizer step"))
