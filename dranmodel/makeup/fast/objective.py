"""What `recipe: fast` optimizes. A batch is B bare faces, B other bare faces, then B faces in real makeup."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import torch
from PIL import Image
from torch import Tensor, nn

from dranmodel.makeup.config import MakeupRun
from dranmodel.makeup.fast.atlas import AtlasFaces
from dranmodel.makeup.fast.networks import AlignedGenerator
from dranmodel.makeup.fast.targets import apply_real_makeup, estimate_makeup, vary_appearance
from dranmodel.makeup.fast.transfer import AlignedTransfer
from dranmodel.makeup.looks.render import render_look
from dranmodel.makeup.looks.shapes import FaceCoordinates, Sampler
from dranmodel.makeup.looks.training import NOISE_SIZE, create_training_look
from dranmodel.makeup.pigments import apply_log_gain, convert_to_log
from dranmodel.metrics.color import compute_cie76
from dranmodel.photos.grid import picture_grid
from dranmodel.photos.tensors import unstack_photos
from dranmodel.precision import without_autocast
from dranmodel.training.objective import Batch, Data, Objective, Phase

_EMPHASIS_DISTANCE = 10  # In CIE76: a pixel that must change this much counts twice, since liner has few pixels.
_DARK_EMPHASIS = 0.7
_WEIGHT_DECAY = 0.01


class _Pairs(NamedTuple):
    """Four faces for each sample, and the transfers among them."""

    faces: AtlasFaces  # [4 * B]: bare, in a rendered look, in real makeup, and with that makeup weakened
    targets: Tensor  # [len(_TRANSFERS) * B, 3, h, w]
    bare_face_error: Tensor


_TRANSFERS = {"rendered": (0, 1), "removal": (1, 0), "real": (0, 2), "self_augmented": (3, 2)}  # Source, reference


def _gather_faces(values: Tensor, role: int) -> Tensor:
    groups = values.chunk(4)
    return torch.cat([groups[indices[role]] for indices in _TRANSFERS.values()])


class AlignedObjective(Objective):
    compiled = ("generator.encode", "generator.decode")

    def __init__(self, run: MakeupRun, data: Data, pretrained: Path) -> None:
        self.run = run
        self.generator = AlignedGenerator(run.network)
        super().__init__({"generator": self.generator})

    def optimiser(self, name: str) -> torch.optim.Optimizer:
        parameters = self.generator.parameters()
        return torch.optim.AdamW(
            parameters, self.run.learning_rate, self.run.betas, weight_decay=_WEIGHT_DECAY, fused=True
        )

    def _create_pairs(self, batch: Batch) -> _Pairs:
        atlas, bare_face = self.generator.atlas, self.generator.bare_face
        count = len(batch.masks) // 3
        bare, real = slice(0, 2 * count), slice(2 * count, None)
        # `chance` has too few numbers for a look, and the normal noise is as reproducible.
        uniform_noise = torch.special.ndtr(batch.noise.flatten(1)[:, : 3 * NOISE_SIZE]).clamp(1e-6, 1 - 1e-6)
        look_noise, first_noise, second_noise = uniform_noise.chunk(3, dim=1)

        landmarks, positions = atlas.locate(batch.masks)
        faces = atlas.warp_faces(batch.pictures / 255, batch.masks, positions)
        plain = faces.select(bare)
        relative = convert_to_log(plain.colors) - atlas.measure_tone(plain)
        bare_face_error = ((relative - bare_face).abs() * plain.skin).mean()

        plain = vary_appearance(atlas, plain, Sampler(first_noise[bare]), is_bare=True)
        coordinates = FaceCoordinates.from_landmarks(positions[bare], landmarks.select(bare))
        look = create_training_look(coordinates, Sampler(look_noise[:count].repeat(2, 1)))
        painted_source, painted_reference = render_look(plain.colors, plain.skin, plain.lips, look).chunk(2)
        source, reference = plain.select(slice(0, count)), plain.select(slice(count, None))

        wearer = faces.select(real)
        makeup = estimate_makeup(atlas, wearer, bare_face.detach())
        lit, relit = (
            vary_appearance(atlas, wearer, Sampler(noise[real]), False) for noise in (first_noise, second_noise)
        )
        # The bare face's lips replace the lipstick, and a random fraction of the other makeup is taken off.
        fraction = Sampler(look_noise[real]).sample_uniform(0.5, 1.3)
        weakened = apply_real_makeup(atlas, relit, source, -fraction * makeup, keep_brows=True)

        colors = torch.cat([source.colors, painted_reference, lit.colors, weakened])
        parts = torch.cat([faces.parts, wearer.parts])
        targets = [painted_source, reference.colors, apply_real_makeup(atlas, source, lit, makeup), relit.colors]
        is_mirrored = (batch.chance[:count, 0] < 0.5).repeat(4)[:, None, None, None]
        colors, parts, target = (
            torch.where(is_mirrored, maps.flip(3), maps) for maps in (colors, parts, torch.cat(targets))
        )
        return _Pairs(AtlasFaces(colors, parts), target, bare_face_error)

    def phases(self, batch: Batch) -> Iterator[Phase]:
        atlas, weights = self.generator.atlas, self.run.losses
        with without_autocast(batch.noise):
            faces, targets, bare_face_error = self._create_pairs(batch)
        features = self.generator.encode(faces)
        gain = self.generator.decode(_gather_faces(features, 0), _gather_faces(features, 1))
        sources = AtlasFaces(*(_gather_faces(maps, 0) for maps in faces))
        results = apply_log_gain(sources.colors, (sources.skin + sources.brows) * gain.skin + sources.lips * gain.lips)

        emphasis = 1 + (compute_cie76(sources.colors, targets) / _EMPHASIS_DISTANCE).clamp_max(2)
        # The same mistake measures fewer CIE76 units on a darker face, which would otherwise count for less.
        emphasis = emphasis * (-_DARK_EMPHASIS * (atlas.measure_tone(sources).mean(1) + 0.5).clamp_min(-1)).exp()
        skin_weight = weights.skin + (weights.eyes - weights.skin) * atlas.get_region_weight("eyes")
        pixel_weight = ((sources.skin + sources.brows) * skin_weight + sources.lips * weights.lips)[:, 0] * emphasis
        errors = (compute_cie76(results, targets) * pixel_weight).view(len(_TRANSFERS), -1).mean(1)
        losses = weights.applied(dict(zip(_TRANSFERS, errors.unbind(), strict=True)))
        yield Phase("generator", losses | {"bare_face": bare_face_error})

    def preview(self, network: nn.Module, batch: Batch, demo: bool) -> Image.Image:
        assert isinstance(network, AlignedGenerator)
        transfer = AlignedTransfer(network)
        bare, _, made_up = zip(batch.pictures.chunk(3), batch.masks.chunk(3), strict=True)
        rows = bare[0], made_up[0], transfer.apply_defaults(bare, made_up), transfer.apply_defaults(made_up, bare)
        caption = "Rows: bare, made up, makeup applied, makeup removed."
        return picture_grid([unstack_photos(row) for row in rows], caption, demo)
