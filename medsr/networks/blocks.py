"""MSFF-GAN's two multi-scale feature extraction blocks (sections 3.2.1 and 3.2.2 of the paper)."""

import torch
from torch import Tensor, nn

# A residual is about a tenth of the values; a network's features are near 1.
RESIDUAL_GAIN = 0.1


def conv(inputs: int, outputs: int, side: int, dilation: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, side, padding=side // 2 * dilation, dilation=dilation)


class GMSBlock(nn.Module):
    """Granular multi-scale block: each split adds the one before and sees one pixel further."""

    def __init__(
        self,
        channels: int,
        activation: nn.Module,
        splits: int,
        expansion: int,
        last_dilation: int = 1,
    ) -> None:
        super().__init__()
        width = channels * expansion // splits
        self.activation = activation
        self.expand = nn.ModuleList(conv(channels, width, 1) for _ in range(splits))
        dilations = [last_dilation if split == splits - 1 else 1 for split in range(1, splits)]
        self.refine = nn.ModuleList(conv(width, width, 3, dilation) for dilation in dilations)
        self.merge = conv(width * splits, channels, 1)
        self.radius = sum(dilations)

    def forward(self, features: Tensor) -> Tensor:
        # One 1x1 convolution per split is the paper's "convolve, then split", without the copy.
        splits = [self.activation(expand(features)) for expand in self.expand]
        for index, refine in enumerate(self.refine, start=1):
            carried = splits[index] + splits[index - 1] if index > 1 else splits[index]
            splits[index] = self.activation(refine(carried))
        return features + self.merge(torch.cat(splits, dim=1))


class MSIDBlock(nn.Module):
    """Multi-scale information distillation block: input, short path and long path, added."""

    radius = 6

    def __init__(self, channels: int, activation: nn.Module) -> None:
        super().__init__()
        self.short = _ThreeScales(channels, activation)
        self.long = _ThreeScales(channels, activation)

    def forward(self, features: Tensor) -> Tensor:
        short = self.short(features)
        return features + short + self.long(short)


class _ThreeScales(nn.Module):
    def __init__(self, channels: int, activation: nn.Module) -> None:
        super().__init__()
        self.activation = activation
        self.branches = nn.ModuleList(conv(channels, channels, side) for side in (3, 5, 7))
        self.merge = conv(3 * channels, channels, 1)

    def forward(self, features: Tensor) -> Tensor:
        scales = [self.activation(branch(features)) for branch in self.branches]
        return self.activation(self.merge(torch.cat(scales, dim=1)))
