"""Drawn data, small runs and scratch workspaces that several test modules use."""

import io
import ipaddress
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import zlib
from contextlib import chdir, redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from unittest import mock

import numpy as np
import psutil
import pytest
import torch
from PIL import Image
from ruamel.yaml import YAML

from dranmodel.cli.main import main
from dranmodel.makeup.config import MAKEUP, MakeupRun
from dranmodel.makeup.objective import create_objective
from dranmodel.metrics.instruments import Instruments
from dranmodel.photos.resize import resize_mask, resize_photo
from dranmodel.photos.tensors import stack_samples
from dranmodel.regions.schemes import FACE, find_scheme
from dranmodel.store.folder import ModelCard, save_model
from dranmodel.training.batches import Pool
from dranmodel.training.loop import Job, train
from dranmodel.training.objective import DRAWS, Batch, Data
from stages.demo.faces import draw_face
from stages.demo.layouts import draw_mt
from stages.demo.people import Look, Person, Shot
from stages.measuring import open_judge
from stages.params.load import load_params
from stages.params.schema import Dataset
from stages.shards.build import build_shards
from stages.shards.labelling import Labelling
from stages.shards.read import ShardSet

ROOT = Path(__file__).parent.parent
BIN = Path(sys.executable).parent
ISOLATED = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
TRACED = ["strace", "--follow-forks", "--seccomp-bpf", "-qq", "--trace=bind,listen,connect,sendto,sendmsg,sendmmsg"]
TINY_NETWORK = {"width": 4, "residual_blocks": 1}


def drawn_faces(count, size, made_up, seed=0):
    rng = np.random.default_rng([seed, made_up])
    faces = [
        draw_face(Person.random(rng), Shot.random(rng), Look.random(rng) if made_up else None, max(size, 128))
        for _ in range(count)
    ]
    return [(resize_photo(photo, size, size), resize_mask(mask, size, size)) for photo, mask in faces]


def draw_mt_folder(folder, numbers):
    for number in numbers:
        draw_mt(folder, 0, number)
    return folder


def tiny_run(**settings):
    base = {"task": "makeup", "recipe": "paper", "dataset": "mt", "eval_dataset": "mt", "steps": 4}
    return MakeupRun(**base | {"network": TINY_NETWORK, "discriminator_width": 4} | settings)


def tiny_job(run, pretrained, folder, objective=create_objective, size=32, faces=5):
    pools = [Pool(drawn_faces(faces, size, domain == MAKEUP)) for domain in run.domains()]
    return Job(run, partial(objective, run, Data(FACE), pretrained), pools, pools, folder)


def as_batch(samples):
    pictures, masks = stack_samples(samples)
    draws = torch.rand(len(samples), DRAWS), torch.randn(masks.shape)[:, None]
    return Batch(pictures, masks, *draws, torch.arange(len(samples)) % 2)


def trained(job, size, domains=()):
    """The folder of the job's model."""
    card = ModelCard.of(job.run, size, size, FACE, domains, data_version="drawn", demo=True)
    save_model(job.folder / "model", card, train(job, torch.device("cpu")).state_dict())
    return job.folder / "model"


def demo_run(key, **settings):
    """A run of the committed params.yaml. What follows a hyphen in `key` only names the test case."""
    run = load_params(ROOT / "params.yaml").runs[key.partition("-")[0]]
    return type(run)(**run.model_dump() | settings)


def job_of(run, samples, pretrained, folder, domains=("all",), numbers=()):
    pools = [Pool(samples, numbers) for _ in run.domains()]
    objective = import_module(f"dranmodel.{run.task}.objective").OBJECTIVE
    return Job(run, partial(objective, run, Data(FACE, domains), pretrained), pools, pools, folder)


class Listed(list):
    """Samples as a stream. Each is its own unit."""

    def __init__(self, samples, domains=()):
        super().__init__(samples)
        self.domains, self.units = domains, [zlib.crc32(photo.tobytes()) for photo, _ in samples]

    def only(self, domain):
        return Listed([sample for sample, own in zip(self, self.domains, strict=True) if own == domain])


class HeldOut:
    """A test set, from each domain's samples. They also stand for the training set."""

    demo = True

    def __init__(self, by_domain):
        self.by_domain = by_domain

    def domains(self):
        return list(self.by_domain)

    def stream(self, domain, limit):
        pairs = [
            (sample, own) for own, samples in self.by_domain.items() for sample in samples if domain in (None, own)
        ]
        return Listed(*zip(*pairs[:limit], strict=True)) if pairs else Listed([])

    partners = training = stream


def scored(run, model, test, pretrained, judge=None, standard=False):
    """The outcome of the task's evaluation."""
    instruments = Instruments(pretrained, standard, torch.device("cpu"), partial(open_judge, judge))
    task = import_module(f"dranmodel.{run.task}.evaluate")
    return task.evaluate(run, model, test, instruments, lambda done, total: None)


def millions(network):
    return sum(parameter.numel() for parameter in network.parameters()) / 1e6


def save_face(folder, name, photo, mask):
    for suffix, pixels in (("", photo), ("-mask", mask)):
        Image.fromarray(pixels).save(folder / f"{name}{suffix}.png", compress_level=1)
    return folder / f"{name}.png", folder / f"{name}-mask.png"


def sharded(target, labelling=None, **settings):
    dataset = Dataset(**{"test_list": ROOT / "splits/default.txt", "size": 32} | settings)
    build_shards(dataset, labelling or Labelling(find_scheme(dataset.labels)), target)
    return ShardSet(target)


def dran(*arguments, cwd, program=(BIN / "dran",)):
    done = subprocess.run([*program, *arguments], cwd=cwd, capture_output=True, text=True)
    return Outcome(done.returncode, done.stdout + done.stderr, set())


def run_cli_in_process(*arguments, cwd):
    """Call the `dran` entry point without a subprocess, which would spend seconds importing torch."""
    output, status = io.StringIO(), 0
    with (
        chdir(cwd),
        redirect_stdout(output),
        redirect_stderr(output),
        mock.patch.dict(os.environ),
        mock.patch.object(sys, "argv", ["dran", *map(str, arguments)]),
    ):
        try:
            main()
        except SystemExit as error:
            status = error.code or 0
    if isinstance(status, str):  # The interpreter would print it and exit with 1.
        return Outcome(1, f"{output.getvalue()}{status}\n", set())
    return Outcome(status, output.getvalue(), set())


def documented(page, section=None, language="sh"):
    """The code blocks of a page, or of one of its sections."""
    text = (ROOT / page).read_text()
    text = text.split(f"\n## {section}\n")[1].split("\n## ")[0] if section else text
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file()}


def require(*command):
    """Skip the test unless this command works. In CI it must."""
    if not (shutil.which(command[0]) and subprocess.run(command, capture_output=True).returncode == 0):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs `{shlex.join(map(str, command))}` to work")


def foreign_calls(trace):
    """The lines of a `TRACED` command's trace that name an address other than loopback."""

    def is_loopback(text):
        address = ipaddress.ip_address(text)
        return (getattr(address, "ipv4_mapped", None) or address).is_loopback

    address = re.compile(r'inet_addr\("([^"]+)"\)|inet_pton\(AF_INET6, "([^"]+)"')
    calls = [(line, v4 or v6) for line in trace.read_text().splitlines() for v4, v6 in address.findall(line)]
    assert sum("connect(" in line for line, _ in calls) > 10
    assert sum("bind(" in line for line, _ in calls) > 5
    return [line for line, address in calls if not is_loopback(address)]


@dataclass
class Outcome:
    status: int
    output: str
    processes: set  # Every descendant seen while it ran

    def refused(self, *words):
        assert self.status != 0, self.output
        assert "Traceback" not in self.output, self.output
        for word in words:
            assert word in self.output, self.output

    def succeeded(self):
        assert self.status == 0, self.output
        return self


class Workspace:
    """A copy of the project, driven through its real commands."""

    def __init__(self, root):
        self.root, self.log = root, root.parent / f"{root.name}.log"  # Of the latest command

    @classmethod
    def fresh(cls, root):
        for name in ("dranmodel", "stages", "pipelines", "infra", "splits", "labels"):
            shutil.copytree(ROOT / name, root / name, ignore=shutil.ignore_patterns("__pycache__"))
        (root / ".dvc").mkdir()
        for name in (
            "dvc.yaml",
            "params.yaml",
            "prefect.yaml",
            ".dvcignore",
            ".gitignore",
            ".dvc/config",
            ".dvc/.gitignore",
        ):
            shutil.copy(ROOT / name, root / name)
        subprocess.run(["git", "init", "--quiet"], cwd=root, check=True)
        return cls(root)

    def copy(self, root):
        def copy_file(source, target):  # DVC never changes a cached file.
            (os.link if "/.dvc/cache/files/" in source else shutil.copy2)(source, target)

        return Workspace(shutil.copytree(self.root, root, copy_function=copy_file))

    def set(self, changes):
        """Change params.yaml by dotted keys. None deletes a key."""
        yaml = YAML()
        params = yaml.load(self.root / "params.yaml")
        for key, value in changes.items():
            *parents, last = key.split(".")
            section = params
            for parent in parents:
                section = section[parent]
            if value is None:
                del section[last]
            else:
                section[last] = value
        yaml.dump(params, self.root / "params.yaml")

    def keep(self, datasets, runs):
        """Unlist everything else."""
        listed = YAML(typ="safe").load(self.root / "params.yaml")
        kept = {"demo": datasets, "datasets": datasets, "runs": runs}
        self.set({f"{section}.{key}": None for section in kept for key in listed[section] if key not in kept[section]})
        if "parser" not in runs:
            self.set({"parsers": {}})

    def commit(self):
        """As in a fresh clone, the commit has neither dvc.lock nor metrics."""
        adding = "add -A . :!dvc.lock :!metrics"
        for command in ("config user.name Test", "config user.email test@example.com", adding, "commit -m start"):
            self.run("git", *command.split()).succeeded()

    def environment(self):
        return os.environ | {
            "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
            "DVC_NO_ANALYTICS": "1",
            "DVC_SITE_CACHE_DIR": str(self.root / ".dvc/tmp/site"),
            "HF_HUB_OFFLINE": "1",  # The `pretrained` fixture has filled the hub's cache.
            "DRAN_CLUSTER_CPUS": "1",  # Tests run side by side.
        }

    def run(self, *command, meanwhile=lambda process: None, **variables):
        log, seen = self.log, set()
        with log.open("w") as file:
            process = psutil.Popen(
                command,
                cwd=self.root,
                env=self.environment() | variables,
                stdout=file,
                stderr=file,
                start_new_session=True,
                # A test run in the background would hand on that it ignores Ctrl-C.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
            for _ in range(2400):
                with suppress(psutil.NoSuchProcess):
                    seen.update(process.children(recursive=True))
                meanwhile(process)
                with suppress(psutil.TimeoutExpired):
                    return Outcome(process.wait(0.25), log.read_text(), seen)
        os.killpg(process.pid, 9)
        raise TimeoutError(log.read_text())
