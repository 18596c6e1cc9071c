"""Score every slice of every file, and sum the scores up per region."""

import logging
import math
from collections.abc import Collection

import numpy as np
import pandas as pd
from tqdm import tqdm

from medsr.errors import InputError
from medsr.evaluation import metrics
from medsr.evaluation.anatomy import body_mask
from medsr.evaluation.checks import alignment, structure, tissue
from medsr.evaluation.experiment import Case, Experiment, across_cores
from medsr.evaluation.protocol import Reference, displayed
from medsr.evaluation.statistics import FEWEST_CLUSTERS, compare
from medsr.upscaling.models import consistency_error
from medsr.upscaling.threads import threads_per_image

logger = logging.getLogger(__name__)

GROUP = ["scale", "degradation", "region", "modality"]
FILE = ["method", *GROUP, "patient", "file"]
WITH_INTERVALS = ["psnr", "ssim", "mae", "psnr_body", "ssim_body", "mae_body"]

Measures = dict[str, float]


def score_files(
    experiment: Experiment, checks: Collection[str]
) -> tuple[pd.DataFrame, dict[int, str]]:
    """One row per slice, method and degradation, and why each file left out was left out."""
    failures = {}

    def attempt(case: Case) -> list[dict[str, object]]:
        try:
            return _score_file(experiment, case, checks)
        except InputError as error:
            logger.error("Left out: %s", error)
            failures[case.file] = str(error)
            return []
        finally:
            progress.update()

    with tqdm(total=len(experiment.cases), desc="Scoring", unit="file", disable=None) as progress:
        rows = [row for rows in across_cores(attempt, experiment.cases) for row in rows]
    if not rows:
        raise InputError(f"no file could be scored: {failures[min(failures)]}")
    return pd.DataFrame(rows), dict(sorted(failures.items()))


def per_file(slices: pd.DataFrame) -> pd.DataFrame:
    grouped = slices.drop(columns="slice").groupby(FILE, sort=False)
    return grouped.mean().assign(slices=grouped.size()).reset_index()


def summarise(files: pd.DataFrame, baseline: str) -> pd.DataFrame:
    """Average over files within a region and modality."""
    keys = ["method", *GROUP]
    grouped = files.drop(columns="patient").groupby(keys, sort=False)
    counts = grouped.agg(files=("file", "size"), slices=("slices", "sum"))
    compared = [measure for measure in WITH_INTERVALS if measure in files]
    others = grouped.mean().drop(columns=["file", "slices", *compared])
    summary = compare(files, compared, by=GROUP, baseline=baseline)
    summary = summary.join(counts, on=keys).join(others, on=keys).assign(baseline=baseline)
    too_few = f"too few patients for an interval; it takes {FEWEST_CLUSTERS}"
    summary["note"] = np.where(summary["patients"] < FEWEST_CLUSTERS, too_few, "")
    first = [*keys, "patients", "psnr", "ssim", "mae", "files", "slices", "baseline", "note"]
    summary = summary[first + [column for column in summary if column not in first]]
    return summary.sort_values(["region", "modality"], kind="stable", ignore_index=True)


def _score_file(
    experiment: Experiment, case: Case, checks: Collection[str]
) -> list[dict[str, object]]:
    reference, scale = experiment.read(case), experiment.scale
    shown = reference.scored_indices(scale)
    if not shown:
        raise InputError(
            f"{case.row.path}: every slice is blank in its window; check its region and modality"
        )
    lows = {name: experiment.degraded(case, reference, name) for name in experiment.degradations}
    outputs = {name: experiment.outputs(reference, low) for name, low in lows.items()}

    def score_slice(index: int) -> list[dict[str, object]]:
        rows = []
        scorer = _SliceScorer(reference, index, scale, checks)
        for degradation, low in lows.items():
            for method, output in outputs[degradation](index).items():
                if not np.isfinite(output).all():
                    raise InputError(f"{case.row.path}: {method} gave NaN or infinite values")
                labels = {"method": method, "scale": scale, "degradation": degradation}
                measures = scorer(low[index], output)
                rows.append(labels | case.labels | {"slice": index + 1} | measures)
        return rows

    # Cores that have no file of their own take a share of the slices.
    each = across_cores if threads_per_image(len(experiment.cases)) > 1 else map
    return [row for rows in each(score_slice, shown) for row in rows]


class _SliceScorer:
    """Holds what every method's scores on one reference slice share."""

    def __init__(self, reference: Reference, index: int, scale: int, checks: Collection[str]):
        self.image, self.window = reference.slices[index], reference.window
        self.scale, self.checks = scale, checks
        self.truth = displayed(self.image, self.window, scale)
        if {"body", "tissue", "structure"} & set(checks):
            body = body_mask(self.image, reference.row.modality, self.window)
            self.body = metrics.trim(body, scale)
        if "tissue" in checks:
            self.bias = tissue.BiasMeter(self.image, body, reference.row.modality, self.window)
        if "structure" in checks:
            self.patches = structure.PatchScanner(self.truth, self.body, scale)

    def __call__(self, low: np.ndarray, output: np.ndarray) -> Measures:
        shown = displayed(output, self.window, self.scale)
        error, similarity = shown - self.truth, metrics.ssim_map(self.truth, shown)
        measures = self._scores(error, similarity)
        if "body" in self.checks:
            measures |= self._inside_body(error, similarity, output)
            measures["sharpness"] = metrics.sharpness(self.truth, shown)
            measures["consistency_error"] = consistency_error(low, output)
        if "tissue" in self.checks:
            measures |= self.bias(output)
        if "alignment" in self.checks:
            measures |= alignment.shift(self.truth, shown)
        if "structure" in self.checks:
            measures["patches_flagged"] = self.patches.share_flagged(shown)
        return measures

    def _scores(self, error: np.ndarray, similarity: np.ndarray) -> Measures:
        return {
            "psnr": metrics.psnr(error),
            "ssim": float(similarity.mean()),
            "mae": float(np.abs(error).mean()) * self.window.width,
        }

    def _inside_body(
        self, error: np.ndarray, similarity: np.ndarray, output: np.ndarray
    ) -> Measures:
        inner = metrics.trim(self.body, metrics.SSIM_RADIUS)
        if not inner.any():
            return dict.fromkeys(["psnr_body", "ssim_body", "mae_body", "mae_unwindowed"], math.nan)
        scores = self._scores(error[self.body], similarity[inner])
        unwindowed = metrics.trim(output - self.image, self.scale)[self.body]
        return {f"{name}_body": value for name, value in scores.items()} | {
            "mae_unwindowed": float(np.abs(unwindowed).mean())
        }
