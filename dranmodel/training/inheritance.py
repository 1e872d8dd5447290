"""Start a run from a trained model's weights."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from torch import Tensor

from dranmodel.errors import DranError
from dranmodel.store.folder import ADVERSARIES, REMEDY, WEIGHTS, read_card
from dranmodel.training.objective import Data, Objective
from dranmodel.weights import read_tensors


def _by_domain(fresh: Tensor, stored: Tensor, domains: Sequence[str], stored_domains: Sequence[str]) -> Tensor:
    """Rows go by their domain's name. A new domain keeps its fresh row."""
    rows = fresh.clone()
    for row, domain in enumerate(domains):
        if domain in stored_domains:
            rows[row] = stored[stored_domains.index(domain)]
    return rows


def inherit(objective: Objective, data: Data, task: str, folder: Path) -> None:
    """Without stored discriminators, those start afresh."""
    card, product = read_card(folder, task), next(iter(objective.networks))
    if card.scheme != data.scheme:
        raise DranError(f"start_from was trained on {card.scheme.name!r} masks, and the data has {data.scheme.name!r}")
    stored = {f"{product}.{name}": tensor for name, tensor in read_tensors(folder / WEIGHTS, REMEDY).items()}
    if whole := (folder / ADVERSARIES).exists():
        stored |= read_tensors(folder / ADVERSARIES, REMEDY)
    state = objective.networks.state_dict()
    fresh = {name: tensor for name, tensor in state.items() if whole or name.startswith(f"{product}.")}
    for name in fresh.keys() & stored.keys() & set(objective.per_domain):
        if fresh[name].shape[1:] == stored[name].shape[1:]:
            stored[name] = _by_domain(fresh[name], stored[name], data.domains, card.domains)
    if misfits := _misfits(fresh, stored):
        raise DranError(
            f"start_from does not fit the run's networks ({len(misfits)} tensors, such as {misfits[0]}); "
            f"give the run the network and discriminator settings in {folder}/model.json"
        )
    objective.networks.load_state_dict(state | stored)


def _misfits(one: Mapping[str, Tensor], other: Mapping[str, Tensor]) -> list[str]:
    shapes = [{(name, tensor.shape) for name, tensor in own.items()} for own in (one, other)]
    return sorted({name for name, _ in shapes[0] ^ shapes[1]})
