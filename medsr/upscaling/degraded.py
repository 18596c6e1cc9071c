"""Make coarse copies of scans, by the degradations of the scoring protocol."""

from collections.abc import Set
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from medsr import __version__
from medsr.choices import DEGRADATIONS, SCALES, check_choice
from medsr.errors import InputError
from medsr.regions import AIR_HU
from medsr.scans import padding
from medsr.scans.marking import Marking
from medsr.transforms.degrade import degrade
from medsr.upscaling.operation import Content, Image, Options
from medsr.upscaling.results import Batch
from medsr.upscaling.runner import Inputs, run_batch


def degrade_files(
    inputs: Inputs,
    output: str | Path,
    *,
    scale: int = 4,
    degradation: str = "bicubic",
    seed: int = 0,
    **options: Any,
) -> Batch:
    """Write a copy of each scan with `scale` times fewer pixels a side.

    `seed` fixes the noise of `blur-noise`. All else works as in `medsr.upscale`.
    """
    check_choice("scale", scale, SCALES)
    check_choice("degradation", degradation, DEGRADATIONS)
    operation = Degrading(scale, degradation, seed)
    return run_batch(inputs, output, operation, replace(Options(**options), again=True))


class Degrading:
    """As in the protocol, CT below air is raised to air, and the far edges are cropped to fit."""

    keeps_padding = False

    def __init__(self, scale: int, degradation: str, seed: int) -> None:
        self._seed = seed
        self.method, self.scale, self.factor = degradation, scale, 1 / scale
        self.tag = f"down{scale}_{degradation}"
        self.needs_mr_unit = degradation == "blur-noise"
        self.fingerprint = f"seed {seed}" if degradation == "blur-noise" else ""

    def expect(self, images: int) -> None:
        """torch spreads one image over the cores by itself."""

    def shape(self, shape: tuple[int, int]) -> tuple[int, int]:
        if min(shape) < self.scale:
            raise InputError(f"a {shape[0]}x{shape[1]} image is too small for 1/{self.scale}")
        return shape[0] // self.scale, shape[1] // self.scale

    def marking(self, contents: Set[Content]) -> Marking:
        used = "nearest" if "labels" in contents else self.method
        method = f"{used}; degraded to 1/{self.scale} in plane by medsr {__version__}"
        return Marking.of(f"DEGRADED 1/{self.scale}", method)

    def note(self, contents: Set[Content]) -> str:
        return "labels, so nearest was used" if "labels" in contents else ""

    def apply(self, image: Image, *, measure: bool) -> tuple[np.ndarray, None]:
        rows, columns = self.shape(image.values.shape)
        crop = np.s_[: rows * self.scale, : columns * self.scale]
        centres = np.s_[self.scale // 2 :: self.scale, self.scale // 2 :: self.scale]
        values = image.values[crop]
        if image.content == "labels":
            return values[centres], None
        missing = ~np.isfinite(values)
        fine = padding.filled(values, missing)
        if image.declared_padding is not None:
            fine[image.declared_padding[crop]] = AIR_HU if image.is_hu else 0
        coarse = degrade(
            np.maximum(fine, AIR_HU) if image.is_hu else fine,
            self.scale,
            self.method,
            modality=image.modality,
            unit=image.unit,
            seed=self._seed * 1_000_003 + image.number,
        )
        return np.where(missing[centres], values[centres], coarse), None
