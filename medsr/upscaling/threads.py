"""Spread images over the cores that this process may use."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np


def usable_cores() -> int:
    """The cores we may run on, which a scheduler such as Slurm can limit."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def threads_per_image(images: int) -> int:
    """One is quickest, unless there are too few images to keep every core busy."""
    return max(1, usable_cores() // images) if images else 1


def enlarge_each(
    values: np.ndarray, enlarge: Callable[[np.ndarray], np.ndarray], scale: int
) -> np.ndarray:
    """Enlarge the images of (..., H, W), one per core."""
    *stack, height, width = values.shape
    shape = (*stack, height * scale, width * scale)
    if values.size == height * width:
        return enlarge(values.reshape(height, width)).reshape(shape)
    enlarged = np.empty(shape, np.float32)

    def fill(index: tuple[int, ...]) -> None:
        enlarged[index] = enlarge(values[index])

    with ThreadPoolExecutor(usable_cores()) as pool:
        list(pool.map(fill, np.ndindex(*stack)))
    return enlarged
