"""Upscale a large image in overlapping tiles, with the same result as in one piece."""

import itertools
import math
from collections.abc import Callable

import numpy as np

from medsr.networks.card import CONTEXT_CELL

# Not counting the overlap. Larger tiles would save little of it, and cost memory.
TILE_SIDE = 512


def in_tiles(
    image: np.ndarray, *, enlarge: Callable[[np.ndarray], np.ndarray], scale: int, radius: int
) -> np.ndarray:
    """`radius` is how far an output pixel sees, in input pixels."""
    side = max(TILE_SIDE, 5 * radius)
    if max(image.shape) <= side + 2 * radius:
        return enlarge(image)
    enlarged = np.empty((image.shape[0] * scale, image.shape[1] * scale), np.float32)
    spans = (_spans(length, side) for length in image.shape)
    for (top, bottom), (left, right) in itertools.product(*spans):
        rows = _widened(top, bottom, image.shape[0], radius)
        columns = _widened(left, right, image.shape[1], radius)
        enlarged_tile = enlarge(np.ascontiguousarray(image[rows, columns]))
        target = enlarged[top * scale : bottom * scale, left * scale : right * scale]
        kept = enlarged_tile[(top - rows.start) * scale :, (left - columns.start) * scale :]
        target[:] = kept[: target.shape[0], : target.shape[1]]
    return enlarged


def _widened(start: int, stop: int, length: int, radius: int) -> slice:
    """Leaves out whole cells at both ends: a self-ensemble counts them from the far corner too."""
    before, after = (
        max(gap - radius, 0) // CONTEXT_CELL * CONTEXT_CELL for gap in (start, length - stop)
    )
    return slice(before, length - after)


def _spans(length: int, side: int) -> list[tuple[int, int]]:
    count = math.ceil(length / side)
    return list(itertools.pairwise(length * index // count for index in range(count + 1)))
