"""The one table of display windows, and the unit in which networks see values.

A window decides what the loss, the scores and the pictures look at. It never clips what is written.
"""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from medsr.errors import InputError
from medsr.tables import read_table

AIR_HU = -1024.0
CT_UNIT_HU = 1000.0
MR_PERCENTILE = 99.9
# "1,500" could be either of two numbers; "1500,0" cannot.
_WHOLE_HU = re.compile(r"[+-]?\d{1,5}([.,]0{1,2})?")


class Window(NamedTuple):
    low: float
    high: float

    @classmethod
    def centred(cls, centre: float, width: float) -> "Window":
        return cls(centre - width / 2, centre + width / 2)

    @property
    def width(self) -> float:
        return self.high - self.low

    def normalise(self, values: np.ndarray) -> np.ndarray:
        """Map the window to 0..1, clipping what lies outside."""
        return np.clip((values - self.low) / self.width, 0, 1)


WindowTable = Mapping[str, Window]

CT_WINDOWS: WindowTable = {
    "brain": Window.centred(40, 80),
    "lung": Window.centred(-600, 1500),
    "bone": Window.centred(400, 1800),
    "abdomen": Window.centred(40, 400),
    "unknown": Window.centred(0, 2000),
}


def load_windows(path: str | Path | None = None) -> WindowTable:
    """The CT windows, changed or extended by a table with `region`, `centre` and `width` in HU."""
    table = dict(CT_WINDOWS)
    if path is None:
        return table
    for row in read_table(path, ("region", "centre", "width")):
        if not (_WHOLE_HU.fullmatch(row["centre"]) and _WHOLE_HU.fullmatch(row["width"])):
            raise InputError(
                f"{path}: line {row.line}: centre {row['centre']!r} and width {row['width']!r} "
                "must be whole numbers of HU, with no thousands separator"
            )
        centre, width = (float(row[column].replace(",", ".")) for column in ("centre", "width"))
        if width <= 0 or not row["region"]:
            raise InputError(f"{path}: line {row.line}: a window needs a region and a width over 0")
        table[row["region"].lower()] = Window.centred(centre, width)
    return table


def window_for(
    region: str, modality: str, values: np.ndarray, table: WindowTable | None = None
) -> Window:
    """CT takes its region's window; MR spans 0 to a high percentile of `values`."""
    if modality == "MR":
        return Window(0.0, intensity_unit(values, modality))
    table = table or CT_WINDOWS
    return table.get(region, table["unknown"])


def intensity_unit(values: np.ndarray, modality: str) -> float:
    """The value that a network sees as 1."""
    if modality == "CT":
        return CT_UNIT_HU
    finite = values[np.isfinite(values)]
    if not finite.size:
        return 1.0
    percentile = float(np.percentile(finite, MR_PERCENTILE, overwrite_input=True))
    if percentile > 0:
        return percentile
    # Nearly empty or wholly negative images have no usable percentile.
    return float(np.abs(finite).max()) or 1.0
