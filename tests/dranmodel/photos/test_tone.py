import pytest
import torch

from dranmodel.photos.tone import local_colour, mean_colour, retone

pytestmark = pytest.mark.unit


def test_a_local_tone_brings_back_a_faces_shading_and_keeps_vivid_makeup():
    source = torch.linspace(0.1, 0.5, 80).expand(1, 3, 80, 80) * torch.tensor([1, 0.8, 0.7])[:, None, None]
    painted, skin = torch.tensor([0.9, 0.7, 0.6])[:, None, None].repeat(1, 1, 80, 80), torch.ones(1, 80, 80).bool()
    painted[0, :, 38:42, 38:42], skin[0, 38:42, 38:42] = torch.tensor([0.1, 0.2, 0.9])[:, None, None], False
    local, flat = (retone(painted, tone(painted, skin), tone(source, skin)) for tone in (local_colour, mean_colour))
    assert (local - source).abs().mean(1)[skin].mean() < 0.01 < 0.08 < (flat - source).abs().mean(1)[skin].mean()
    torch.testing.assert_close(local[0, :, 40, 40], painted[0, :, 40, 40], atol=0.01, rtol=0)
