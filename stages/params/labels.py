"""What a dataset's `labels` stand for."""

from pathlib import Path

from dranmodel.errors import DranError
from dranmodel.regions.schemes import FACE, SCHEMES, STREET, Scheme, find_scheme
from stages import paths
from stages.params.schema import Dataset, Params


def labels_file(name: str) -> Path:
    """Every kind of labels has one, so that dvc.yaml can name a dataset's dependency on them in one way."""
    return paths.LABELS / f"{name}.json"


def mask_scheme(params: Params, labels: str) -> Scheme:
    """The scheme of a dataset's mask files. Beside a parser, those are corrections of its masks."""
    if labels in params.parsers:
        return FACE
    if labels not in SCHEMES and not labels_file(labels).is_file():
        raise DranError(
            f"is {labels!r}; choose from {', '.join([*SCHEMES, *params.parsers])}, "
            f"or define a scheme in {labels_file(labels)}"
        )
    return find_scheme(labels if labels in SCHEMES else str(labels_file(labels)))


def picture_shape(dataset: Dataset, scheme: Scheme) -> tuple[int, int]:
    """The height and width of the pictures in the shards."""
    return dataset.size, dataset.size * (2 if scheme.standard() == STREET else 1)
