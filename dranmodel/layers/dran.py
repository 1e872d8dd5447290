"""Detailed Region-Adaptive Normalisation."""

from collections.abc import Sequence
from typing import NamedTuple, get_args

import torch
from torch import Tensor, nn

from dranmodel.layers.gate import Gate
from dranmodel.layers.layout import RegionLayout, locate, resize_labels
from dranmodel.layers.pyramid import Level, Pooled, Pyramid, moments
from dranmodel.precision import without_autocast
from dranmodel.regions.geometry import per_pixel
from dranmodel.settings import Resizing


class Style(NamedTuple):
    """All that a DRAN layer keeps of a batch of references, so that each is encoded once."""

    pooled: Pooled
    labels: Tensor  # [B, H, W]
    gate_logits: Tensor | None  # [B, H, W, 2, K]

    def select(self, samples: Tensor) -> "Style":
        """The styles of the given samples, which may repeat. The table is shared, not copied."""
        table, filled, *per_sample = self.pooled
        return Style(
            Pooled(table, filled, *(field.index_select(0, samples) for field in per_sample)),
            self.labels.index_select(0, samples),
            None if self.gate_logits is None else self.gate_logits.index_select(0, samples),
        )


class DRAN(nn.Module):
    """Gives each region of the source the local feature statistics of the same region of the reference.

    `levels[i]` is region i's pyramid, such as `[1]` or `[1, 6, "half"]`: level k cuts the region's bounding box
    into k x k cells, and "half" into cells of about 2 x 2 pixels. A learned gate mixes the levels per pixel;
    without `gate` they are averaged. `resizing` says how a grid is stretched over the source's region.
    Pixels in no region, or in a region that the reference lacks, pass through unchanged.
    """

    def __init__(
        self, channels: int, levels: Sequence[Sequence[Level]], gate: bool = True, resizing: Resizing = "nearest"
    ) -> None:
        super().__init__()
        if not levels or not all(isinstance(own, list | tuple) and own for own in levels):
            raise ValueError(f"levels needs one non-empty list per region, such as [[1], [1, 'half']]; got {levels!r}")
        for level in (level for own in levels for level in own):
            if level != "half" and not (isinstance(level, int) and level > 0):
                raise ValueError(f"a pyramid level is a positive integer or 'half'; got {level!r}")
        if resizing not in get_args(Resizing):
            raise ValueError(f"resizing is one of {', '.join(get_args(Resizing))}; got {resizing!r}")
        self.channels = channels
        self.levels = [list(own) for own in levels]
        self.pyramid = Pyramid(levels, resizing)
        self.gate = Gate(channels, [len(own) for own in levels], gate) if self.pyramid.depth > 1 else None

    def extra_repr(self) -> str:
        return f"{self.channels}, {self.levels}"

    def forward(self, source: Tensor, reference: Tensor, source_labels: Tensor, reference_labels: Tensor) -> Tensor:
        """Features are [B, C, H, W]. Labels are integers [B, H, W]; at another size, they are resized."""
        if source.ndim != 4 or source.shape[1] != self.channels or reference.shape != source.shape:
            raise ValueError(
                f"source and reference must both be [B, {self.channels}, H, W]; "
                f"got {list(source.shape)} and {list(reference.shape)}"
            )
        for labels in (source_labels, reference_labels):
            if labels.ndim != 3 or labels.shape[0] != source.shape[0] or labels.is_floating_point():
                raise ValueError(
                    f"labels must be integers [{source.shape[0]}, H, W]; got {labels.dtype} {list(labels.shape)}"
                )
        style = self.encode(reference, self.locate(reference_labels, reference))
        output = self.modulate(source, self.locate(source_labels, source), style)
        return output.contiguous() if source.is_contiguous() else output

    def locate(self, labels: Tensor, features: Tensor) -> RegionLayout:
        """The layout of `labels` at the features' size. Layers with the same regions and size can share it."""
        return locate(resize_labels(labels, features.shape[2], features.shape[3]), len(self.levels))

    def encode(self, reference: Tensor, layout: RegionLayout) -> Style:
        with without_autocast(reference):
            rows = layout.feature_rows(reference)
            logits = None
            if self.gate is not None:
                logits = self.gate.reference_logits(rows, layout.region)
                logits = layout.paste(logits, logits.new_zeros(*layout.labels.shape, *logits.shape[1:]))
            return Style(self.pyramid.pool(rows, layout), layout.labels, logits)

    def modulate(self, source: Tensor, layout: RegionLayout, style: Style) -> Tensor:
        with without_autocast(source):
            rows = layout.feature_rows(source)
            levels, styled = self.pyramid.spread(style.pooled, layout)
            mixed = levels[0]
            if self.gate is not None:
                first, *others = self._weights(rows, layout, style).unsqueeze(3).unbind(2)
                mixed = mixed * first
                for level, weight in zip(levels[1:], others, strict=True):
                    mixed = torch.addcmul(mixed, level, weight)
            beta, gamma = mixed.unbind(1)

            own = moments(rows, layout.group, layout.box.shape[0])
            normalised = own.centred * own.deviation.reciprocal().index_select(0, layout.group)
            rows = torch.where(styled[:, None], torch.addcmul(beta, gamma, normalised), rows)
            return layout.paste(rows.to(source.dtype), source.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)

    def blend(self, source: Tensor, layout: RegionLayout, styles: Sequence[Style], shares: Sequence[Tensor]) -> Tensor:
        """Mix several references' γ and β, each aligned to the source first. A region's shares [B, R] sum to 1."""
        result = self.modulate(source, layout, styles[0])
        if len(styles) == 1:
            return result
        mixed = result.float()
        for style, share in zip(styles[1:], shares[1:], strict=True):
            mixed = mixed + per_pixel(share, layout.labels)[:, None] * (self.modulate(source, layout, style) - result)
        return mixed.to(source.dtype)

    def gate_map(self, source: Tensor, layout: RegionLayout, style: Style) -> Tensor:
        """[B, H, W, K]: the share of β that each pixel takes from each level of its region. Zero in no region."""
        with without_autocast(source):
            rows = layout.feature_rows(source)
            weights = torch.ones_like(rows[:, :1]) if self.gate is None else self._weights(rows, layout, style)[:, 0]
            maps = layout.paste(weights, weights.new_zeros(*layout.labels.shape, self.pyramid.depth))
            return maps * (layout.labels < len(self.levels))[..., None]

    def _weights(self, rows: Tensor, layout: RegionLayout, style: Style) -> Tensor:
        assert self.gate is not None
        assert style.gate_logits is not None
        # The gate sees the reference at the same position, masked by the same region.
        overlap = layout.rows(style.labels) == layout.region
        return self.gate(rows, layout.region, layout.rows(style.gate_logits) * overlap[:, None, None])
