"""What a makeup run optimises. A batch is B bare faces, then B made-up ones; both directions run as one."""

from collections.abc import Iterator
from pathlib import Path

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn

from dranmodel.backbones.vgg import VggFeatures
from dranmodel.losses.adversarial import least_squares, log_loss
from dranmodel.losses.histogram import cumulative_histograms, match_histograms
from dranmodel.makeup.config import DOMAINS, MakeupRun
from dranmodel.makeup.paper.networks import Discriminator, Faces, Generator
from dranmodel.makeup.regions import COUNT, GROUPS, SKIN
from dranmodel.photos.grid import picture_grid
from dranmodel.photos.tensors import to_bytes, to_signed, unstack_photos
from dranmodel.training.objective import Batch, Data, Objective, Phase


def _partners(batch: Batch) -> Tensor:
    """Each picture's reference: its counterpart in the other domain."""
    count = batch.pictures.shape[0]
    return torch.arange(count, device=batch.pictures.device).roll(count // 2)


def makeup_errors(fakes: Tensor, pictures: Tensor, faces: Faces, partners: Tensor, power: int = 1) -> Tensor:
    """[B, COUNT]: each region's L1 or L2 distance on 0-255 to the histogram-matched source, over the whole frame."""
    histograms = cumulative_histograms(pictures, faces.regions, COUNT)
    targets = match_histograms(pictures, faces.regions, histograms, histograms.index_select(0, partners))
    errors = ((fakes + 1) * 127.5 - targets).abs().pow(power).mean(1).flatten(1)
    sums = errors.new_zeros(errors.shape[0], COUNT + 1).scatter_add(1, faces.regions.flatten(1), errors)
    norms = (sums[:, :COUNT] / errors.shape[1]).clamp_min(1e-12).pow(1 / power)  # A root has no slope at 0.
    return norms * (faces.present & faces.present.index_select(0, partners))


class MakeupObjective(Objective):
    compiled = ("generator.locate", "generator.encode", "generator.transfer")

    def __init__(self, run: MakeupRun, data: Data, pretrained: Path) -> None:
        self.run = run
        self.generator = Generator(run.network)
        self.discriminators = nn.ModuleList(Discriminator(run.discriminator_width) for _ in DOMAINS)
        self.vgg = VggFeatures(pretrained, depth=4) if run.losses.perceptual else None
        frozen = [] if self.vgg is None else [self.vgg]
        super().__init__({"generator": self.generator, "discriminator": self.discriminators}, frozen)

    def optimiser(self, name: str) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.networks[name].parameters(), self.run.learning_rate, self.run.betas, fused=True)

    def phases(self, batch: Batch) -> Iterator[Phase]:
        generator, weights = self.generator, self.run.losses
        criterion, power = (log_loss, 2) if weights.forms == "paper" else (least_squares, 1)
        reals, partners = to_signed(batch.pictures), _partners(batch)
        faces = generator.locate(batch.masks)
        own_makeup = generator.encode(reals, faces)
        fakes = generator.transfer(reals, faces, own_makeup.select(partners))
        judged = list(zip(DOMAINS, self.discriminators, reals.chunk(2), reversed(fakes.chunk(2)), strict=True))

        losses = {}
        for domain, discriminator, real, fake in judged:
            real_scores, fake_scores = discriminator(torch.cat([real, fake.detach()])).chunk(2)
            losses[domain] = (criterion(real_scores, real=True) + criterion(fake_scores, real=False)) / 2
        yield Phase("discriminator", losses)

        # Each term is a mean over both directions, and each weight is per direction.
        errors = makeup_errors(fakes, batch.pictures, faces, partners, power).mean(0).unbind()
        emphasis = torch.where(faces.regions < SKIN, weights.detail, 1.0)[:, None]
        terms = {
            "adversarial": torch.stack([criterion(judge(fake), real=True) for _, judge, _, fake in judged]).mean(),
            "cycle": ((generator.transfer(fakes, faces, own_makeup) - reals).abs() * emphasis).mean(),
            **{name: torch.stack([errors[region] for region in group]).sum() for name, group in GROUPS.items()},
        }
        if self.vgg is not None:
            terms["perceptual"] = F.mse_loss(self.vgg(fakes)[-1], self.vgg(reals)[-1])
        if weights.identity:
            terms["identity"] = ((generator.transfer(reals, faces, own_makeup) - reals).abs() * emphasis).mean()
        yield Phase("generator", weights.applied({name: 2 * term for name, term in terms.items()}))

    def preview(self, network: nn.Module, batch: Batch, demo: bool) -> Image.Image:
        reals, partners = to_signed(batch.pictures), _partners(batch)
        fakes = to_bytes(network(reals, reals[partners], batch.masks, batch.masks[partners]))
        (bare, made_up), (applied, removed) = batch.pictures.chunk(2), fakes.chunk(2)
        rows = [unstack_photos(row) for row in (bare, made_up, applied, removed)]
        return picture_grid(rows, "Rows: bare, made up, makeup applied, makeup removed.", demo)
