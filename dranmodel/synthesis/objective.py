"""What a synthesis run optimises: rebuild each picture from its mask and a disturbed copy of itself."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import cast

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn

from dranmodel.backbones.vgg import VggFeatures
from dranmodel.losses.adversarial import hinge
from dranmodel.photos.tensors import to_bytes, to_signed
from dranmodel.synthesis.config import Guard, SynthesisRun
from dranmodel.synthesis.networks import Discriminator, Generator
from dranmodel.synthesis.pictures import style_grid
from dranmodel.training.augment import Flipper, warp
from dranmodel.training.calibration import measuring
from dranmodel.training.objective import Batch, Data, Objective, Phase

_VGG_WEIGHTS = (1 / 32, 1 / 16, 1 / 8, 1 / 4, 1)
_BENDS = 4  # Per axis


def feature_distance(fakes: Sequence[Tensor], reals: Sequence[Tensor], weights: Sequence[float]) -> Tensor:
    pairs = zip(fakes, reals, weights, strict=True)
    return torch.stack([weight * (fake - real.detach()).abs().mean().float() for fake, real, weight in pairs]).sum()


def disturbed(
    images: Tensor, masks: Tensor, noise: Tensor, guard: Guard, regions: int
) -> tuple[Tensor, Tensor, Tensor]:
    """References that do not line up with the images, their masks, and which of their regions to flatten."""
    draws = noise.flatten(1).flip(1)
    flattened = torch.special.ndtr(draws[:, -regions:]) < guard.flatten
    if guard.warp:
        bend = 2 * guard.warp * draws[:, : 2 * _BENDS**2].unflatten(1, (2, _BENDS, _BENDS))
        still = torch.zeros_like(draws[:, :2])
        images, masks = warp(images, masks, still[:, 0] + 1, still[:, 0], still, bend)
    return images, masks, flattened


class SynthesisObjective(Objective):
    compiled = ("generator.encode", "generator.forward")

    def __init__(self, run: SynthesisRun, data: Data, pretrained: Path) -> None:
        self.run, self.scheme, self.flip = run, data.scheme, Flipper(data.scheme)
        self.generator = Generator(run.network, data.scheme)
        self.discriminator = Discriminator(run.discriminator_width, len(data.scheme.regions))
        self.vgg = VggFeatures(pretrained, len(_VGG_WEIGHTS)) if run.losses.perceptual else None
        frozen = [self.flip] if self.vgg is None else [self.flip, self.vgg]
        super().__init__({"generator": self.generator, "discriminator": self.discriminator}, frozen)

    def optimiser(self, name: str) -> torch.optim.Optimizer:
        rate = self.run.learning_rate if name == "generator" else self.run.discriminator_learning_rate
        return torch.optim.Adam(self.networks[name].parameters(), rate, self.run.betas, fused=True)

    def phases(self, batch: Batch) -> Iterator[Phase]:
        generator, weights = self.generator, self.run.losses
        reals, masks = self.flip(batch)
        look = generator.encode(*disturbed(reals, masks, batch.noise, self.run.guard, len(generator.regions)))
        fakes, classes = generator(masks, batch.noise, [look]), generator.classes(masks)

        judged = self.discriminator(torch.cat([reals, fakes.detach()]), classes.repeat(2, 1, 1))
        scores = [maps[-1].chunk(2) for maps in judged]
        yield Phase(
            "discriminator",
            {
                "real": torch.stack([hinge(real, real=True) for real, _ in scores]).mean(),
                "fake": torch.stack([hinge(fake, real=False) for _, fake in scores]).mean(),
            },
        )

        on_reals, on_fakes = self.discriminator(reals, classes), self.discriminator(fakes, classes)
        matching = [feature_distance(f[:-1], r[:-1], (1, 1, 1)) for f, r in zip(on_fakes, on_reals, strict=True)]
        terms = {
            "adversarial": -torch.stack([maps[-1].float().mean() for maps in on_fakes]).mean(),
            "feature_matching": torch.stack(matching).mean(),
            "pixel": F.l1_loss(fakes, reals),
        }
        if self.vgg is not None:
            terms["perceptual"] = feature_distance(self.vgg(fakes), self.vgg(reals), _VGG_WEIGHTS)
        yield Phase("generator", weights.applied(terms))

    def calibrate(self, network: nn.Module, batches: Iterable[Batch]) -> None:
        generator = cast(Generator, network)
        total, seen = torch.zeros_like(generator.mean_codes), torch.zeros_like(generator.mean_codes[:, :1, :1])
        with measuring(generator):
            for batch in batches:
                images, masks = self.flip(batch)
                generator(masks, batch.noise, [generator.encode(images, masks)])
                codes, present = generator.codes(generator.style_encoder(images), generator.classes(masks))
                total, seen = total + codes.sum(0), seen + present.sum(0)[:, None, None]
        generator.mean_codes.copy_(total / seen.clamp_min(1))
        generator.has_mean.copy_(seen.flatten() > 0)

    def preview(self, network: nn.Module, batch: Batch, demo: bool) -> Image.Image:
        generator, images = cast(Generator, network), to_signed(batch.pictures)
        looks = (generator.encode(images.roll(k, 0), batch.masks.roll(k, 0), fill_in=True) for k in (0, 1))
        own, swapped = (to_bytes(generator(batch.masks, batch.noise, [look])) for look in looks)
        return style_grid(batch.pictures, batch.masks, own, swapped, self.scheme, demo)


OBJECTIVE = SynthesisObjective
