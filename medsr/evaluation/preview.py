"""The page of `medsr upscale --preview`: what an upscaler did to scans that have no reference."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from medsr import __version__
from medsr.evaluation.anatomy import TISSUE_MARGIN_PX, body_mask, erode, flat_tissue
from medsr.evaluation.noise import FEWEST_PIXELS, texture
from medsr.evaluation.pictures import Easel, busiest_box, render
from medsr.files import whole_file
from medsr.regions import AIR_HU, CT_WINDOWS, Window
from medsr.scans.padding import blocky
from medsr.upscaling.models import load_model
from medsr.upscaling.sample import Sample

CROP_PX = 64  # of the input
LARGEST_CROP_PX = 256  # of the output
OVERVIEW_PX = 320
ADDED_RANGE = 0.1  # of the window, in each direction
# Later series keep their figures only, so that the page of a whole archive still opens.
MOST_PICTURED = 300


class Preview:
    """Collects one image of each series, holding figures and small pictures only."""

    def __init__(self) -> None:
        self.series: list[dict[str, Any]] = []

    def add(self, sample: Sample) -> None:
        scale, modality = sample.scale, sample.modality
        before, after = (_finite(image, modality) for image in (sample.before, sample.after))
        window = _window(sample)
        plain = load_model("bicubic", scale).upscale(before, modality)
        body, flat = body_mask(before, modality, window), flat_tissue(before, modality, window)
        inner = erode(body, TISSUE_MARGIN_PX)  # any interpolation trades value across the skin
        if not inner.any():
            inner = ~inner
        entry = {
            "number": sample.number,
            "modality": modality,
            "method": Path(sample.method).name,
            "scale": scale,
            "images": sample.images,
            "unit": " HU" if modality == "CT" else "",
            "window": window,
            "mean_before": float(before[inner].mean()),
            "mean_after": float(after[blocky(inner, scale)].mean()),
            "noise_before": math.nan,
            "noise_after": math.nan,
            "consistency_error": sample.consistency_error,
            "pictures": None,
        }
        if flat.sum() >= FEWEST_PIXELS:
            entry["noise_before"] = float(texture(plain, flat, scale).std())
            entry["noise_after"] = float(texture(after, flat, scale).std())
        if len(self.series) < MOST_PICTURED:
            entry["pictures"] = _pictures(sample, window, before, after, plain, body)
        self.series.append(entry)

    def write(self, path: str | Path) -> None:
        series = sorted(self.series, key=lambda entry: entry["number"])
        page = render("preview.html", series=series, added_range=ADDED_RANGE, version=__version__)
        with whole_file(Path(path)) as draft:
            draft.write_text(page, encoding="utf-8")


def _finite(image: np.ndarray, modality: str) -> np.ndarray:
    """Padding and gaps count as air."""
    air = AIR_HU if modality == "CT" else 0.0
    filled = np.nan_to_num(image, nan=air, posinf=air, neginf=air)
    return np.maximum(filled, np.float32(air)) if modality == "CT" else filled


def _window(sample: Sample) -> Window:
    if sample.modality == "MR":
        return Window(0.0, sample.unit)
    # Noise and false texture show in a soft-tissue window and hide in a wide one.
    region = sample.region if sample.region in CT_WINDOWS else "unknown"
    return CT_WINDOWS["abdomen" if region == "unknown" else region]


def _pictures(
    sample: Sample,
    window: Window,
    before: np.ndarray,
    after: np.ndarray,
    plain: np.ndarray,
    body: np.ndarray,
) -> dict[str, Any]:
    easel, scale = Easel(sample.affine, sample.spacing_mm), sample.scale
    added = window.normalise(after) - window.normalise(plain)
    # Interpolation adds nothing to itself, so edges break the tie.
    edges = np.hypot(*np.gradient(np.pad(window.normalise(before), 1, "edge")))[1:-1, 1:-1]
    interest = np.abs(added[scale // 2 :: scale, scale // 2 :: scale]) + 1e-3 * edges
    box = busiest_box(interest, body, min(CROP_PX, LARGEST_CROP_PX // scale))
    fine = tuple(slice(span.start * scale, span.stop * scale) for span in box)
    step = math.ceil(max(before.shape) / OVERVIEW_PX)
    small = (
        slice(box[0].start // step, box[0].stop // step),
        slice(box[1].start // step, box[1].stop // step),
    )
    stride = math.ceil(max(after.shape) / OVERVIEW_PX)
    return {
        "overview": easel.grey(window.normalise(before[::step, ::step]), [small]),
        "added_overview": easel.signed(added[::stride, ::stride] / ADDED_RANGE),
        "before": easel.grey(window.normalise(plain[fine])),
        "after": easel.grey(window.normalise(after[fine])),
        "added": easel.signed(added[fine] / ADDED_RANGE),
    }
