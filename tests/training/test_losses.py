import pytest
import torch

from medsr.training.losses import subpixel_loss
from medsr.training.patches import Batch


@pytest.mark.parametrize("scale", [2, 4, 8])
@pytest.mark.parametrize("axis", [-1, -2])
def test_only_detail_finer_than_the_input_counts_as_subpixel(scale, axis):
    side = 16 * scale
    high = torch.rand(1, 1, side, side)
    edges = Batch(torch.zeros(1, 1, 16, 16), high, torch.zeros_like(high), torch.zeros(1, 2, 1, 1))

    def wave(cycles):
        return torch.cos(torch.arange(side) * 2 * torch.pi * cycles / side)[None].movedim(-1, axis)

    assert subpixel_loss(high + wave(8), edges) < 1e-5
    assert subpixel_loss(high + wave(9), edges) == pytest.approx(2 / torch.pi, rel=0.01)
    assert subpixel_loss(high + wave(9), edges._replace(weight=torch.ones_like(high))) == 0
