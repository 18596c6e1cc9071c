"""Undecimated transforms whose kernels sum to the identity, so that the inverse is a sum."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional


class FilterBank(nn.Module):
    """Split (B, 1, H, W) images into (B, bands, H, W) sub-bands, the low band first.

    Borders are replicated, so a constant image has empty high bands right to its edge.
    """

    kernels: Tensor

    def __init__(self, kernels: np.ndarray) -> None:
        super().__init__()
        self.bands = len(kernels)
        self.radius = kernels.shape[-1] // 2
        weights = torch.tensor(kernels[:, None], dtype=torch.float32)
        self.register_buffer("kernels", weights, persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        return filtered(images, self.kernels)

    def inverse(self, bands: Tensor) -> Tensor:
        return bands.sum(dim=1, keepdim=True)


def filtered(images: Tensor, kernels: Tensor, bias: Tensor | None = None) -> Tensor:
    """A convolution that keeps the size, by replicating the borders."""
    padded = functional.pad(images, [kernels.shape[-1] // 2] * 4, mode="replicate")
    return functional.conv2d(padded, kernels, bias)


def centred(kernel: np.ndarray, radius: int) -> np.ndarray:
    """Pad a square kernel of odd side with zeros, out to `radius`."""
    return np.pad(kernel, radius - kernel.shape[-1] // 2)


def truncated(responses: np.ndarray, radius: int) -> np.ndarray:
    """Small kernels from (bands, N, N) frequency responses.

    The taper is 1 at the centre, so responses that sum to 1 give kernels that sum to the identity.
    """
    kernels = np.fft.ifft2(responses).real
    offsets = np.arange(-radius, radius + 1)
    distance = np.hypot(*np.meshgrid(offsets, offsets)) / (radius + 1.5)
    taper = np.cos(np.pi / 2 * np.minimum(distance, 1))
    return kernels[:, offsets[:, None], offsets] * taper
