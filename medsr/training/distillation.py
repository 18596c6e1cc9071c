"""Batches whose targets are a larger model's outputs.

Most of what a fine image holds beyond its coarse one is noise that nothing can predict. A teacher's
output has none of it, so a small network learns from it in far fewer steps.
"""

from functools import lru_cache

import torch

from medsr.networks.upscaler import Upscaler
from medsr.training.losses import squared_window_error
from medsr.training.patches import Batch, PatchSource
from medsr.training.precision import autocast

# The teacher costs more than a step, so each batch is shown in all orientations, some steps apart.
ORIENTATIONS, SPACING = 8, 32


class TaughtPatchSource:
    def __init__(self, patches: PatchSource, teacher: Upscaler, device: torch.device) -> None:
        self._patches, self._device = patches, device
        self._teacher = teacher.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._taught = lru_cache(SPACING)(self._teach)

    def batch(self, step: int) -> Batch:
        cycle, place = divmod(step, ORIENTATIONS * SPACING)
        orientation, number = divmod(place, SPACING)
        *images, window, floor = self._taught(cycle * SPACING + number)
        low, high, weight = (oriented(image, orientation) for image in images)
        return Batch(low, high, weight, window, floor)

    @torch.no_grad()
    def _teach(self, number: int) -> Batch:
        settings = self._patches.settings
        batch = self._patches.batch(number).to(self._device)
        degraded = batch.part(0, settings.batch_size)
        with autocast(self._device, settings):
            taught = self._teacher(degraded.low)
        degraded.floor.copy_(squared_window_error(taught, degraded))
        degraded.high.copy_(taught)
        return batch


def oriented(images: torch.Tensor, orientation: int) -> torch.Tensor:
    """Four quarter turns, then the same of the mirror image."""
    mirrored, turns = divmod(orientation, 4)
    return (images.flip(3) if mirrored else images).rot90(turns, (2, 3)).contiguous()
