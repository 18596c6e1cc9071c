"""Random blur, sampling and noise, as scanners give them. Values are over the intensity unit."""

import math

import numpy as np
import torch
from torch import Tensor

from medsr.transforms.degrade import (
    BLUR_SIGMA_PER_SCALE,
    NOISE_SD,
    bicubic_down,
    box_down,
    gaussian_blur,
    kspace_down,
)

BLUR_SHARE, MAX_BLUR_PER_SCALE = 0.5, 0.48
WHITE_NOISE_SHARE, MAX_WHITE_NOISE = 0.4, 0.02
SCANNER_NOISE_SHARE, MAX_SCANNER_NOISE = 0.25, 0.045


def mirrored_kspace_down(patch: Tensor, scale: int) -> Tensor:
    """Unmirrored, the step between opposite edges would ring right across a small patch.

    A network would learn to know k-space truncation by that ringing, which a whole slice lacks.
    """
    height, width = patch.shape[-2:]
    for axis in (-1, -2):
        patch = torch.cat([patch, patch.flip(axis)], axis)
    return kspace_down(patch, scale)[..., : height // scale, : width // scale]


SAMPLINGS = (bicubic_down, bicubic_down, box_down, mirrored_kspace_down)


def degrade_at_random(patch: Tensor, scale: int, random: np.random.Generator) -> Tensor:
    """Coarsen one (1, 1, H, W) patch."""
    if random.random() < BLUR_SHARE:
        patch = gaussian_blur(patch, random.uniform(0, MAX_BLUR_PER_SCALE * scale))
    coarse = SAMPLINGS[random.integers(len(SAMPLINGS))](patch, scale)
    if random.random() < WHITE_NOISE_SHARE:
        coarse = _noisy(coarse, random.uniform(0, MAX_WHITE_NOISE), random)
    return coarse


def degrade_as_scored(patch: Tensor, scale: int, random: np.random.Generator) -> Tensor:
    """Coarsen one (1, 1, H, W) patch in one of the scoring protocol's four ways."""
    if choice := random.integers(len(SAMPLINGS)):
        return SAMPLINGS[choice](patch, scale)
    blurred = gaussian_blur(patch, BLUR_SIGMA_PER_SCALE * scale)
    return _noisy(bicubic_down(blurred, scale), NOISE_SD, random)


def _noisy(patch: Tensor, deviation: float, random: np.random.Generator) -> Tensor:
    return patch + torch.from_numpy(random.normal(0, deviation, patch.shape)).float()


def scanner_noise(side: int, is_ct: bool, random: np.random.Generator) -> Tensor:
    """One (1, 1, side, side) patch of noise: grainy and streaked for CT, nearly white for MR.

    Downsampling averages a scan's own noise away. A network that has never seen any takes it for
    structure and draws worms, so this goes into the input and, upscaled, into the target too.
    """
    across, down = np.meshgrid(np.fft.rfftfreq(side), np.fft.fftfreq(side))
    frequency = np.hypot(across, down)
    sigma_px = random.uniform(0.4, 1.2) if is_ct else random.uniform(0, 0.5)
    amplitude = np.exp(-2 * (math.pi * sigma_px * frequency) ** 2)
    if is_ct:
        direction = np.cos(2 * np.arctan2(down, across) + random.uniform(0, math.tau))
        amplitude *= np.sqrt(frequency * (1 + random.random() * direction))
    white = np.fft.rfft2(random.standard_normal((side, side)))
    noise = np.fft.irfft2(white * amplitude, (side, side))
    noise *= random.uniform(0, MAX_SCANNER_NOISE) / noise.std()
    return torch.from_numpy(noise).float()[None, None]
