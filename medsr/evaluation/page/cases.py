"""The page's pictures: a typical slice of each region, the worst slices, and NSST sub-bands."""

from typing import Any

import numpy as np
import pandas as pd
import torch

from medsr.evaluation.anatomy import body_mask
from medsr.evaluation.checks.structure import PatchScanner
from medsr.evaluation.experiment import Experiment, across_cores
from medsr.evaluation.metrics import trim
from medsr.evaluation.pictures import Box, Easel, Picture, busiest_box
from medsr.evaluation.protocol import displayed, score
from medsr.scans.padding import blocky
from medsr.transforms.nsst import NSST

CROP_PX = 96
ERROR_RANGE = 0.25  # of the window, in each direction
MOST_TYPICAL = 8
SLICE = ["degradation", "file", "slice"]


def gallery(experiment: Experiment, slices: pd.DataFrame) -> dict[str, Any]:
    typical, worst = _typical(slices), _worst(slices, experiment.baseline)
    views = across_cores(lambda choice: CaseView(experiment, *choice), typical + worst)
    return {
        "typical": views[: len(typical)],
        "worst": views[len(typical) :],
        "sub_bands": views[0].sub_bands(),
    }


class CaseView:
    """One slice, as the reference and as each method has it."""

    def __init__(self, experiment: Experiment, title: str, row: pd.Series):
        self.title, self.file, self.slice = title, row["file"], row["slice"]
        self.degradation = row["degradation"]
        case = next(case for case in experiment.cases if case.file == self.file)
        reference, scale = experiment.read(case), experiment.scale
        low = experiment.degraded(case, reference, self.degradation)
        outputs = experiment.outputs(reference, low)(self.slice - 1)
        image, window = reference.slices[self.slice - 1], reference.window
        self.easel = easel = Easel(reference.scan.affine, reference.scan.spacing_mm)
        self.truth = truth = displayed(image, window, scale)
        self.shown = {name: displayed(outputs[name], window, scale) for name in experiment.named}
        body = trim(body_mask(image, case.row.modality, window), scale)
        error = np.abs(self.shown[row["method"]] - truth)
        self.box = box = busiest_box(error, body, CROP_PX, scale)

        self.reference = easel.grey(truth, [box])
        self.reference_crop = easel.grey(truth[box])
        self.input_crop = easel.grey(
            displayed(blocky(low[self.slice - 1], scale), window, scale)[box]
        )
        scanner = PatchScanner(truth, body, scale)
        self.methods = [
            {
                "name": name,
                "crop": easel.grey(shown[box]),
                "error": easel.signed(
                    (shown - truth) / ERROR_RANGE, _flagged_boxes(scanner, shown)
                ),
                **score(image, outputs[name], window, scale)._asdict(),
            }
            for name, shown in self.shown.items()
        ]

    def sub_bands(self) -> list[tuple[str, list[Picture]]]:
        names = ["Reference", *self.shown]
        crops = np.stack([image[self.box] for image in (self.truth, *self.shown.values())])
        with torch.no_grad():
            bands = NSST()(torch.from_numpy(crops)[:, None]).numpy()
        ranges = np.percentile(np.abs(bands[0, 1:]), 99.5, axis=(1, 2), keepdims=True) + 1e-6
        return [
            (name, [self.easel.grey(own[0]), *map(self.easel.signed, own[1:] / ranges)])
            for name, own in zip(names, bands, strict=True)
        ]


def _flagged_boxes(scanner: PatchScanner, shown: np.ndarray) -> list[Box]:
    """The middle half of each flagged patch, which is what its taper leaves."""
    near, far = scanner.side // 4, scanner.side - scanner.side // 4
    return [
        (slice(row + near, row + far), slice(column + near, column + far))
        for row, column in scanner.flagged_corners(shown)
    ]


def _typical(slices: pd.DataFrame) -> list[tuple[str, pd.Series]]:
    last = slices[slices["method"] == slices["method"].iloc[-1]]
    last = last[last["degradation"] == last["degradation"].iloc[0]]
    return [
        (f"{region.capitalize()} {modality}", rows.sort_values("psnr").iloc[len(rows) // 2])
        for (region, modality), rows in last.groupby(["region", "modality"])
    ][:MOST_TYPICAL]


def _worst(slices: pd.DataFrame, baseline: str) -> list[tuple[str, pd.Series]]:
    """Each method's lowest PSNR, least gain and most disagreement. A slice is shown once."""
    plain = slices[slices["method"] == baseline].set_index(SLICE)["psnr"].rename("plain")
    ranked = slices.join(plain, on=SLICE)
    ranked["loss"] = ranked["plain"] - ranked["psnr"]
    ranked["error"] = -ranked["psnr"]
    faults = {
        "error": "lowest PSNR",
        "loss": f"least gain over {baseline}",
        "patches_flagged": "most disagreement in structure",
    }
    judged = ranked[ranked["method"] != baseline]
    chosen: dict[tuple[object, ...], tuple[str, pd.Series]] = {}
    for method, rows in (judged if len(judged) else ranked).groupby("method", sort=False):
        for column, fault in faults.items():
            if column in rows and rows[column].any():
                row = rows.loc[rows[column].idxmax()]
                title = f"{method}: {fault} ({row['region']} {row['modality']})"
                chosen.setdefault(tuple(row[SLICE]), (title, row))
    return list(chosen.values())
