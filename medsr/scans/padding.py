"""Pixels that hold no measurement: find them, fill them for resampling, and put them back."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from medsr.regions import AIR_HU

if TYPE_CHECKING:  # upscaling an array starts twice as soon without it
    from pydicom import Dataset

_FAR_BELOW_AIR_HU = -1200


def declared_padding(header: "Dataset", stored: np.ndarray) -> np.ndarray | None:
    """Where an image holds its header's padding value, or lies in its padding range.

    Padding surrounds the image. A value found only inside it is tissue, whatever the header says.
    """
    bounds = [header.get(key) for key in ("PixelPaddingValue", "PixelPaddingRangeLimit")]
    if not isinstance(bounds[0], int):
        return None
    # Scanners mix up US and SS here, so the 16 bits are read as the pixels' own type.
    words = np.array([bound & 0xFFFF for bound in bounds if isinstance(bound, int)], np.uint16)
    words = words.view(np.int16) if header.PixelRepresentation else words
    mask = (stored >= words.min()) & (stored <= words.max())
    return mask if _border(mask).any() else None


def enlarge_around(
    values: np.ndarray,
    enlarge: Callable[[np.ndarray], np.ndarray],
    is_hu: bool,
    declared: np.ndarray | None = None,
) -> np.ndarray:
    """Enlarge one image. What is not a measurement stays where it is, and does not spread."""
    mask = _unmeasured(values, is_hu, declared)
    if mask is None:
        return enlarge(values)
    high = enlarge(filled(values, mask))
    _restore(high, values, mask)
    return high


def _unmeasured(values: np.ndarray, is_hu: bool, declared: np.ndarray | None) -> np.ndarray | None:
    """Declared padding, a CT border below air, and values that are not finite. None if none."""
    mask = ~np.isfinite(values)
    if declared is not None:
        mask |= declared
    if is_hu:
        border = _border(values)
        below, far_below = border[border < AIR_HU], border[border < _FAR_BELOW_AIR_HU]
        if far_below.size >= 4:  # lossy coding smears padding, so take all that is nearer to it
            mask |= values < (np.sort(far_below)[far_below.size // 2] + AIR_HU) / 2
        elif below.size >= 4 and np.ptp(below) == 0:
            mask |= values == below[0]
    return mask if mask.any() else None


def filled(values: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Replace masked pixels by the mean of the nearest others, found on ever coarser grids."""
    known = np.where(mask, np.float32(0), values)
    if mask.all() or not mask.any():
        return known
    counts = _block_sums((~mask).astype(np.float32))
    coarse = filled(_block_sums(known) / np.maximum(counts, 1), counts == 0)
    height, width = values.shape
    np.copyto(known, blocky(coarse, 2)[:height, :width], where=mask)
    return known


def _restore(high: np.ndarray, low: np.ndarray, mask: np.ndarray) -> None:
    """Copy each masked pixel of `low` over its whole block in `high`."""
    scale = high.shape[0] // low.shape[0]
    rows = high.reshape(low.shape[0], scale, -1)
    np.copyto(rows, low.repeat(scale, 1)[:, None], where=mask.repeat(scale, 1)[:, None])


def blocky(values: np.ndarray, scale: int) -> np.ndarray:
    """Coarse (..., H, W) values on the fine grid, each pixel a block."""
    return values.repeat(scale, -1).repeat(scale, -2)


def _block_sums(values: np.ndarray) -> np.ndarray:
    height, width = values.shape
    if height % 2 or width % 2:
        values = np.pad(values, [(0, height % 2), (0, width % 2)])
    pairs = values[::2] + values[1::2]
    return pairs[:, ::2] + pairs[:, 1::2]


def _border(image: np.ndarray) -> np.ndarray:
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])
