"""Batches of training pairs. Each depends on the seed and the step alone, so resuming is exact."""

import math
from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from medsr.training.mixed_degradation import (
    SCANNER_NOISE_SHARE,
    degrade_as_scored,
    degrade_at_random,
    scanner_noise,
)
from medsr.training.settings import TrainingSettings
from medsr.training.slices import SliceStore, StoredScan
from medsr.transforms.degrade import bicubic_down

# Coarse pixels cut off after degrading: a filter near a patch's edge sees what no slice holds.
MARGIN = 3
# Tissue is flat where its smoothed values change less than this per pixel, over the unit. Lung and
# bone get more room: their mottle is stronger, and would be drawn as a net of fine lines.
FLAT_SLOPE_BY_CT_VALUE = {-0.6: 0.04, -0.3: 0.012, 0.15: 0.012, 0.3: 0.025}
FLAT_SLOPE_MR = 0.025
MAX_ZOOM = 1.2


class Batch(NamedTuple):
    low: Tensor  # (B, 1, h, w)
    high: Tensor  # (B, 1, H, W)
    weight: Tensor  # (B, 1, H, W): 0 where `high` is not known
    window: Tensor  # (B, 2, 1, 1): low and high end
    floor: Tensor  # (B, 1, 1, 1): `high`'s own squared error in the window, if a teacher made it

    def part(self, start: int, stop: int | None = None) -> "Batch":
        return Batch(*(tensor[start:stop] for tensor in self))

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(tensor.to(device, non_blocking=True) for tensor in self))


class PatchSource:
    def __init__(self, store: SliceStore, settings: TrainingSettings, rank: int = 0) -> None:
        self.store, self.settings, self.rank = store, settings, rank

    def batch(self, step: int) -> Batch:
        settings = self.settings
        random = np.random.default_rng([settings.seed, self.rank, step])
        examples = []
        for index in range(settings.batch_size + settings.native_patches):
            scan = self.store.pick(random)
            make = self._degraded if index < settings.batch_size else self._native
            window = torch.tensor(scan.window).view(1, 2, 1, 1)
            examples.append((*make(scan, random), window, torch.zeros(1, 1, 1, 1)))
        return Batch(*(torch.cat(parts) for parts in zip(*examples, strict=True)))

    def _degraded(self, scan: StoredScan, random: np.random.Generator) -> tuple[Tensor, ...]:
        scale, side = self.settings.scale, self.settings.patch_side
        mixed, share = self.settings.degradation == "mixed", self.settings.protocol_share
        warp = self.settings.warp_share and random.random() < self.settings.warp_share
        high = (self._cut_warped if warp else self._cut)(scan, (side + 2 * MARGIN) * scale, random)
        as_scored = mixed and share and random.random() < share
        degrade = degrade_as_scored if as_scored else degrade_at_random
        low = degrade(high, scale, random) if mixed else bicubic_down(high, scale)
        low, high = _trim(low, MARGIN), _trim(high, MARGIN * scale)
        if mixed and not as_scored and random.random() < SCANNER_NOISE_SHARE:
            grain = scanner_noise(side, scan.is_ct, random)
            low, high = low + grain, high + self._bicubic_up(grain)
        return low, high, torch.ones_like(high)

    def _native(self, scan: StoredScan, random: np.random.Generator) -> tuple[Tensor, ...]:
        """A patch as the scanner gave it. In flat tissue, its noise should only be enlarged."""
        low = self._cut_as_if_coarser(scan, random)
        flat = _flat_tissue(low[0, 0].numpy(), scan.is_ct)
        if not scan.is_ct:  # MR noise differs so much between sequences that a few scans miss most
            low = low + scanner_noise(self.settings.patch_side, False, random)
        weight = torch.from_numpy(flat)[None, None] * self.settings.native_weight
        weight = functional.interpolate(weight, scale_factor=self.settings.scale)
        return low, self._bicubic_up(low), weight

    def _cut_as_if_coarser(self, scan: StoredScan, random: np.random.Generator) -> Tensor:
        """CT with a wide field of view looks much like a degraded scan, and few scans have one."""
        side, most = self.settings.patch_side, self.settings.native_coarsening
        if not (most and scan.is_ct):
            return self._cut(scan, side, random)
        patch = self._cut(scan, round(side * random.uniform(1, 1 + most)), random)
        return functional.interpolate(patch, (side, side), mode="bicubic", antialias=True)

    def _cut_warped(self, scan: StoredScan, side: int, random: np.random.Generator) -> Tensor:
        """At any angle and another size: a long run learns a region with few slices by heart."""
        angle, zoom = random.uniform(0, math.pi / 2), MAX_ZOOM ** random.uniform(-1, 1)
        cos, sin = math.cos(angle), math.sin(angle)
        reach = math.ceil(side * zoom * (cos + sin)) + 4  # with bicubic's taps
        matrix = torch.tensor([[[cos, -sin, 0], [sin, cos, 0]]]) * (side * zoom / reach)
        grid = functional.affine_grid(matrix, [1, 1, side, side], align_corners=False)
        patch = self._cut(scan, reach, random)
        return functional.grid_sample(patch, grid, mode="bicubic", align_corners=False)

    def _cut(self, scan: StoredScan, side: int, random: np.random.Generator) -> Tensor:
        """A patch in one of the paper's eight orientations: four turns, flipped or not."""
        patch = np.rot90(self.store.cut(scan, side, random), int(random.integers(4)))
        return torch.from_numpy((patch[:, ::-1] if random.integers(2) else patch).copy())[
            None, None
        ]

    def _bicubic_up(self, patch: Tensor) -> Tensor:
        scale = self.settings.scale
        return functional.interpolate(patch, scale_factor=scale, mode="bicubic", antialias=True)


def _flat_tissue(patch: np.ndarray, is_ct: bool) -> np.ndarray:
    slope = ndimage.maximum_filter(ndimage.gaussian_gradient_magnitude(patch, 2.0), 3)
    if not is_ct:
        return slope < FLAT_SLOPE_MR
    values, limits = zip(*FLAT_SLOPE_BY_CT_VALUE.items(), strict=True)
    return slope < np.interp(ndimage.gaussian_filter(patch, 2.0), values, limits)


def _trim(patch: Tensor, border: int) -> Tensor:
    return patch[..., border:-border, border:-border]
