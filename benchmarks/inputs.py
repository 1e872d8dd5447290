"""What the timed networks are given."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from torch import nn

from dranmodel.regions.schemes import FACE
from dranmodel.store.folder import ModelCard, save_model
from dranmodel.training.batches import Batches, Pool
from dranmodel.training.objective import Batch
from stages.demo.faces import draw_face
from stages.demo.people import Look, Person, Shot
from stages.params.schema import Run


def drawn_batch(size: int, pools: int, batch_size: int) -> Batch:
    """The faces of every pool but the first wear makeup."""
    rng = np.random.default_rng(0)
    looks = [[Look.random(rng) if pool else None for _ in range(batch_size)] for pool in range(pools)]
    faces = [Pool([draw_face(Person.random(rng), Shot.random(rng), look, size) for look in own]) for own in looks]
    return Batches(faces, batch_size, seed=0)[0]


@contextmanager
def stored(network: nn.Module, run: Run, size: int, domains: Sequence[str] = ()) -> Iterator[tuple[Path, ModelCard]]:
    """A model folder, so that what is timed is what users load."""
    card = ModelCard.of(run, size, size, FACE, domains, data_version="", demo=True)
    with tempfile.TemporaryDirectory() as folder:
        save_model(Path(folder, "model"), card, network.state_dict())
        yield Path(folder, "model"), card
