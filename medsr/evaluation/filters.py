"""Gaussian filters as banded matrix products, which BLAS runs faster than a loop over taps."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

BLOCK = 16  # rows per product: few enough that the band is mostly taps
# OpenBLAS starts threads for more multiplications than this. Beside our own threads, or on a busy
# machine, they spin while waiting for each other and make a filter tens of times slower.
LARGEST_PRODUCT = 2**18


def gaussian_inside(images: np.ndarray, sigma_px: float, radius: int) -> np.ndarray:
    """Filter (..., H, W) where the kernel fits, so that `radius` pixels go at each border."""
    band = _band(sigma_px, radius)
    *stack, height, width = images.shape
    rows = np.empty((*stack, height - 2 * radius, width), np.float32)
    result = np.empty((*stack, height - 2 * radius, width - 2 * radius), np.float32)
    _filter_down(band, images, rows)
    _filter_down(np.asfortranarray(band), rows.mT, result.mT)
    return result


def _filter_down(band: np.ndarray, source: np.ndarray, target: np.ndarray) -> None:
    """All whole blocks go in one call: each call is a wait for the interpreter's lock."""
    *stack, height, width = target.shape
    columns, whole = LARGEST_PRODUCT // band.size, height - height % BLOCK
    for left in range(0, width, columns):
        part, out = source[..., left : left + columns], target[..., left : left + columns]
        if whole:
            blocks = sliding_window_view(part, band.shape[1], axis=-2)[..., ::BLOCK, :, :].mT
            by_block = out[..., :whole, :].reshape(*stack, -1, BLOCK, out.shape[-1])
            np.matmul(band, blocks, out=by_block)
        rest = part[..., whole:, :]
        np.matmul(band[: height - whole, : rest.shape[-2]], rest, out=out[..., whole:, :])


def smooth(image: np.ndarray, sigma_px: float) -> np.ndarray:
    """SciPy's `gaussian_filter` of one image, in float32."""
    radius = int(4 * sigma_px + 0.5)
    padded = np.pad(np.asarray(image, np.float32), radius, mode="symmetric")
    return gaussian_inside(padded, sigma_px, radius)


@cache
def _band(sigma_px: float, radius: int) -> np.ndarray:
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma_px) ** 2)
    rows = [np.pad(taps / taps.sum(), (row, BLOCK - 1 - row)) for row in range(BLOCK)]
    return np.array(rows, np.float32)
