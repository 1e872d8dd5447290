"""How a stage that takes a key starts, and how a command has stages run."""

import argparse
import subprocess
import sys
from collections.abc import Callable, Sequence

from dranmodel.errors import DranError, exit_on_error
from stages.params.load import load_params
from stages.params.schema import Params


def run_stage(stage: Callable[[Params, str], None]) -> None:
    parser = argparse.ArgumentParser(description=stage.__doc__)
    parser.add_argument("key", help="an entry of params.yaml")
    with exit_on_error():
        stage(load_params(), parser.parse_args().key)


def run_to_end(command: Sequence[str]) -> int:
    """Its exit status. Ctrl-C reaches it too, and it may have a job to stop, so it is awaited even then."""
    process = subprocess.Popen(command)
    try:
        return process.wait()
    finally:
        process.wait()


def dvc(*arguments: str) -> None:
    if run_to_end([sys.executable, "-m", "dvc", *arguments]):
        raise DranError(f"`dvc {' '.join(arguments)}` failed, as shown above; run this again to continue")
