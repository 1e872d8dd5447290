"""What the loop promises for every task, despite batch statistics, noise, spectral norm and a double backward."""

import re
import resource
import shutil
import signal
import subprocess
import sys
import weakref
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
import torch.distributed as dist

from dranmodel.errors import DranError
from dranmodel.regions.schemes import VOID
from dranmodel.training.checkpoints import checkpoint_path, checkpoints_up_to, read_checkpoint
from dranmodel.training.loop import train
from tests.processes import CONTEXT, on_workers
from tests.support import ROOT, TINY_NETWORK, demo_run, drawn_faces, job_of, require

CPU = torch.device("cpu")
STYLE = {"width": 2, "channels": 4}
RFT = {"late_upsampling": False, "width": 8, "depth": 2, "residual_blocks": 1, "style": STYLE}
FUNIT = {"kind": "funit", "width": 2, "depth": 3}
SETTINGS = {
    "makeup": {"network": TINY_NETWORK | {"atlas_width": 32}},
    "makeup-paper": {"recipe": "paper", "network": TINY_NETWORK, "discriminator_width": 4, "losses": {"perceptual": 0}},
    "faces": {"network": {"widths": [8, 6, 4], "mask_width": 4, "style": STYLE}},
    "gender": {"network": RFT | {"norm": "sean"}, "discriminator": FUNIT, "losses": {"guidance": 1}},
    "expression": {"network": RFT, "discriminator": FUNIT, "losses": {}},
    "parser": {"network": {"width": 4}},
}


def job(key, pretrained, folder, **settings):
    run = demo_run(key, **SETTINGS[key] | {"batch_size": 4} | settings)
    samples = drawn_faces(2, 32, made_up=True)
    samples += [(photo, np.full_like(mask, VOID)) for photo, mask in samples]  # They leave every gate unused.
    return job_of(run, samples, pretrained, folder, ("a", "b"), [0, 1] * 2)


def train_until_killed(work):
    def report(progress):
        if progress.saved:  # The system then kills the process for writing more than this to one file.
            size = checkpoint_path(work.folder, progress.step).stat().st_size
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_FSIZE, (size - 1000, size - 1000))
            signal.signal(signal.SIGXFSZ, signal.SIG_DFL)

    train(work, CPU, report)


@pytest.mark.parametrize("key", SETTINGS)
def test_a_run_killed_while_it_writes_a_checkpoint_ends_like_an_unbroken_one(key, pretrained, tmp_path):
    broken = job(key, pretrained, tmp_path / "broken", steps=5, checkpoint_every=2)
    (process := CONTEXT.Process(target=train_until_killed, args=[broken])).start()
    process.join()
    assert process.exitcode == -signal.SIGXFSZ
    assert list(broken.folder.glob(".step-00000004.safetensors.*.partial/*"))
    reports = []
    train(broken, CPU, reports.append)
    train(unbroken := job(key, pretrained, tmp_path / "unbroken", steps=5), CPU)
    assert reports[0].step == 2
    assert checkpoint_path(broken.folder, 5).read_bytes() == checkpoint_path(unbroken.folder, 5).read_bytes()
    assert not list(broken.folder.glob(".*"))


@pytest.mark.parametrize(
    ("key", "deeper"),
    [
        ("makeup", {}),
        ("makeup-paper", {}),
        ("faces", {"network": {"widths": [4] * 6, "mask_width": 4, "style": STYLE}}),
        ("expression", {"discriminator": FUNIT | {"depth": 6}}),
        ("expression", {"network": RFT | {"depth": 4, "width": 2}}),
    ],
)
def test_the_stated_minimum_size_is_deep_enough_for_a_step(key, deeper, pretrained, tmp_path):
    run = demo_run(key, **SETTINGS[key] | {"batch_size": 2, "steps": 1} | deeper)
    size = int(re.search(r"at least (\d+)", run.size_fault(8))[1])
    assert run.size_fault(size // 2)
    assert run.size_fault(size) is None
    train(job_of(run, drawn_faces(2, size, made_up=True), pretrained, tmp_path, ("a", "b"), [0, 1]), CPU)
    assert checkpoint_path(tmp_path, 1).exists()


def train_quietly(work):
    train(work, CPU)


def assert_same_gradients(one, other):
    """Adam's first moment is a mean of the gradients."""
    one, other = (read_checkpoint(checkpoint_path(own.folder, own.run.steps)) for own in (one, other))
    assert one.keys() == other.keys()
    for network in {key.split(".")[1] for key in one if key.startswith("optimiser.")}:
        keys = [key for key in one if key.startswith(f"optimiser.{network}.") and key.endswith("exp_avg")]
        first, second = (torch.cat([state[key].flatten() for key in keys]) for state in (one, other))
        assert (first - second).norm() < 2e-3 * first.norm()  # Rounding also tips a few ReLUs.


def single_step(key):
    """Adam first moves by the gradient's sign, which rounding can flip. A tiny rate hides that from the next phase."""
    rates = [name for name, _ in demo_run(key) if name.endswith("learning_rate")]
    return {"steps": 1, "precision": "fp32"} | dict.fromkeys(rates, 1e-6)


@pytest.mark.parametrize("key", SETTINGS)
@pytest.mark.parametrize(("workers", "accumulation"), [(4, 1), (2, 2)])
def test_the_gradients_do_not_depend_on_the_worker_count(key, workers, accumulation, pretrained, tmp_path):
    alone, shared = (
        job(key, pretrained, tmp_path / own, accumulation=accumulation, **single_step(key)) for own in "ab"
    )
    train(alone, CPU)
    on_workers(workers, train_quietly, shared)
    assert_same_gradients(alone, shared)


@pytest.mark.parametrize("key", SETTINGS)
def test_accumulation_gives_the_whole_batchs_gradients(key, pretrained, tmp_path):
    # At the usual rates, so that the generator must meet the updated discriminator.
    whole, parts = (job(key, pretrained, tmp_path / str(n), accumulation=n, steps=1, precision="fp32") for n in (1, 2))
    for own in (whole, parts):
        train(replace(own, objective=partial(without_batch_statistics, own.objective)), CPU)
    assert_same_gradients(whole, parts)


@pytest.mark.parametrize("key", ["makeup", "faces", "expression"])
def test_the_compiled_step_gives_the_same_gradients_and_is_traced_once(key, pretrained, tmp_path):
    plain, compiled = (
        job(key, pretrained, tmp_path / str(own), compile=own, **single_step(key) | {"steps": 3})
        for own in (False, True)
    )
    train(plain, CPU)
    graphs = []
    with torch.compiler.set_stance(force_backend=lambda graph, inputs: graphs.append(graph) or graph):
        train(compiled, CPU)
    assert 2 <= len(graphs) <= 4
    assert_same_gradients(plain, compiled)


def without_batch_statistics(objective):
    """They are the one thing that a part takes from itself alone."""
    built = objective()
    for layer in built.networks.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.eval()
    return built


def test_accumulation_holds_less_for_the_backward_pass(pretrained, tmp_path):
    def peak(accumulation):
        held, sizes = weakref.WeakSet(), [0]

        class Saved:
            def __init__(self, tensor):
                self.tensor = tensor.detach()
                held.add(self)
                sizes.append(sum(own.tensor.nbytes for own in held) if len(held) % 20 == 0 else 0)

        with torch.autograd.graph.saved_tensors_hooks(Saved, lambda saved: saved.tensor):
            train(job("faces", pretrained, tmp_path / str(accumulation), accumulation=accumulation, steps=1), CPU)
        return max(sizes)

    assert peak(4) < 0.5 * peak(1)


def weights_after_another_start(work):
    def objective():
        torch.manual_seed(dist.get_rank())  # As another kind of processor would
        return work.objective()

    network = train(replace(work, objective=objective, folder=work.folder / str(dist.get_rank())), CPU)
    return torch.cat([own.flatten() for own in network.parameters()]).numpy()


def test_all_workers_take_the_first_ones_weights_and_only_it_needs_the_checkpoint(pretrained, tmp_path):
    for steps in (1, 2):
        first, second = on_workers(2, weights_after_another_start, job("faces", pretrained, tmp_path, steps=steps))
        assert np.array_equal(first, second)
    assert [path.name for path in tmp_path.iterdir()] == ["0"]


def test_running_out_of_memory_names_accumulation(pretrained, tmp_path):
    work = replace(job("makeup", pretrained, tmp_path), objective=lambda: torch.empty(2**60, dtype=torch.uint8))
    with pytest.raises(DranError, match=r"batch_size 4 and accumulation 1; raise the run's accumulation"):
        train(work, CPU)


def fill_the_disk(pretrained, folder):
    work = job("makeup", pretrained, folder / "run", steps=4, checkpoint_every=2)

    def report(progress):
        if progress.saved:
            size = checkpoint_path(work.folder, 2).stat().st_size
            (folder / "filler").write_bytes(bytes(shutil.disk_usage(folder).free - size // 2))

    with pytest.raises(DranError, match=r"cannot save step 4 .*No space left.*intact"):
        train(work, CPU, report)
    assert checkpoints_up_to(work.folder, 9) == [checkpoint_path(work.folder, 2)]
    (folder / "filler").unlink()
    train(work, CPU)
    assert int(read_checkpoint(checkpoint_path(work.folder, 4))["steps_done"]) == 4


def test_a_full_disk_is_explained_and_keeps_the_last_checkpoint(pretrained, tmp_path):
    small = ["unshare", "--mount", "--map-root-user", "sh", "-c", 'mount -t tmpfs -o size=20m none "$0" && "$@"']
    require(*small, tmp_path, "true")
    code = f"from {__name__} import *; fill_the_disk(*map(Path, sys.argv[1:]))"
    subprocess.run(
        [*small, tmp_path, sys.executable, "-c", f"from pathlib import Path; {code}", pretrained, tmp_path],
        cwd=ROOT,
        check=True,
    )
