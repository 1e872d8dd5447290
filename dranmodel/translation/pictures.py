"""Test pictures in the styles of each domain, and with one region changed at a time."""

import random
from itertools import zip_longest

import numpy as np
import torch
from PIL import Image

from dranmodel.metrics.held_out import TestSet
from dranmodel.photos.grid import picture_grid
from dranmodel.photos.tensors import stack_samples, to_bytes, unstack_photos
from dranmodel.translation.apply import Translator

_SOURCES, _FEWEST_STYLES, _MOST_STYLES = 6, 4, 10


def _examples(test: TestSet, count: int) -> list[tuple[str, tuple[np.ndarray, np.ndarray]]]:
    """Test pictures with their domains, which take turns."""
    streams = [[(domain, sample) for sample in test.stream(domain, count)] for domain in test.domains()]
    for number, stream in enumerate(streams):
        random.Random(number).shuffle(stream)  # Or each domain would lead with the same person.
    return [example for turn in zip_longest(*streams) for example in turn if example is not None][:count]


def translation_grid(model: Translator, test: TestSet) -> Image.Image:
    columns = min(max(len(test.domains()), _FEWEST_STYLES), _MOST_STYLES)
    examples = _examples(test, columns + _SOURCES)
    sources, masks = stack_samples([sample for _, sample in examples[-_SOURCES:]])
    examples, faces = sorted(examples[:columns], key=lambda example: example[0]), model.locate(masks)
    references = (stack_samples([sample]) for _, sample in examples)
    own, each = model.encode(sources, faces).codes, [model.encode(top, model.locate(mask)) for top, mask in references]
    one_each = torch.eye(len(model.generator.names), dtype=torch.bool, device=model.device)
    results = model.paint(sources, faces, *(s.over(own) for s in each), *(each[-1].over(own, c) for c in one_each))
    tops = [photo for _, (photo, _) in (*examples, *examples[-1:] * len(one_each))]
    tiles = [[None, *unstack_photos(sources)]]
    tiles += [[top, *unstack_photos(to_bytes(2 * result - 1))] for top, result in zip(tops, results, strict=True)]
    domains, names = ", ".join(domain for domain, _ in examples), ", ".join(model.generator.names)
    caption = f"Sources down, styles across: {domains}; then only {names}."
    return picture_grid(list(zip(*tiles, strict=True)), caption, test.demo or model.card.demo)
