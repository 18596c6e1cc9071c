"""One evaluation from manifest to report."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from medsr.choices import DEGRADATIONS, check_choice
from medsr.errors import UsageError
from medsr.evaluation.checks import (
    alignment,
    lesions,
    native_noise,
    noise_power,
    resolution,
    robustness,
    structure,
    tissue,
)
from medsr.evaluation.checks.outcome import Outcome
from medsr.evaluation.experiment import (
    YARDSTICK,
    Experiment,
    load_methods,
    number_cases,
)
from medsr.evaluation.options import CHECKS, DEFAULT_CHECKS, DEFAULT_LESIONS, FEWEST_LESIONS
from medsr.evaluation.paper_tables import latex_tables, markdown_tables
from medsr.evaluation.perceptual.scores import PerceptualScorer
from medsr.evaluation.results import Evaluation, check_folder, describe, write_results
from medsr.evaluation.scoring import per_file, score_files, summarise
from medsr.regions import load_windows
from medsr.scans.manifest import read_manifest, rows_in_split
from medsr.upscaling.models import ModelChoice, load_model

logger = logging.getLogger(__name__)


def evaluate(
    manifest: str | Path,
    output: str | Path,
    *,
    split: str = "test",
    scale: int = 4,
    models: ModelChoice | str | Path = ("bicubic", "fast"),
    degradations: Sequence[str] | str = ("bicubic",),
    predictions: Mapping[str, str | Path] | None = None,
    baseline: str = YARDSTICK,
    windows: str | Path | None = None,
    checks: Sequence[str] | str = DEFAULT_CHECKS,
    lesion_sites: int = DEFAULT_LESIONS,
    perceptual: bool = False,
    page: bool = True,
) -> Evaluation:
    """Degrade the scans of one split, upscale them by each method, and report in `output`.

    `models` lists names, folders or `Model`s, or maps names of your own to them. `predictions`
    maps names to folders of another tool's outputs. `perceptual` downloads two networks on first
    use. A file that cannot be scored is left out for every method and listed in `failures`.

    >>> evaluate("manifest.csv", "report", models=["bicubic", "best"]).summary  # doctest: +SKIP
    """
    manifest, output, predictions = Path(manifest), Path(output), predictions or {}
    degradations = _choose("degradation", degradations, DEGRADATIONS)
    checks = _choose("check", checks, CHECKS)
    if not degradations:
        raise UsageError("name at least one degradation")
    if predictions and len(degradations) > 1:
        raise UsageError("predictions come from one degradation; name only that one")
    if lesion_sites < FEWEST_LESIONS:
        raise UsageError(f"the model observer needs at least {FEWEST_LESIONS} lesions")
    check_folder(output)

    rows = read_manifest(manifest)
    cases = number_cases(rows, rows_in_split(rows, split))
    models = [models] if isinstance(models, str | Path) else models
    named = load_methods(models, predictions, scale, manifest.absolute().parent, cases)
    methods = {YARDSTICK: load_model(YARDSTICK, scale)} | named
    if baseline not in methods:
        raise UsageError(f"the baseline {baseline!r} is none of {', '.join(methods)}")
    experiment = Experiment(
        cases, methods, list(named), baseline, scale, degradations, load_windows(windows)
    )
    perceptual_scorer = PerceptualScorer() if perceptual else None  # fails before the slow work

    slices, failures = score_files(experiment, checks)
    experiment = replace(experiment, cases=[case for case in cases if case.file not in failures])
    record = describe(experiment, manifest, split, checks, list(failures))
    files = per_file(slices)
    tables = {"summary": summarise(files, baseline), "slices": slices}
    if perceptual_scorer:
        tables["perceptual"] = perceptual_scorer(experiment)
    tables = {name: table[table["method"].isin(named)] for name, table in tables.items()}
    if record["data"]["phantoms"]:
        logger.info("These scores are on generated phantoms, not on real scans.")
    tables |= _run_checks(experiment, files, checks, lesion_sites)

    evaluation = Evaluation(output, tables, record, failures)
    documents = {"tables.md": markdown_tables(evaluation), "tables.tex": latex_tables(evaluation)}
    if page:
        from medsr.evaluation.page.report import report_page  # matplotlib is slow to import

        documents["report.html"] = report_page(evaluation, experiment)
    write_results(evaluation, documents)
    return evaluation


def _run_checks(
    experiment: Experiment, files: pd.DataFrame, checks: Sequence[str], lesion_sites: int
) -> dict[str, pd.DataFrame]:
    """Each check's tables, in which bicubic stays as the yardstick, and all their flags."""
    runners: dict[str, Callable[[], Outcome]] = {
        "tissue": lambda: tissue.check(files),
        "alignment": lambda: alignment.check(files),
        "structure": lambda: structure.check(files),
        "lesions": lambda: lesions.check(experiment, lesion_sites),
        "resolution": lambda: resolution.check(experiment),
        "noise-power": lambda: noise_power.check(experiment),
        "robustness": lambda: robustness.check(experiment),
        "native-noise": lambda: native_noise.check(experiment),
    }
    tables: dict[str, pd.DataFrame] = {}
    flags = []
    for name in (name for name in runners if name in checks):
        outcome = runners[name]()
        if outcome.table.empty:
            logger.info("The %s check was left out: these scans hold too little for it.", name)
            continue
        tables |= {name: outcome.table, **outcome.curves}
        raised = outcome.table[outcome.table["flag"] != ""]
        flags += [(row.method, name, row.flag) for row in raised.itertuples()]
    return tables | {"flags": pd.DataFrame(flags, columns=["method", "check", "flag"])}


def _choose(kind: str, names: Sequence[str] | str, known: Sequence[str]) -> list[str]:
    chosen = list(dict.fromkeys([names] if isinstance(names, str) else names))
    for name in chosen:
        check_choice(kind, name, known)
    return chosen
