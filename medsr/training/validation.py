"""PSNR per region on the `val` split, after each epoch."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import torch
from monai.engines import Evaluator

from medsr.errors import InputError
from medsr.evaluation.metrics import psnr
from medsr.evaluation.protocol import displayed, is_blank, read_reference
from medsr.networks.upscaler import Upscaler, cuda_convolutions
from medsr.regions import Window, WindowTable, intensity_unit
from medsr.scans.manifest import ManifestRow
from medsr.transforms.degrade import degrade
from medsr.upscaling.models import load_model

# Enough to rank epochs; more would make each epoch slower and memory grow with the manifest.
SLICES_PER_REGION = 12


class Case(NamedTuple):
    group: str
    low: np.ndarray
    shown: np.ndarray
    window: Window
    unit: float


class RegionValidator(Evaluator):
    def __init__(
        self,
        upscaler: Upscaler,
        rows: Sequence[ManifestRow],
        windows: WindowTable,
        degradations: Sequence[str],
        device: torch.device,
    ) -> None:
        self.upscaler, self.device = upscaler, device
        self.cases = _cases(rows, windows, upscaler.scale, degradations)
        super().__init__(device, self.cases, decollate=False)
        bicubic = load_model("bicubic", upscaler.scale)
        self._bicubic_psnr = fmean(
            self._by_group([self._psnr(c, bicubic.enlarge(c.low)) for c in self.cases]).values()
        )
        self._scores: list[float] = []

    def take_scores(self) -> dict[str, float]:
        """The last run's `psnr_<region>_<modality>`, and `gain_db`: their mean over bicubic's."""
        by_group = self._by_group(self._scores)
        self._scores = []
        scores = {f"psnr_{group}": value for group, value in by_group.items()}
        return scores | {"gain_db": fmean(by_group.values()) - self._bicubic_psnr}

    def _iteration(self, engine: Any, batchdata: Any) -> dict[str, float]:
        low = torch.tensor(batchdata.low / np.float32(batchdata.unit), device=self.device)
        self.upscaler.eval()
        with torch.no_grad(), cuda_convolutions():
            output = self.upscaler(low[None, None])[0, 0].cpu().numpy() * batchdata.unit
        self.upscaler.train()
        self._scores.append(self._psnr(batchdata, output))
        return {"psnr": self._scores[-1]}

    def _psnr(self, case: Case, output: np.ndarray) -> float:
        return float(psnr(displayed(output, case.window, self.upscaler.scale) - case.shown))

    def _by_group(self, scores: Sequence[float]) -> dict[str, float]:
        groups = defaultdict(list)
        for case, value in zip(self.cases, scores, strict=True):
            groups[case.group].append(value)
        return {group: fmean(values) for group, values in groups.items()}


def _cases(
    rows: Sequence[ManifestRow], windows: WindowTable, scale: int, degradations: Sequence[str]
) -> list[Case]:
    def group_of(row: ManifestRow) -> str:
        return f"{row.region}_{row.modality}"

    cases: list[Case] = []
    for group, members in itertools.groupby(sorted(rows, key=group_of), group_of):
        files = list(members)
        chosen = _spread(len(files), SLICES_PER_REGION)
        for row in (files[index] for index in chosen):
            reference = read_reference(row, windows)
            slices, window = reference.slices, reference.window
            unit = intensity_unit(slices, row.modality)
            for index in _spread(len(slices), SLICES_PER_REGION // len(chosen)):
                if is_blank(slices[index], window, scale):
                    continue
                shown = displayed(slices[index], window, scale)
                for name in degradations:
                    low = degrade(slices[index], scale, name, unit=unit, seed=len(cases))
                    cases.append(Case(group, low, shown, window, unit))
    if not cases:
        raise InputError("every slice of the val split is blank in its window")
    return cases


def _spread(length: int, most: int) -> list[int]:
    """Up to `most` indices, evenly spaced and away from the ends."""
    count = min(length, most)
    return [(2 * index + 1) * length // (2 * count) for index in range(count)]
