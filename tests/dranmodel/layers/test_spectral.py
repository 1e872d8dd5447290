import copy

import pytest
import torch
from torch.nn.utils import parametrizations

from dranmodel.layers.spectral import spectral_norm


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("kernel", [1, (3, 2)])
def test_it_gives_torchs_values_gradients_and_stored_tensors(layout, kernel):
    plain, layers = torch.nn.Conv2d(5, 7, kernel), []
    for norm in (spectral_norm, parametrizations.spectral_norm):
        torch.manual_seed(0)
        layers.append(norm(copy.deepcopy(plain)).to(memory_format=layout))
    for training in (True, True, False):
        pictures, outputs = torch.randn(2, 5, 6, 6), []
        for layer in layers:
            outputs.append(layer.train(training)(pictures) + layer(pictures).square())
            outputs[-1].sum().backward()
            torch.optim.SGD(layer.parameters(), 0.001).step()
        torch.testing.assert_close(*outputs, atol=1e-4, rtol=1e-4)
        torch.testing.assert_close(*(layer.state_dict() for layer in layers))
