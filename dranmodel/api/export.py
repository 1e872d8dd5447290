"""Write a model as an ONNX file, and keep it only if ONNX Runtime agrees with PyTorch."""

import inspect
import json
import logging
import warnings
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from dranmodel.api.graphs import GRAPHS, Graph
from dranmodel.errors import DranError
from dranmodel.files import replacing
from dranmodel.store.exported import CARD_KEY, open_session
from dranmodel.store.folder import ModelCard, read_card

TOLERANCE = 1e-3
_TRACED_BATCH, _CHECKED_BATCHES = 2, (1, 3)
_PREPROCESSING = (
    "Pictures are uint8 RGB [batch, {height}, {width}, 3], and masks uint8 [batch, {height}, {width}] in the card's "
    "scheme. The graph scales them itself. Resize pictures by area, and masks by nearest neighbour."
)


def _mask(card: ModelCard, rng: np.random.Generator) -> np.ndarray:
    """Ellipses, from large to small. Some regions are missing."""
    ids, shape = rng.permutation(list(card.scheme.regions.values())), np.array([card.width, card.height])
    mask = np.full((card.height, card.width), ids[0], np.uint8)
    for position, number in enumerate(ids[1 : max(2, len(ids) * 7 // 8)]):
        centre, axes = shape * rng.uniform(0.1, 0.9, 2), shape * rng.uniform(0.1, 0.6, 2) / np.sqrt(1 + position)
        cv2.ellipse(mask, (centre.tolist(), axes.tolist(), rng.uniform(0, 180)), int(number), -1)
    return mask


def random_inputs(graph: Graph, card: ModelCard, batch: int) -> dict[str, Tensor]:
    rng = np.random.default_rng(batch)

    def one(name: str) -> np.ndarray:
        if name == "strength":
            return rng.choice(np.array([0, 0.4, 0.7, 1, 1], np.float32), len(graph.regions))
        if name == "domain":
            return np.array(rng.integers(-len(card.domains), len(card.domains)))
        if name.endswith("mask"):
            return _mask(card, rng)
        smooth = cv2.resize(rng.integers(0, 224, (8, 8, 3), np.uint8), (card.width, card.height))
        return smooth + rng.integers(0, 32, smooth.shape, np.uint8)

    names = inspect.signature(graph.forward).parameters
    return {name: torch.from_numpy(np.stack([one(name) for _ in range(batch)])) for name in names}


def _write(graph: Graph, card: ModelCard, path: Path) -> None:
    inputs, batch = random_inputs(graph, card, _TRACED_BATCH), torch.export.Dim("batch")
    shapes = {name: {0: batch} for name in inputs}
    for name in ("torch.onnx", "onnx_ir", "onnxscript"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            graph, (), kwargs=inputs, dynamic_shapes=shapes, output_names=[graph.output], verbose=False
        )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, with this machine's paths
    program.model.producer_name = "dran"
    program.model.metadata_props.update(
        {
            CARD_KEY: card.model_dump_json(),
            "preprocessing": _PREPROCESSING.format(height=card.height, width=card.width),
            "regions": json.dumps(list(graph.regions)),
            "terms": "\n".join(card.terms) or "Not recorded; those of its training data apply",
        }
    )
    program.save(path, external_data=False)


def check(graph: Graph, card: ModelCard, path: Path) -> float:
    """The largest difference, on other inputs, masks and batch sizes than the traced ones."""
    session, gaps = open_session(path, "ONNX Runtime cannot open the export"), []
    for inputs in (random_inputs(graph, card, batch) for batch in _CHECKED_BATCHES):
        (found,) = session.run(None, {name: tensor.numpy() for name, tensor in inputs.items()})
        gaps.append(np.abs(found - graph(**inputs).numpy()).max())
    if not (gap := float(np.max(gaps))) <= TOLERANCE:
        raise DranError(f"ONNX Runtime differs from PyTorch by {gap:.2g}, over {TOLERANCE}, so nothing was written")
    return gap


def export(folder: Path, target: Path) -> float:
    """Gives the largest difference that the check found."""
    card = read_card(folder)
    if card.task not in GRAPHS:
        raise DranError(f"{folder} holds a {card.task!r} model; only {', '.join(GRAPHS)} ones can be exported")
    graph = GRAPHS[card.task](folder, card).eval()
    with replacing(target) as draft, torch.no_grad():
        _write(graph, card, draft)
        return check(graph, card, draft)
