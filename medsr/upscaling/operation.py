"""What a batch does to each image, whether it upscales or degrades."""

from collections.abc import Set
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np

from medsr.errors import UsageError
from medsr.scans.dicom import DicomFile, Frame
from medsr.scans.marking import Marking

Content = Literal["anatomy", "map", "labels"]


@dataclass(frozen=True)
class Image:
    """One image on its way from reader to writer. Labels keep their stored values and type."""

    number: int
    values: np.ndarray
    modality: str
    content: Content
    unit: float | None
    declared_padding: np.ndarray | None = None
    origin: tuple[DicomFile, Frame] | None = None
    """Set if the result is to be stored as this DICOM frame is."""

    @property
    def is_hu(self) -> bool:
        return self.modality == "CT" and self.content == "anatomy"

    def as_stored(self, values: np.ndarray) -> np.ndarray:
        return self.origin[0].stored(values, self.origin[1]) if self.origin else values

    def as_real(self, stored: np.ndarray) -> np.ndarray:
        return self.origin[1].real(stored) if self.origin else stored.astype(np.float32)


class Operation(Protocol):
    tag: str
    """Starts with x4 or down4, and goes into each output's name."""
    method: str
    scale: int
    factor: float
    """New pixels per old pixel, along a side."""
    fingerprint: str
    """Changes whenever the pixels would."""
    needs_mr_unit: bool
    keeps_padding: bool

    def expect(self, images: int) -> None:
        """Hear how many images the batch holds, before the first of them."""

    def shape(self, shape: tuple[int, int]) -> tuple[int, int]:
        """The size of the result; raises `InputError` if there can be none."""

    def marking(self, contents: Set[Content]) -> Marking: ...

    def note(self, contents: Set[Content]) -> str:
        """Where such contents get another method than was asked for, which and why."""

    def apply(self, image: Image, *, measure: bool) -> tuple[np.ndarray, float | None]:
        """The new image and, if asked for and meaningful, its consistency error. Thread-safe."""


@dataclass(frozen=True)
class Options:
    """How a batch reads and writes; `medsr.upscale` describes each."""

    modality: str | None = None
    region: str | None = None
    axes: tuple[int, int] | None = None
    format: str = "same"
    again: bool = False
    shard: tuple[int, int] | None = None
    dry_run: bool = False

    def __post_init__(self) -> None:
        if self.modality not in (None, "CT", "MR"):
            raise UsageError(f"the modality must be CT or MR, not {self.modality!r}")
        if self.axes not in (None, (0, 1), (0, 2), (1, 2)):
            raise UsageError("the axes must be 0,1 or 0,2 or 1,2")
        if self.format not in ("same", "nifti"):
            raise UsageError(f"the format must be same or nifti, not {self.format!r}")
        if self.shard and not (self.shard[1] > 0 and 0 <= self.shard[0] <= self.shard[1]):
            raise UsageError("a shard is I/N, with I from 1 to N or from 0 to N-1")
