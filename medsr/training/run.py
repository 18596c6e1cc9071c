"""A training run from start to finish: data, epochs, model, report."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from medsr.networks.export import save_model
from medsr.networks.upscaler import cuda_convolutions
from medsr.phantoms import write_phantoms
from medsr.regions import WindowTable, load_windows
from medsr.scans.manifest import ManifestRow, read_manifest, rows_in_split
from medsr.training.batches import batches
from medsr.training.config import load_training_settings
from medsr.training.epochs import run_epochs
from medsr.training.final_report import write_final_report
from medsr.training.history import History
from medsr.training.patches import PatchSource
from medsr.training.provenance import data_digest, training_record
from medsr.training.ranks import Ranks, joined_ranks
from medsr.training.run_folder import RunFolder, load_checkpoint
from medsr.training.settings import TrainingSettings
from medsr.training.slices import SliceStore
from medsr.training.starting_point import StartingPoint, starting_point
from medsr.training.trainer import SupervisedGanTrainer
from medsr.training.validation import RegionValidator

logger = logging.getLogger(__name__)


def train(config_file: str | Path | Sequence[str | Path], **overrides: Any) -> Path:
    """Run a training bundle from Python, and return the run's folder.

    >>> train("bundles/msffgan/train.json", manifest="manifest.csv", scale=2)  # doctest: +SKIP
    """
    files = [config_file] if isinstance(config_file, str | Path) else config_file
    return run_training(load_training_settings(files, overrides))


def run_training(settings: TrainingSettings) -> Path:
    """Train, or go on with the run in `settings.output_dir`, and return that folder."""
    folder = RunFolder(settings.output_dir)
    windows = load_windows(settings.windows)
    start = starting_point(settings)
    with ExitStack() as claim:
        with joined_ranks() as ranks:
            manifest = settings.manifest or folder.phantoms / "manifest.csv"
            if ranks.leads:
                claim.enter_context(folder.claimed(run_identity(settings, start)))
                if settings.manifest is None:
                    logger.info("No --manifest: training on generated phantoms, not real scans.")
                    write_phantoms(folder.phantoms)
            trained = ranks.as_the_leader_has_it(folder.model.exists())
            rows = read_manifest(manifest)
            history = None if trained else _fit(start, rows, windows, settings, folder, ranks)
        if ranks.leads and history:
            _export(start, rows, history, settings, folder, ranks)
        if ranks.leads and settings.report_split:
            write_final_report(folder, manifest, rows, settings)
    return folder.path


def run_identity(settings: TrainingSettings, start: StartingPoint) -> dict[str, Any]:
    """Everything that shapes the weights; files count by what they hold, not by where they are."""
    weights = {role: model and model["weights_sha256"] for role, model in start.sources.items()}
    return settings.recipe() | {
        "manifest": data_digest(read_manifest(settings.manifest)) if settings.manifest else None,
        "windows": {region: list(w) for region, w in load_windows(settings.windows).items()},
        "init_model": weights["started_from"],
        "teacher_model": weights["taught_by"],
        "edge_model": weights["edges_from"],
    }


def _fit(
    start: StartingPoint,
    rows: Sequence[ManifestRow],
    windows: WindowTable,
    settings: TrainingSettings,
    folder: RunFolder,
    ranks: Ranks,
) -> History:
    training_rows, validation_rows = rows_in_split(rows, "train"), rows_in_split(rows, "val")
    networks = start.upscaler, start.discriminator, start.teacher, start.edge_example
    for module in filter(None, networks):
        module.to(ranks.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    validator = RegionValidator(
        start.upscaler, validation_rows, windows, settings.scored_on, ranks.device
    )
    share = training_rows[ranks.rank :: ranks.size] or training_rows
    quiet = not (settings.progress and ranks.leads)
    reading = tqdm(share, "Reading", unit="scan", leave=False, disable=quiet)
    with (
        closing(SliceStore(reading, windows, folder.path)) as store,
        batches(PatchSource(store, settings, ranks.rank), start.teacher, ranks.device) as batch_at,
        cuda_convolutions(same_shapes=True),
    ):
        trainer = SupervisedGanTrainer(
            start.upscaler,
            start.discriminator,
            batch_at,
            settings,
            ranks.device,
            start.edge_example,
        )
        return run_epochs(trainer, validator, folder, ranks, quiet)


def _export(
    start: StartingPoint,
    rows: Sequence[ManifestRow],
    history: History,
    settings: TrainingSettings,
    folder: RunFolder,
    ranks: Ranks,
) -> None:
    kept = history.epochs[-1]
    if settings.keep == "best":
        kept = history.best
        load_checkpoint(folder.best, {"upscaler": start.upscaler})
    record = training_record(settings, rows, kept, ranks.size, start.sources)
    save_model(start.upscaler, folder.model, start.network_config, training=record)
    logger.info("Model, from epoch %d: %s", kept["epoch"], folder.model)
