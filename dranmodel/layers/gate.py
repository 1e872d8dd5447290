"""Dynamic gating: how much each pixel takes from each level of its region's pyramid."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn


class Gate(nn.Module):
    """Every region's 1x1 convolution over [source, reference] features, as one matrix picked by label.

    Its rows run region by region: K logits for β, then K for γ. A region with one level has none.
    It starts at zero, which is the plain average of the levels, and stays there unless it is `learned`.
    """

    columns: Tensor
    padding: Tensor

    def __init__(self, channels: int, depths: Sequence[int], learned: bool) -> None:
        super().__init__()
        columns = torch.zeros(len(depths) + 1, 2, max(depths), dtype=torch.long)
        padding = torch.ones(len(depths) + 1, 1, max(depths), dtype=torch.bool)
        padding[..., 0] = False
        logits = 0
        for region, depth in enumerate(depths):
            if depth > 1:
                columns[region, :, :depth] = torch.arange(logits, logits + 2 * depth).view(2, depth)
                padding[region, :, :depth] = False
                logits += 2 * depth
        self.register_buffer("columns", columns, persistent=False)
        self.register_buffer("padding", padding, persistent=False)
        keep = nn.Parameter if learned else partial(nn.Buffer, persistent=False)
        self.source_weight = keep(torch.zeros(logits, channels))
        self.reference_weight = keep(torch.zeros(logits, channels))
        self.bias = keep(torch.zeros(logits))

    def _pick(self, logits: Tensor, region: Tensor) -> Tensor:
        columns = self.columns.index_select(0, region)
        return logits.gather(1, columns.flatten(1)).view(columns.shape)

    def reference_logits(self, rows: Tensor, region: Tensor) -> Tensor:
        """The reference's term [N, 2, K] of the convolution, which does not depend on the source."""
        return self._pick(rows @ self.reference_weight.T.to(rows.dtype), region)

    def forward(self, rows: Tensor, region: Tensor, reference_logits: Tensor) -> Tensor:
        """Weights [N, 2, K] for β and γ, summing to 1 over the levels."""
        logits = self._pick(rows @ self.source_weight.T.to(rows.dtype) + self.bias, region) + reference_logits
        return logits.masked_fill(self.padding.index_select(0, region), -torch.inf).softmax(dim=2)
