"""What a translation run optimises. A batch is B content pictures, then B style pictures."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import cast

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn

from dranmodel.losses.adversarial import gradient_penalty, hinge
from dranmodel.photos.grid import picture_grid
from dranmodel.photos.tensors import to_bytes, to_signed, unstack_photos
from dranmodel.precision import without_autocast
from dranmodel.regions.geometry import centres, covers, fade_inwards
from dranmodel.training.augment import Flipper, warp
from dranmodel.training.calibration import measuring
from dranmodel.training.objective import Batch, Data, Objective, Phase
from dranmodel.translation.config import TranslationRun
from dranmodel.translation.guide import guide
from dranmodel.translation.networks import Discriminator, Faces, Generator, Styles

_HAIR_WEIGHT = 0.25  # In the guidance, where its area would drown out wrinkles and brows
_SHARPNESS = 4  # Of the classifiers' logits. Scores and codes stay near 1, which would leave them ever unsure.
_CROP = 128 / 140  # FUNIT's random crop, as a share of the side


def region_matching(partial: Tensor, whole: Tensor, sources: Tensor, inside: Tensor) -> Tensor:
    """Equation 9: a one-region edit is the whole translation `inside` (bool [B, H, W]), and the source elsewhere."""
    return F.l1_loss(partial, torch.where(inside[:, None], whole.detach(), sources))


def _of_domain(scores: Tensor, domains: Tensor) -> Tensor:
    return scores.gather(1, domains[:, None, None, None].expand(-1, 1, *scores.shape[2:]))


def window(images: Tensor, middles: Tensor, side: float) -> Tensor:
    """Squares around `middles` [B, 2], at half the pictures' size. `side` is a share of theirs."""
    batch, channels, height, width = images.shape
    matrix = torch.cat([side * torch.eye(2, device=images.device).expand(batch, 2, 2), middles[..., None]], dim=2)
    with without_autocast(images):
        grid = F.affine_grid(matrix, [batch, channels, height // 2, width // 2], align_corners=False)
        seen = F.grid_sample(images, grid, padding_mode="border", align_corners=False)
    return seen.contiguous(memory_format=torch.channels_last)


class TranslationObjective(Objective):
    compiled = ("generator.styles", "generator.content", "generator.decode")
    per_domain = (
        *(f"generator.{name}" for name in ("mean_codes", "has_mean", "domain_head.weight", "domain_head.bias")),
        *(f"discriminator.head.{name}" for name in ("weight", "bias")),
    )

    def __init__(self, run: TranslationRun, data: Data, pretrained: Path) -> None:
        self.run, self.flip = run, Flipper(data.scheme)
        self.generator = Generator(run.network, len(data.domains))
        self.discriminator = Discriminator(run.discriminator, len(data.domains))
        super().__init__({"generator": self.generator, "discriminator": self.discriminator}, frozen=[self.flip])

    def optimiser(self, name: str) -> torch.optim.Optimizer:
        run, parameters = self.run, self.networks[name].parameters()
        rate = run.learning_rate if name == "generator" else run.discriminator_learning_rate
        return torch.optim.Adam(parameters, rate, run.betas, weight_decay=run.weight_decay, fused=True)

    def augmented(self, batch: Batch) -> tuple[Tensor, Faces]:
        still, shift = torch.zeros_like(batch.chance[:, 0]), (1 - _CROP) * (2 * batch.chance[:, 1:3] - 1)
        images, masks = self.flip(batch)
        images, masks = warp(images, masks, still + 1 / _CROP, still, shift)
        return images, self.generator.locate(masks)

    def phases(self, batch: Batch) -> Iterator[Phase]:
        generator, weights = self.generator, self.run.losses
        images, faces = self.augmented(batch)
        sources, regions = images.chunk(2)[0], faces.first_half().regions
        source_domains, domains = batch.domains.chunk(2)
        both = generator.styles(images, faces)
        (own, _), styles = both.halves()
        chosen = (batch.chance.chunk(2)[0][:, 3] * len(generator.names)).long()
        rows = [styles.over(own), own]
        if weights.region_matching:
            rows.append(styles.over(own, chosen[:, None] == torch.arange(len(generator.names), device=chosen.device)))
        content = generator.content(sources, faces.first_half())
        copies, content, layouts = (torch.cat([field] * len(rows)) for field in (sources, content, regions))
        outputs = generator.decode(copies, content, layouts, torch.cat(rows))
        translated, rebuilt, *partial = outputs.chunk(len(rows))

        reals, fakes = (
            self._judged(images, faces.regions),
            self._judged(outputs[: len(images)], regions.repeat(2, 1, 1)),
        )
        yield Phase("discriminator", self._judging_losses(reals.chunk(2)[1], fakes.chunk(2)[0].detach(), domains))

        scores, features = self.discriminator(fakes)
        terms = {
            "adversarial": -_of_domain(scores, torch.cat([domains, source_domains])).mean(),
            "reconstruction": F.l1_loss(rebuilt, sources),
        }
        if weights.feature_matching:
            with torch.no_grad():
                wanted = self.discriminator(reals.roll(len(sources), 0))[1]
            terms["feature_matching"] = 2 * F.l1_loss(features, wanted)  # The translation's plus the rebuilt's
        terms["classification"] = self._misclassification(scores.chunk(2)[0], domains)
        terms["code_classification"] = self._code_misclassification(both, batch.domains)
        if weights.guidance:
            terms["guidance"] = self._guidance(translated, images, faces)
        if partial:
            inside = regions == chosen[:, None, None]
            terms["region_matching"] = region_matching(partial[0], translated, sources, inside)
        yield Phase("generator", weights.applied(terms))

    def _in_focus(self, regions: Tensor) -> Tensor:
        assert self.run.focus is not None
        return regions == self.generator.names.index(self.run.focus.region)

    def _judged(self, images: Tensor, regions: Tensor) -> Tensor:
        """What the discriminator sees."""
        focus = self.run.focus
        return images if focus is None else window(images, centres(self._in_focus(regions)), focus.window)

    def _misclassification(self, scores: Tensor, domains: Tensor) -> Tensor:
        """Of a whole picture, by each domain's best places, since a mean would dilute a small cue."""
        logits = (_SHARPNESS * scores).flatten(2)
        return F.cross_entropy(logits.logsumexp(2) if self.run.focus is None else logits.mean(2), domains)

    def _guidance(self, translated: Tensor, images: Tensor, faces: Faces) -> Tensor:
        """Each sample's root mean square: under L1, a generator that starts at its source stays there."""
        (sources, references), (masks, reference_masks) = images.chunk(2), faces.masks.chunk(2)
        hair = covers(masks, "hair")[:, None]
        if self.run.focus is not None:
            focused = self._in_focus(faces.regions)
            target = guide(sources, masks, references, reference_masks, centres(focused).chunk(2))
            share = fade_inwards(focused.chunk(2)[0], max(1, masks.shape[1] // 64)) * ~hair
            target = torch.lerp(sources, target, share)
        else:
            target = guide(sources, masks, references, reference_masks)
            if "hair" not in self.generator.names:  # Then only the eyes and the mouth are meant to change.
                target = torch.where((faces.first_half().regions[:, None] > 0) & ~hair, target, sources)
        errors = (translated - target) * torch.where(hair, _HAIR_WEIGHT, 1.0)
        return errors.square().mean((1, 2, 3)).clamp_min(1e-12).sqrt().mean()

    def _judging_losses(self, reals: Tensor, fakes: Tensor, domains: Tensor) -> dict[str, Tensor]:
        weights = self.run.losses
        reals = reals.detach().requires_grad_(weights.gradient_penalty > 0)
        scores = self.discriminator(reals)[0]
        losses = {
            "real": hinge(_of_domain(scores, domains), real=True),
            "fake": hinge(_of_domain(self.discriminator(fakes)[0], domains), real=False),
        }
        terms = {"classification": self._misclassification(scores, domains)}
        if weights.gradient_penalty:
            terms["gradient_penalty"] = gradient_penalty(_of_domain(scores, domains), reals)
        return losses | weights.applied(terms)

    def _code_misclassification(self, styles: Styles, domains: Tensor) -> Tensor:
        logits = _SHARPNESS * self.generator.domain_head(styles.codes).float()
        losses = F.cross_entropy(logits.mT, domains[:, None].expand_as(styles.present), reduction="none")
        return (losses * styles.present).mean()

    def calibrate(self, network: nn.Module, batches: Iterable[Batch]) -> None:
        generator = cast(Generator, network)
        total, seen = torch.zeros_like(generator.mean_codes), torch.zeros_like(generator.mean_codes[..., 0])
        with measuring(generator):
            for batch in batches:
                images, faces = self.augmented(batch)
                styles = generator.styles(images, faces)
                total.index_add_(0, batch.domains, styles.codes)
                seen.index_add_(0, batch.domains, styles.present.float())
                if self.run.network.norm == "sean":  # Only its norms keep statistics.
                    generator(images, faces, styles.codes.roll(1, 0))
        generator.mean_codes.copy_(total / seen.clamp_min(1)[..., None])
        generator.has_mean.copy_(seen > 0)

    def preview(self, network: nn.Module, batch: Batch, demo: bool) -> Image.Image:
        generator, images = cast(Generator, network), to_signed(batch.pictures)
        faces = generator.locate(batch.masks)
        (own, _), styles = generator.styles(images, faces).halves()
        one_each = torch.eye(len(generator.names), dtype=torch.bool, device=own.device)
        rows = [own, *(styles.over(own, chosen) for chosen in (True, *one_each))]
        results = [to_bytes(generator(images.chunk(2)[0], faces.first_half(), row)) for row in rows]
        caption = f"Rows: source, style, rebuilt, translated, then only {', '.join(generator.names)}."
        return picture_grid([unstack_photos(row) for row in (*batch.pictures.chunk(2), *results)], caption, demo)


OBJECTIVE = TranslationObjective
