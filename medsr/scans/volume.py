"""Load a whole scan as an array of real-world values."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from medsr.errors import InputError
from medsr.scans.dicom import Frame, open_dicom
from medsr.scans.nifti import NiftiFile
from medsr.scans.quiet import quiet_parsers
from medsr.scans.sources import (
    OutOfScope,
    Source,
    blaming,
    file_format,
    files_below,
    header_of,
    zip_members,
)
from medsr.scans.stacks import stack_frames


@dataclass(frozen=True)
class Scan:
    """Images of one scan.

    `values` is float32 of shape (N, H, W), in HU for CT. `spacing_mm` is the step along H, then
    along W. `affine` maps an index (h, w, n) to RAS millimetres; where `is_regular` is false
    (a gap, echoes, several stacks) it is exact for the first image only.
    """

    values: np.ndarray
    spacing_mm: tuple[float, float]
    modality: str
    affine: np.ndarray
    is_regular: bool = True


def read_scan(path: str | Path, modality: str | None = None) -> Scan:
    """Read a NIfTI file, a DICOM file, or a folder or zip that holds one DICOM series.

    DICOM images come in spatial order. NIfTI's H and W are its first two axes, and all later axes
    are flattened into N. NIfTI names no modality, so without `modality` the values decide.
    """
    path = Path(path)
    with quiet_parsers(), blaming(path):
        try:
            if path.is_dir():
                return _read_series(map(Source, files_below(path)), modality)
            source = header_of(Source(path))
            found = file_format(source)
            if found == "nifti":
                return _read_nifti(source, modality)
            return _read_series(zip_members(path) if found == "zip" else iter([source]), modality)
        except OutOfScope as error:
            raise InputError(str(error)) from error


def _read_nifti(source: Source, modality: str | None) -> Scan:
    file = NiftiFile(source)
    values = np.stack([file.real(image) for image in file.stored_images()])
    modality = modality or file.survey().modality
    spacing = file.voxel_mm
    return Scan(values, (spacing[0], spacing[1]), modality, file.header.get_best_affine())


def _read_series(sources: Iterator[Source], modality: str | None) -> Scan:
    images: list[np.ndarray] = []
    frames: list[Frame] = []
    series, instances, why_none = set(), set(), "it is empty"
    for source in sources:
        try:
            with blaming(source):
                if file_format(source) != "dicom":
                    raise OutOfScope("name a NIfTI or zip file itself, not its folder")
            with open_dicom(source) as file:
                series.add(file.header.get("SeriesInstanceUID"))
                if len(series) > 1:
                    raise InputError("it holds several series; `medsr manifest` lists them apart")
                if modality not in (None, file.modality):
                    raise InputError(f"its header says {file.modality}, not {modality}")
                modality = file.modality
                if (instance := (file.header.get("SOPInstanceUID"), file.frames[0])) in instances:
                    continue
                instances.add(instance)
                frames += file.frames
                images += map(Frame.real, file.frames, file.stored_frames())
        except OutOfScope as error:
            why_none = str(error)
    if not images or modality is None:
        raise InputError(f"no CT or MR image: {why_none}")
    if len({image.shape for image in images}) > 1:
        raise InputError("its images differ in size; list the files one by one")
    stack = stack_frames(frames)
    row_mm, column_mm = frames[0].spacing_mm
    values = np.stack([images[index] for index in stack.order])
    return Scan(values, (row_mm, column_mm), modality, stack.affine, not stack.irregularity)
