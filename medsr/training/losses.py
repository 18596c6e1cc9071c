"""The terms of the loss. Images are (B, 1, H, W), over their intensity unit."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from medsr.training.patches import Batch

# Errors count relative to the window's width, but no more than in one of 300 HU: otherwise the
# 80 HU brain window would drown the other regions.
NARROWEST_WINDOW = 0.3
# An error of 1% of the window, or 40 dB: without it, a patch of air would outweigh all others.
SMALLEST_SQUARED_ERROR = 1e-4


def window_error(output: Tensor, batch: Batch) -> Tensor:
    """The error that a reader would see in the region's window, over the window's width."""
    low, high = batch.window.split(1, dim=1)
    error = output.clamp(low, high) - batch.high.clamp(low, high)
    return error * batch.weight / (high - low).clamp_min(NARROWEST_WINDOW)


def squared_window_error(output: Tensor, batch: Batch) -> Tensor:
    """The mean for each patch: (B, 1, 1, 1)."""
    return window_error(output, batch).square().mean(dim=(1, 2, 3), keepdim=True)


def window_loss(output: Tensor, batch: Batch) -> Tensor:
    return window_error(output, batch).abs().mean()


def psnr_loss(output: Tensor, batch: Batch) -> Tensor:
    """The log of each patch's squared error, which is what a mean of PSNRs rewards.

    A student's error is about its distance from the teacher plus the teacher's own error.
    """
    error = squared_window_error(output, batch) + batch.floor
    return (error / SMALLEST_SQUARED_ERROR).log1p().mean()


def unwindowed_loss(output: Tensor, batch: Batch) -> Tensor:
    """Keeps the values outside the window right, since they are written too."""
    return ((output - batch.high) * batch.weight).abs().mean()


def subpixel_loss(output: Tensor, native: Batch) -> Tensor:
    """L1 of what is added to undegraded patches, at their edges, that is finer than their pixels.

    The network takes the noise along a real edge for its shape, and would draw a ragged rim. Below
    the input's Nyquist frequency it stays free to sharpen.
    """
    return _mean_at_edges(_subpixel_part(output - native.high, native), native)


def edge_loss(output: Tensor, example: Tensor, native: Batch, threshold: float) -> Tensor:
    """L1 from another model's sharpening of undegraded edges.

    The other terms on undegraded patches all pull towards bicubic. A network that can tell such
    patches from degraded ones would learn to do nothing to the scans that users bring. Where the
    example adds less than `threshold` (RMS), it is sharpening noise, and nothing should be added.
    """
    added, scale = example - native.high, example.shape[-1] // native.low.shape[-1]
    power = functional.avg_pool2d(functional.avg_pool2d(added.square(), scale), 3, 1, 1)
    kept = (1 - threshold**2 / (power + 1e-12)).relu()
    kept = functional.interpolate(kept, scale_factor=scale, mode="bilinear")
    change = output - native.high - kept * added
    return _mean_at_edges(change - _subpixel_part(change, native), native)


def _subpixel_part(images: Tensor, native: Batch) -> Tensor:
    side, nyquist = images.shape[-1], native.low.shape[-1] / images.shape[-1] / 2
    fine = torch.fft.fftfreq(side, device=images.device).abs() > nyquist
    return torch.fft.irfft2(torch.fft.rfft2(images) * (fine[:, None] | fine[: side // 2 + 1]))


def _mean_at_edges(error: Tensor, native: Batch) -> Tensor:
    return (error.abs() * (native.weight == 0)).mean()


def band_loss(upscaler: Any, batch: Batch) -> Tensor:
    """L1 between the predicted fine sub-bands and the target's, summed over the bands."""
    predicted = upscaler.network.sub_bands(batch.low).float()
    with torch.autocast(batch.low.device.type, enabled=False):
        target = upscaler.network.domain(batch.high - upscaler.bicubic(batch.low))
    return functional.l1_loss(predicted, target) * target.shape[1]


def total_variation(output: Tensor) -> Tensor:
    """The mean length of the gradient (equation 22)."""
    down, across = output.diff(dim=2)[..., :-1], output.diff(dim=3)[..., :-1, :]
    return (down.square() + across.square() + 1e-12).sqrt().mean()


def adversarial_loss(fake_logits: Tensor) -> Tensor:
    """-log D(G(x)), equation 21."""
    return functional.softplus(-fake_logits.float()).mean()


def discriminator_loss(real_logits: Tensor, fake_logits: Tensor) -> Tensor:
    """-log D(y) - log(1 - D(G(x))), equations 3 to 5."""
    return adversarial_loss(real_logits) + adversarial_loss(-fake_logits)
