import pytest
import torch

from medsr.training.losses import edge_loss, psnr_loss, subpixel_loss, window_loss
from medsr.training.patches import Batch


def batch_of(high, window=(0.0, 1.0), floor=0.0):
    each = torch.ones(len(high), 1, 1, 1)
    windows = torch.tensor(window).view(1, 2, 1, 1) * each
    low = torch.zeros(len(high), 1, 16, 16)
    return Batch(low, high, torch.ones_like(high), windows, floor * each)


@pytest.mark.parametrize(
    ("window", "loss"), [((0, 2), 0.05), ((0.5, 0.55), 0.05 / 0.3), ((1, 2), 0)]
)
def test_the_window_loss_is_the_visible_error_over_the_width(window, loss):
    batch = batch_of(torch.full((1, 1, 32, 32), 0.5), window)
    assert window_loss(batch.high + 0.1, batch) == pytest.approx(loss, rel=1e-4)


def test_a_decibel_counts_the_same_in_an_easy_patch_as_in_a_hard_one():
    batch = batch_of(torch.zeros(2, 1, 32, 32))

    def loss(*errors):
        return psnr_loss(batch.high + torch.tensor(errors).view(2, 1, 1, 1), batch).item()

    assert loss(0, 0) == 0
    assert loss(0.8, 0.1) == pytest.approx(loss(0.4, 0.2), rel=0.002)
    assert loss(0.8, 0.2) > loss(0.4, 0.2)


def test_a_teachers_error_adds_to_its_students():
    high = torch.zeros(1, 1, 32, 32)
    taught = psnr_loss(high + 0.03, batch_of(high, floor=0.04**2))
    assert taught == pytest.approx(psnr_loss(high + 0.05, batch_of(high)))


@pytest.mark.parametrize("scale", [2, 4, 8])
@pytest.mark.parametrize("axis", [-1, -2])
def test_the_inputs_nyquist_frequency_parts_the_subpixel_and_edge_losses(scale, axis):
    side = 16 * scale
    high = torch.rand(1, 1, side, side)
    edges = batch_of(high)._replace(weight=torch.zeros_like(high))

    def wave(cycles):
        return torch.cos(torch.arange(side) * 2 * torch.pi * cycles / side)[None].movedim(-1, axis)

    assert subpixel_loss(high + wave(8), edges) < 1e-5
    assert subpixel_loss(high + wave(9), edges) == pytest.approx(2 / torch.pi, rel=0.01)
    assert subpixel_loss(high + wave(9), batch_of(high)) == 0
    assert edge_loss(high + wave(9), high, edges, 0) < 1e-5
    assert edge_loss(high + wave(7), high, edges, 0) == pytest.approx(2 / torch.pi, rel=0.01)
    assert edge_loss(high + wave(7), high, batch_of(high), 0) == 0


@pytest.mark.parametrize("scale", [2, 4, 8])
@pytest.mark.parametrize(
    ("added", "threshold", "wanted"), [(0.01, 0, 0.01), (0.01, 0.02, 0), (0.4, 0.02, 0.4)]
)
def test_only_sharpening_above_the_threshold_is_copied(scale, added, threshold, wanted):
    high = torch.rand(1, 1, 16 * scale, 16 * scale)
    edges = batch_of(high)._replace(weight=torch.zeros_like(high))
    assert edge_loss(high + wanted, high + added, edges, threshold) < 0.01 * added
