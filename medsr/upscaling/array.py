"""Upscale a NumPy array."""

import math
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from medsr.errors import InputError, UsageError
from medsr.regions import intensity_unit
from medsr.scans import padding
from medsr.upscaling.models import load_model
from medsr.upscaling.threads import enlarge_each, threads_per_image


def upscale_array(
    values: ArrayLike, scale: int = 4, modality: str = "CT", model: str | Path = "fast"
) -> np.ndarray:
    """Upscale the last two axes of real-world values (HU for CT) and return float32.

    As with files, NaNs and a CT's padding stay where they are and do not spread. An MR array counts
    as one series: pass its slices together.

    >>> upscale_array(np.zeros((3, 64, 48)), scale=2, model="bicubic").shape
    (3, 128, 96)
    """
    modality = modality.upper()
    if modality not in ("CT", "MR"):
        raise UsageError(f"the modality must be CT or MR, not {modality!r}")
    values = np.asarray(values)
    if values.ndim < 2 or not values.size or values.dtype.kind not in "iuf":
        raise InputError(
            f"expected real numbers shaped (..., H, W), not {values.dtype} shaped {values.shape}"
        )
    values = values.astype(np.float32, copy=False)
    images = math.prod(values.shape[:-2])
    loaded = load_model(model, scale, threads_per_image=threads_per_image(images))
    unit = intensity_unit(values, modality) if loaded.learned else None
    enlarge = partial(loaded.upscale, modality=modality, unit=unit)
    around_padding = partial(padding.enlarge_around, enlarge=enlarge, is_hu=modality == "CT")
    return enlarge_each(values, around_padding, scale)
