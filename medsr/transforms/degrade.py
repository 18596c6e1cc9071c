"""The four ways in which the scoring protocol makes a coarse image from a fine one.

The filters take tensors shaped (B, 1, H, W).
"""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from medsr.choices import DEGRADATIONS, check_choice
from medsr.errors import InputError
from medsr.regions import intensity_unit

BLUR_SIGMA_PER_SCALE = 0.3
NOISE_SD = 0.01  # of the intensity unit: 10 HU, or 1% of the MR percentile


def bicubic_down(images: Tensor, scale: int) -> Tensor:
    size = [side // scale for side in images.shape[-2:]]
    return functional.interpolate(images, size, mode="bicubic", antialias=True)


def box_down(images: Tensor, scale: int) -> Tensor:
    return functional.avg_pool2d(images, scale)


def kspace_down(images: Tensor, scale: int) -> Tensor:
    """An ideal low-pass at the coarse Nyquist frequency, sampled at the coarse pixel centres."""
    for axis in (-1, -2):
        side = images.shape[axis]
        coarse = side // scale
        lines = torch.fft.rfft(images.transpose(axis, -1))[..., : (coarse + 1) // 2]
        cycles = torch.arange(lines.shape[-1], device=images.device)
        to_centres = torch.exp(2j * math.pi * cycles * (scale - 1) / (2 * side))
        images = torch.fft.irfft(lines * to_centres, coarse).transpose(axis, -1) / scale
    return images


def gaussian_blur(images: Tensor, sigma_px: float) -> Tensor:
    """In the Fourier domain, since sampled taps blur too little when sigma is under a pixel."""
    height, width = images.shape[-2:]
    squared = torch.fft.fftfreq(height)[:, None] ** 2 + torch.fft.rfftfreq(width) ** 2
    response = torch.exp(-2 * (math.pi * sigma_px) ** 2 * squared).to(images.device)
    return torch.fft.irfft2(torch.fft.rfft2(images) * response, (height, width))


DOWNSAMPLERS = {"bicubic": bicubic_down, "box": box_down, "kspace": kspace_down}


def degrade(
    values: np.ndarray,
    scale: int,
    degradation: str = "bicubic",
    *,
    modality: str = "CT",
    unit: float | None = None,
    seed: int = 0,
) -> np.ndarray:
    """Degrade (..., H, W) real-world values to (..., H / scale, W / scale).

    `unit` sets the noise level of `blur-noise`; by default it is the `intensity_unit` of `values`.
    """
    check_choice("degradation", degradation, DEGRADATIONS)
    *stack, height, width = values.shape
    if height % scale or width % scale:
        raise InputError(f"the sides of a {height} x {width} image are not multiples of {scale}")
    images = torch.from_numpy(np.array(values, np.float32, order="C")).reshape(-1, 1, height, width)
    if degradation == "blur-noise":
        coarse = bicubic_down(gaussian_blur(images, BLUR_SIGMA_PER_SCALE * scale), scale)
        noise = torch.randn(coarse.shape, generator=torch.Generator().manual_seed(seed))
        coarse += noise * NOISE_SD * (unit or intensity_unit(values, modality))
    else:
        coarse = DOWNSAMPLERS[degradation](images, scale)
    return np.ascontiguousarray(coarse.numpy()).reshape(*stack, height // scale, width // scale)
