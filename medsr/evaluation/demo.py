"""A first look: degrade, upscale and score two real slices that come with pydicom."""

from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from medsr.errors import UsageError
from medsr.evaluation.protocol import prepare, score
from medsr.files import whole_file
from medsr.regions import window_for
from medsr.scans.padding import blocky
from medsr.scans.volume import read_scan
from medsr.transforms.degrade import degrade
from medsr.upscaling.models import load_model

# Each file's label, region, and the part of it that is pictured. All of it is scored.
SLICES = {
    "CT_small.dcm": ("CT, spine", "bone", np.s_[:, :]),
    "examples_overlay.dcm": ("MR, abdomen", "abdomen", np.s_[64:256, 96:288]),
}
DEFAULT_NAME = "medsr-demo.png"


class DemoScore(NamedTuple):
    scan: str
    method: str
    psnr: float
    ssim: float


class Demo(NamedTuple):
    picture: Path
    scores: list[DemoScore]


def demo(output: str | Path = DEFAULT_NAME, *, scale: int = 4, model: str | Path = "fast") -> Demo:
    """Write a before/after picture to `output`, a .png or a folder for one. Needs no network."""
    picture = Path(output)
    if picture.is_dir() or not picture.suffix:
        picture /= DEFAULT_NAME
    if picture.suffix.lower() != ".png":
        raise UsageError(f"{output}: the demo writes a PNG; name a .png file or a folder")
    upscalers = [load_model(name, scale) for name in ("bicubic", model)]
    figure = Figure(figsize=(12, 6.7), layout="constrained", facecolor="black")
    scores = []
    grid = figure.subplots(len(SLICES), 4, squeeze=False)
    for row, (name, (label, region, part)) in zip(grid, SLICES.items(), strict=True):
        # pydicom's own `get_testdata_file` may go online to look for a file.
        scan = read_scan(str(files("pydicom") / "data" / "test_files" / name))
        reference = prepare(scan.values[0], scan.modality)
        window = window_for(region, scan.modality, reference)
        low = degrade(reference, scale, modality=scan.modality)
        panels = [(f"{label}: {scale}x coarser input", blocky(low, scale))]
        for upscaler in upscalers:
            upscaled = upscaler.upscale(low, scan.modality)
            psnr, ssim = map(float, score(reference, upscaled, window, scale))
            scores.append(DemoScore(label, upscaler.name, psnr, ssim))
            panels.append((f"{Path(upscaler.name).name}: {psnr:.1f} dB, SSIM {ssim:.3f}", upscaled))
        for axes, (title, image) in zip(row, [*panels, ("original", reference)], strict=True):
            axes.imshow(
                image[part], "gray", vmin=window.low, vmax=window.high, interpolation="none"
            )
            axes.set_title(title, color="white", fontsize=10, parse_math=False)
            axes.set_axis_off()
    with whole_file(picture) as draft:
        figure.savefig(draft, format="png", dpi=110)
    return Demo(picture, scores)
