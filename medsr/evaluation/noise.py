"""The noise ratio: how a model treats the noise of scans as they come, beside bicubic."""

import math
from collections.abc import Iterable

import numpy as np

from medsr.evaluation.anatomy import bounding_box, flat_tissue
from medsr.evaluation.filters import smooth
from medsr.regions import intensity_unit, window_for
from medsr.scans.padding import blocky
from medsr.upscaling.models import Model, load_model

DETREND_PX = 3.0  # input pixels
# Flat tissue is upscaled with this much of its surroundings, which spares the rest of the slice.
CONTEXT_PX = 32
FEWEST_PIXELS = 100


def texture(output: np.ndarray, flat: np.ndarray, scale: int) -> np.ndarray:
    """The output minus its local mean, at the pixels that the input's `flat` mask covers."""
    return (output - smooth(output, DETREND_PX * scale))[blocky(flat, scale)]


def noise_ratio(slices: np.ndarray, model: Model, modality: str = "CT") -> float:
    """The model's noise over bicubic's in one file's undegraded (N, H, W) slices.

    Over 1, noise was sharpened into texture; under 1, it was wiped. NaN without flat tissue.
    """
    return noise_ratios(slices, [model], modality)[0]


def noise_ratios(slices: np.ndarray, models: Iterable[Model], modality: str = "CT") -> list[float]:
    """The `noise_ratio` of several models of one scale, which share the rest of the work."""
    models = list(models)
    scale = models[0].scale
    models.append(load_model("bicubic", scale))
    unit, window = intensity_unit(slices, modality), window_for("unknown", modality, slices)
    sums, squares, count = np.zeros(len(models)), np.zeros(len(models)), 0
    for image in slices:
        flat = flat_tissue(image, modality, window)
        if not flat.any():
            continue
        box = bounding_box(flat, CONTEXT_PX)
        count += int(flat.sum()) * scale**2
        for index, model in enumerate(models):
            noise = texture(model.upscale(image[box], modality, unit), flat[box], scale)
            sums[index] += noise.sum(dtype=np.float64)
            squares[index] += np.square(noise).sum(dtype=np.float64)
    if count < FEWEST_PIXELS * scale**2:
        return [math.nan] * (len(models) - 1)
    *variances, plain = squares / count - (sums / count) ** 2
    return [math.sqrt(variance / plain) if plain > 0 else math.nan for variance in variances]
