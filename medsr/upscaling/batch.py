"""Upscale files, folders and archives."""

import re
from collections.abc import Callable, Set
from pathlib import Path
from typing import Any

import numpy as np

from medsr import __version__
from medsr.errors import InputError
from medsr.scans import limits, padding
from medsr.scans.marking import UPSCALED_PREFIX, Marking
from medsr.upscaling.models import Model, consistency_error, load_model
from medsr.upscaling.operation import Content, Image, Options
from medsr.upscaling.results import Batch
from medsr.upscaling.runner import Inputs, run_batch
from medsr.upscaling.sample import Sample
from medsr.upscaling.threads import threads_per_image


def upscale(
    inputs: Inputs,
    output: str | Path,
    *,
    scale: int = 4,
    model: str | Path | Model = "fast",
    on_sample: Callable[[Sample], object] | None = None,
    **options: Any,
) -> Batch:
    """Upscale every CT and MR scan in `inputs` into the folder `output`.

    A scan that cannot be processed raises nothing: it is in the returned `Batch` and in
    `output/results.csv`. What an earlier call finished is not done again.

    Args:
        inputs: one or several files, folders or zips.
        model: fast, best, bicubic, lanczos, nearest, a model's folder, or a loaded `Model`.
        on_sample: gets the middle image of each series, before and after.
        modality: CT or MR, for NIfTI; by default the values decide.
        region: reported in place of the guess from header and folder. It changes no pixel.
        axes: the two NIfTI axes to enlarge, such as (0, 2); by default the acquired plane.
        format: "nifti" turns each regular DICOM stack into a volume.
        again: also upscale scans that medsr has upscaled before.
        shard: (I, N) takes the Ith of N disjoint shares of the series.
        dry_run: only plan the work, and write nothing.

    >>> upscale("export", "upscaled", scale=2).ok  # doctest: +SKIP
    True
    """
    operation = Upscaling(model, scale)
    return run_batch(inputs, output, operation, Options(**options), on_sample)


class Upscaling:
    """Networks know anatomy only, so maps get bicubic and labels their nearest neighbour."""

    keeps_padding = True

    def __init__(self, choice: str | Path | Model, scale: int) -> None:
        self._choice = choice
        self._model = model = load_model(choice, scale)
        self._for_maps = load_model("bicubic", model.scale) if model.learned else model
        # A folder's path can name people, so outputs get its last part only.
        self._name = re.sub(r"[^A-Za-z0-9]+", "-", Path(model.name).resolve().name)[:24] or "model"
        self.method, self.fingerprint = model.name, model.fingerprint
        self.scale, self.factor = model.scale, float(model.scale)
        self.tag = f"x{model.scale}_{self._name}"
        self.needs_mr_unit = model.learned

    def expect(self, images: int) -> None:
        if (threads := threads_per_image(images)) > 1:
            self._model = load_model(self._choice, self.scale, threads_per_image=threads)

    def shape(self, shape: tuple[int, int]) -> tuple[int, int]:
        if max(shape) * self.scale > limits.MAX_OUTPUT_SIDE:
            raise InputError(
                f"x{self.scale} would pass the limit of {limits.MAX_OUTPUT_SIDE} pixels a side; "
                "use a smaller scale"
            )
        return shape[0] * self.scale, shape[1] * self.scale

    def marking(self, contents: Set[Content]) -> Marking:
        ways = {
            "anatomy": f"model {self._name} {self.fingerprint}" if self._model.learned else "",
            "map": self._for_maps.name,
            "labels": "nearest",
        }
        used = " and ".join(dict.fromkeys(ways[kind] or self._name for kind in sorted(contents)))
        method = f"{used}; upscaled x{self.scale} in plane by medsr {__version__}"
        return Marking.of(f"{UPSCALED_PREFIX}{self.scale}", method)

    def note(self, contents: Set[Content]) -> str:
        if "labels" in contents:
            return "labels, so nearest was used"
        if "map" in contents and self._model.learned:
            return "bicubic was used for its parametric map or phase images"
        return ""

    def apply(self, image: Image, *, measure: bool) -> tuple[np.ndarray, float | None]:
        if image.content == "labels":
            return padding.blocky(image.values, self.scale), None
        model = self._model if image.content == "anatomy" else self._for_maps
        error = None

        def enlarge(low: np.ndarray) -> np.ndarray:
            nonlocal error
            high = model.upscale(low, image.modality, image.unit)
            if not np.isfinite(high).all():
                raise InputError(
                    "the result is not finite; its values are out of the model's range"
                )
            error = consistency_error(low, high) if measure else None
            return high

        high = padding.enlarge_around(image.values, enlarge, image.is_hu, image.declared_padding)
        return high, error
