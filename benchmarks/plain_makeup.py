"""The baseline: the same makeup networks and losses, written the usual way.

That is eager fp32 with stock layers, a loop over samples and regions, histogram matching in NumPy on the host,
and one whole generator pass per direction and loss. A test checks that it computes what the real code does.
"""

import copy
from typing import cast

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dranmodel.layers.blocks import InstanceNorm
from dranmodel.layers.dran import DRAN
from dranmodel.layers.layout import resize_labels
from dranmodel.layers.pyramid import EPSILON
from dranmodel.losses.adversarial import least_squares
from dranmodel.makeup.paper.networks import Generator
from dranmodel.makeup.paper.objective import MakeupObjective
from dranmodel.makeup.regions import COUNT, GROUPS, SKIN, blend_weight, makeup_regions
from dranmodel.photos.tensors import to_signed
from dranmodel.training.objective import Batch


def _box(inside: Tensor) -> tuple[slice, slice]:
    rows, columns = inside.nonzero(as_tuple=True)
    return slice(int(rows.min()), int(rows.max()) + 1), slice(int(columns.min()), int(columns.max()) + 1)


def _block_statistics(crop: Tensor, inside: Tensor, grid: list[int]) -> tuple[Tensor, Tensor]:
    """Mean and deviation [2, C, *grid] of a crop's region pixels by block, and which blocks have any."""
    down, across = (
        F.one_hot(torch.arange(side, device=crop.device) * blocks // side).float()
        for side, blocks in zip(inside.shape, grid, strict=True)
    )
    count = down.T @ inside.float() @ across
    mean = down.T @ (crop * inside) @ across / count.clamp_min(1)
    variance = down.T @ ((crop - down @ mean @ across.T).square() * inside) @ across / count.clamp_min(1)
    return torch.stack([mean, (variance + EPSILON).sqrt()]), count > 0


def looped_dran(layer: DRAN, sources: Tensor, references: Tensor, labels: Tensor, reference_labels: Tensor) -> Tensor:
    output = sources.clone()
    for sample, (source, reference) in enumerate(zip(sources, references, strict=True)):
        first_logit = 0
        for region, levels in enumerate(layer.levels):
            logits = slice(first_logit, first_logit + 2 * len(levels) * (len(levels) > 1))
            first_logit = logits.stop
            inside, reference_inside = labels[sample] == region, reference_labels[sample] == region
            if not inside.any() or not reference_inside.any():
                continue
            box, reference_box = _box(inside), _box(reference_inside)
            crop, styled = source[:, *box], (reference[:, *reference_box], reference_inside[reference_box])
            whole, branches = _block_statistics(*styled, [1, 1])[0], []
            for level in levels:
                grid = [(side + 1) // 2 if level == "half" else min(level, side) for side in styled[1].shape]
                statistics, filled = _block_statistics(*styled, grid)
                branches.append(F.interpolate(torch.where(filled, statistics, whole), crop.shape[1:]))
            mixed = branches[0]
            if layer.gate is not None and len(levels) > 1:
                weight = torch.cat([layer.gate.source_weight, layer.gate.reference_weight], dim=1)[logits]
                seen = torch.cat([crop * inside[box], reference[:, *box] * reference_inside[box]])
                gates = F.conv2d(seen, weight[..., None, None], layer.gate.bias[logits]).unflatten(0, (2, -1))
                mixed = (torch.stack(branches, dim=1) * gates.softmax(1)[:, :, None]).sum(1)
            mean, deviation = _block_statistics(crop, inside[box], [1, 1])[0]
            output[sample, :, *box] = torch.where(
                inside[box], mixed[1] * (crop - mean) / deviation + mixed[0], output[sample, :, *box].clone()
            )
    return output


class PlainGenerator(nn.Module):
    def __init__(self, generator: Generator) -> None:
        super().__init__()
        self.parts = copy.deepcopy(generator).to(torch.float32, memory_format=torch.contiguous_format)  # type: ignore[call-overload]
        for name, layer in list(self.parts.named_modules()):
            if isinstance(layer, InstanceNorm):
                stock = nn.InstanceNorm2d(len(layer.weight), affine=True)
                stock.weight, stock.bias = layer.weight, layer.bias
                self.parts.set_submodule(name, stock)

    def forward(self, source: Tensor, reference: Tensor, source_mask: Tensor, reference_mask: Tensor) -> Tensor:
        parts, features = self.parts, [source]
        regions, reference_regions = (makeup_regions(mask, parts.eye_margin) for mask in (source_mask, reference_mask))
        for depth, first_region in enumerate((0, 0, SKIN)):
            content, reference = parts.source_path[depth](features[-1]), parts.reference_path[depth](reference)
            labels = (resize_labels(own, *content.shape[2:]) - first_region for own in (regions, reference_regions))
            features.append(looped_dran(cast(DRAN, parts.transfers[depth]), content, reference, *labels))
        edited = [torch.isin(own, other.unique()) for own, other in zip(regions, reference_regions, strict=True)]
        weight = blend_weight(torch.stack(edited) & (regions <= SKIN), source_mask)
        return torch.lerp(source, parts.decode(features[1], features[3], regions).tanh(), weight)


def _matched(source: np.ndarray, reference: np.ndarray) -> np.ndarray:
    own, wanted = (np.bincount(values, minlength=256).cumsum() / len(values) for values in (source, reference))
    return np.searchsorted(wanted, own)[source]


def _makeup_error(fakes: Tensor, source: Batch, reference: Batch, eye_margin: int) -> dict[int, Tensor]:
    regions, reference_regions = (makeup_regions(batch.masks, eye_margin) for batch in (source, reference))
    errors = dict.fromkeys(range(COUNT), fakes.new_zeros(()))
    for sample, fake in enumerate(fakes):
        for region in range(COUNT):
            inside, reference_inside = regions[sample] == region, reference_regions[sample] == region
            if inside.any() and reference_inside.any():
                own = source.pictures[sample][:, inside].cpu().numpy()
                wanted = reference.pictures[sample][:, reference_inside].cpu().numpy()
                target = torch.tensor(np.array(list(map(_matched, own, wanted))), device=fake.device)
                errors[region] = errors[region] + ((fake[:, inside] + 1) * 127.5 - target).abs().sum() / fakes.numel()
    return errors


class PlainTrainer:
    def __init__(self, objective: MakeupObjective, device: torch.device) -> None:
        self.run, self.device = objective.run, device
        self.generator = PlainGenerator(objective.generator).to(device)
        assert objective.vgg is not None
        self.judges, self.vgg = objective.discriminators.to(device), objective.vgg.to(device)
        self.generator_optimiser, self.judge_optimiser = (
            torch.optim.Adam(network.parameters(), self.run.learning_rate, self.run.betas)
            for network in (self.generator, self.judges)
        )

    def step(self, batch: Batch) -> dict[str, float]:
        """Returns the generator's weighted losses."""
        batch = batch.to(self.device)._replace(pictures=batch.pictures.to(self.device).contiguous())
        sides = [Batch(*side) for side in zip(*(field.chunk(2) for field in batch), strict=True)]
        reals = [to_signed(side.pictures) for side in sides]
        directions = ((0, 1), (1, 0))
        fakes = [self.generator(reals[s], reals[r], sides[s].masks, sides[r].masks) for s, r in directions]

        self.judge_optimiser.zero_grad()
        for s, r in directions:
            judge = self.judges[r]
            ((least_squares(judge(reals[r]), True) + least_squares(judge(fakes[s].detach()), False)) / 2).backward()
        self.judge_optimiser.step()

        losses: dict[str, Tensor] = {}
        for s, r in directions:
            real, fake, mask = reals[s], fakes[s], sides[s].masks
            errors = _makeup_error(fake, sides[s], sides[r], self.run.network.eye_margin)
            terms = {
                "adversarial": least_squares(self.judges[r](fake), True),
                "cycle": F.l1_loss(self.generator(fake, real, mask, mask), real),
                "identity": F.l1_loss(self.generator(real, real, mask, mask), real),
                "perceptual": F.mse_loss(self.vgg(fake)[-1], self.vgg(real)[-1]),
                **{name: sum(errors[region] for region in group) for name, group in GROUPS.items()},
            }
            losses = {name: losses.get(name, 0) + getattr(self.run.losses, name) * term for name, term in terms.items()}
        self.generator_optimiser.zero_grad()
        torch.stack(list(losses.values())).sum().backward(inputs=list(self.generator.parameters()))
        self.generator_optimiser.step()
        return {name: loss.item() for name, loss in losses.items()}
