"""A GPU, with or without CUDA graphs, gives what a CPU gives."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.utils._pytree import tree_leaves

from benchmarks.cases import Case
from benchmarks.inputs import stored
from dranmodel.makeup.apply import MakeupEditor
from dranmodel.makeup.controls import Controls, Look
from dranmodel.photos.tensors import stack_samples
from dranmodel.replay import Replay
from dranmodel.synthesis.apply import Synthesiser
from dranmodel.training.loop import train
from dranmodel.translation.apply import Pick, Translator
from tests.dranmodel.training.test_tasks import CPU, SETTINGS, assert_same_gradients, job, single_step
from tests.support import demo_run, drawn_faces

GPU = torch.device("cuda")
pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"),
    pytest.mark.filterwarnings("error:no CUDA graph"),
]


@pytest.fixture(autouse=True)
def _in_full_precision():
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


@pytest.mark.parametrize("key", SETTINGS)
def test_the_gradients_are_a_cpus(key, pretrained, tmp_path):
    jobs = [job(key, pretrained, tmp_path / own, **single_step(key)) for own in "ab"]
    for own, device in zip(jobs, (CPU, GPU), strict=True):
        train(own, device)
    assert_same_gradients(*jobs)


@pytest.mark.parametrize("key", SETTINGS)
@pytest.mark.parametrize("accumulation", [1, 2])
def test_a_replayed_and_resumed_run_gives_the_same_gradients(key, accumulation, pretrained, tmp_path):
    def run(graph, steps):
        settings = single_step(key) | {"steps": steps, "cuda_graph": graph, "accumulation": accumulation}
        train(own := job(key, pretrained, tmp_path / str(graph), **settings), GPU)
        return own

    run(True, 4)
    assert_same_gradients(run(False, 9), run(True, 9))


def made_up(editor, source, reference, strength):
    look, other = Look(editor.encode(*reference)), Look(editor.encode(*source), editor.encode(*reference), 0.3)
    variants = Controls.of(strength=strength), Controls.of(skin_tone="reference")
    return [own / 255 for own in editor.edit(*source, dict.fromkeys(editor.regions, look) | {"eyes": other}, *variants)]


def painted(model, source, reference, strength):
    shares = [torch.full((1, len(model.generator.regions)), share) for share in (strength, 1 - strength)]
    return model.images(source[1], [model.encode(*reference), model.encode(*source)], shares)


def translated(model, source, reference, strength):
    styles = model.encode(reference[0], model.locate(reference[1]))
    return model.edit(*source, [Pick(styles, torch.full((1, len(model.generator.names)), strength))], "own")


@pytest.mark.parametrize(
    ("key", "kind", "apply"),
    [
        ("makeup", MakeupEditor, made_up),
        ("makeup-paper", MakeupEditor, made_up),
        ("faces", Synthesiser, painted),
        ("expression", Translator, translated),
    ],
)
def test_a_model_replayed_from_several_threads_gives_each_input_its_own_result(key, kind, apply):
    run, faces = demo_run(key, **SETTINGS[key]), drawn_faces(14, 64, made_up=True)
    generator = Case(run, 64).generator()
    if key == "makeup":
        torch.nn.init.normal_(generator.head.weight, std=0.05)  # It starts at zero, which would change nothing.
    with stored(generator, run, 64, ("a", "b")) as (folder, card):
        plain, replayed = (kind(folder, card, device, "fp32") for device in (CPU, GPU))
    inputs = [
        (stack_samples(faces[n : n + 1 + n % 2]), stack_samples(faces[n + 1 : n + 2 + n % 2]), (n + 1) / 13)
        for n in range(12)
    ]
    with ThreadPoolExecutor(3) as threads:
        results = list(threads.map(lambda own: apply(replayed, *own), inputs))
    assert replayed.replay.recordings
    for result, own in zip(results, inputs, strict=True):
        for got, wanted in zip(tree_leaves(result), tree_leaves(apply(plain, *own)), strict=True):
            torch.testing.assert_close(got.cpu(), wanted, atol=2e-3, rtol=0)


def test_work_that_waits_for_the_device_still_runs():
    def positive(values):
        return values[values > 0]

    replay = Replay(GPU)
    with pytest.warns(UserWarning, match="no CUDA graph"):
        results = [replay(positive, torch.arange(5, device=GPU) - low).tolist() for low in range(5)]
    assert results == [[1, 2, 3, 4], [1, 2, 3], [1, 2], [1], []]
