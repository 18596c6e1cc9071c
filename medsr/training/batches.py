"""From cut patches to each step's batch: cut ahead, taught, and shown more than once."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache

import torch

from medsr.networks.upscaler import Upscaler
from medsr.training.losses import squared_window_error
from medsr.training.patches import Batch, PatchSource
from medsr.training.precision import autocast

BatchAt = Callable[[int], Batch]
# A teacher, or cutting for a GPU, costs more than a step. So a batch can be shown in all
# orientations, some steps apart.
ORIENTATIONS, SPACING = 8, 32
CUTTING_THREADS = 4


@contextmanager
def batches(
    patches: PatchSource, teacher: Upscaler | None, device: torch.device
) -> Iterator[BatchAt]:
    """A function from the step to its batch, on `device`."""
    settings = patches.settings
    with ThreadPoolExecutor(CUTTING_THREADS) as pool:
        cut = patches.batch if device.type == "cpu" else cut_ahead(patches.batch, pool)

        def prepared(number: int) -> Batch:
            batch = cut(number).to(device)
            if teacher is not None:
                with autocast(device, settings):
                    _teach(batch.part(0, settings.batch_size), teacher)
            return batch

        yield _reused(prepared) if teacher is not None or settings.reuse_batches else prepared


def cut_ahead(cut: BatchAt, pool: ThreadPoolExecutor) -> BatchAt:
    """Keeps the cores at work on the next batches while a GPU learns from this one."""
    started = lru_cache(SPACING)(lambda number: pool.submit(cut, number))

    def batch_at(number: int) -> Batch:
        due, *_ = (started(number + ahead) for ahead in range(SPACING))
        return due.result()

    return batch_at


def oriented(images: torch.Tensor, orientation: int) -> torch.Tensor:
    """Four quarter turns, then the same of the mirror image."""
    mirrored, turns = divmod(orientation, 4)
    return (images.flip(3) if mirrored else images).rot90(turns, (2, 3)).contiguous()


@torch.no_grad()
def _teach(degraded: Batch, teacher: Upscaler) -> None:
    """Most of what a fine image holds beyond its coarse one is noise that nothing can predict.

    A teacher's output has none of it, so a small network learns from it in far fewer steps.
    """
    taught = teacher(degraded.low)
    degraded.floor.copy_(squared_window_error(taught, degraded))
    degraded.high.copy_(taught)


def _reused(prepared: BatchAt) -> BatchAt:
    kept = lru_cache(SPACING)(prepared)

    def batch_at(step: int) -> Batch:
        cycle, place = divmod(step, ORIENTATIONS * SPACING)
        orientation, number = divmod(place, SPACING)
        *images, window, floor = kept(cycle * SPACING + number)
        low, high, weight = (oriented(image, orientation) for image in images)
        return Batch(low, high, weight, window, floor)

    return batch_at
