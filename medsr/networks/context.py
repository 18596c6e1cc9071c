"""What a wide neighbourhood says about an image's blur and noise."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from medsr.networks.blocks import conv
from medsr.networks.card import CONTEXT_CELL

PROBES, PROBE_STRIDE, HIDDEN = 16, 2, 32
WINDOW_CELLS = 5
SMALLEST_RESPONSE = 1e-3
SHIFT_GAIN = 0.3

_mean_inside = partial(functional.avg_pool2d, count_include_pad=False)


class Context(nn.Module):
    """Shifts each feature by an amount that the surrounding 80 x 80 pixels decide; at first, by 0.

    A few pixels do not tell a blurred edge from a soft one, or noise from texture. A window, unlike
    global pooling, tiles exactly and is not diluted by the air around the body.
    """

    # To the far side of the window of the next cell, which the interpolation blends in.
    radius = (WINDOW_CELLS // 2 + 1) * CONTEXT_CELL + CONTEXT_CELL // 2 - 1

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.probe = nn.Conv2d(channels, PROBES, 1, stride=PROBE_STRIDE)
        self.shift = nn.Sequential(conv(PROBES, HIDDEN, 1), nn.SiLU(), conv(HIDDEN, channels, 1))
        for parameter in self.shift[-1].parameters():
            nn.init.zeros_(parameter)

    def forward(self, features: Tensor) -> Tensor:
        responses = self.probe(features).abs()
        cells = _mean_inside(responses, CONTEXT_CELL // PROBE_STRIDE, ceil_mode=True)
        means = _mean_inside(cells, WINDOW_CELLS, stride=1, padding=WINDOW_CELLS // 2)
        # Blur shows in the ratios between responses, whatever the contrast.
        levels = torch.log(means + SMALLEST_RESPONSE)
        shifts = self.shift(2 * (levels - levels.mean(dim=1, keepdim=True))) * SHIFT_GAIN
        down, across = (_blend(features.shape[axis], shifts, axis) for axis in (2, 3))
        # This pooling changes no value. It keeps ONNX Runtime in its quick memory layout.
        return features + functional.avg_pool2d(down @ shifts @ across.T, 1)


def _blend(pixels: int, cells: Tensor, axis: int) -> Tensor:
    """Linear interpolation as a (pixels, cells) matrix: quicker than a resize and a crop."""
    centres = torch.arange(cells.shape[axis], device=cells.device).float()
    places = (torch.arange(pixels, device=cells.device).float() + 0.5) / CONTEXT_CELL - 0.5
    weights = (1 - (places[:, None] - centres).abs()).relu()
    return weights / weights.sum(dim=1, keepdim=True)
