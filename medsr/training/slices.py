"""Training slices in a file on disk, so that memory does not grow with the data set."""

import tempfile
import threading
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from medsr.errors import InputError
from medsr.evaluation.protocol import read_reference
from medsr.regions import Window, WindowTable, intensity_unit
from medsr.scans.manifest import ManifestRow

_VALUE_BYTES = 4
# A patch may pass a slice's edge by this much, so that it has eight places on a slice of any size.
_OVERHANG = 4


class StoredScan(NamedTuple):
    offset: int
    shape: tuple[int, ...]
    window: Window  # over the intensity unit, like the values
    is_ct: bool


class SliceStore:
    """Every slice of `rows`, over its intensity unit. The file vanishes with the process."""

    def __init__(self, rows: Iterable[ManifestRow], windows: WindowTable, folder: Path) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._reading = threading.Lock()
        by_region = defaultdict(list)
        problems = []
        for row in rows:
            try:
                reference = read_reference(row, windows)
            except InputError as error:
                problems.append(str(error))
                continue
            unit = intensity_unit(reference.slices, row.modality)
            window = Window(reference.window.low / unit, reference.window.high / unit)
            scan = StoredScan(
                self._file.tell(), reference.slices.shape, window, row.modality == "CT"
            )
            by_region[row.region].append(scan)
            self._file.write((reference.slices / np.float32(unit)).data)
        if problems:
            raise InputError("\n".join(problems))
        self._regions = list(by_region.values())

    def pick(self, random: np.random.Generator) -> StoredScan:
        """Regions weigh the same, as they do in the report, and so do the files of a region."""
        scans = self._regions[random.integers(len(self._regions))]
        return scans[random.integers(len(scans))]

    def cut(self, scan: StoredScan, side: int, random: np.random.Generator) -> np.ndarray:
        """A random square, mirrored where it passes the slice's edges."""
        count, height, width = scan.shape
        index = random.integers(count)
        rows, columns = _stretch(height, side, random), _stretch(width, side, random)
        top, bottom = int(rows.min()), int(rows.max()) + 1
        with self._reading:
            self._file.seek(scan.offset + int(index * height + top) * width * _VALUE_BYTES)
            strip = self._file.read((bottom - top) * width * _VALUE_BYTES)
        return np.frombuffer(strip, np.float32).reshape(-1, width)[rows - top].take(columns, axis=1)

    def close(self) -> None:
        self._file.close()


def _stretch(length: int, side: int, random: np.random.Generator) -> np.ndarray:
    """`side` neighbouring indices into an axis, from a random place.

    A slice smaller than the patch must move too. Otherwise the coarse grid always falls on the same
    pixels, and a network learns those few coarse images by heart.
    """
    first, last = sorted((0, length - side))
    indices = (random.integers(first - _OVERHANG, last + _OVERHANG) + np.arange(side)) % (
        2 * length
    )
    return np.minimum(indices, 2 * length - 1 - indices)
