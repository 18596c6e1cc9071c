"""Train a baseline and its variants at one budget, as an ablation file lists them."""

import hashlib
import json
import logging
import math
import time
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import torch
import yaml
from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError
from torch.utils.flop_counter import FlopCounterMode

from medsr.errors import InputError, UsageError
from medsr.evaluation.run import evaluate
from medsr.phantoms import write_phantoms
from medsr.training.ablation_report import BASELINE, write_ablation_report
from medsr.training.config import load_training_settings, problems_in
from medsr.training.run import run_identity, run_training
from medsr.training.run_folder import RunFolder
from medsr.training.settings import TrainingSettings
from medsr.training.starting_point import starting_point
from medsr.upscaling.models import load_model

logger = logging.getLogger(__name__)

BASELINE_SEEDS = 3
# A new setting goes here, so that the runs which users have stored keep their folders.
_NAMED_ONLY_IF_ON = {
    "add_context_after",
    "context_rate",
    "edge_model",
    "edge_threshold",
    "edge_weight",
    "native_coarsening",
    "protocol_share",
    "psnr_weight",
    "reuse_batches",
    "self_ensemble",
    "subpixel_weight",
    "teacher_model",
    "warp_share",
}
STEPS_PER_EPOCH = 500
TIMED_SIDE = 128


class Ablation(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    version: Literal[1]
    title: str
    config: str | list[str]  # relative to the file
    steps: PositiveInt
    baseline: str  # what the config has, in the variants' terms
    settings: dict[str, Any] = {}  # overrides for every run
    variants: dict[str, dict[str, Any]] = Field(min_length=1)


def ablate(
    file: str | Path,
    output: str | Path = "runs/ablations",
    *,
    manifest: str | Path | None = None,
    split: str = "val",
    seeds: int = 1,
    steps: int | None = None,
) -> Path:
    """Run an ablation file, and return the folder of its table and plot.

    The baseline gets at least three seeds, whose spread shows how much a difference means. Runs
    are named after their settings and data, so a finished one is never trained again.
    """
    file, output = Path(file), Path(output)
    ablation = _read(file)
    if seeds < 1 or (steps is not None and steps < 1):
        raise UsageError("seeds and steps must be at least 1")
    epochs = math.ceil((steps or ablation.steps) / STEPS_PER_EPOCH)
    common = ablation.settings | {
        "manifest": manifest or write_phantoms(output / "phantoms"),
        "max_epochs": epochs,
        "epoch_length": (steps or ablation.steps) // epochs,
        "keep": "last",
        "report_split": None,
    }
    configs = [file.parent / name for name in np.atleast_1d(ablation.config)]
    variants = {f"{ablation.baseline} {BASELINE}": {}, **ablation.variants}
    # Every variant is checked before the first is trained.
    runs = [
        (name, _placed(load_training_settings(configs, common | change | {"seed": seed}), output))
        for name, change in variants.items()
        for seed in range(seeds if change else max(seeds, BASELINE_SEEDS))
    ]
    rows = []
    for number, (name, settings) in enumerate(runs, start=1):
        logger.info("Run %d of %d: %s, seed %d", number, len(runs), name, settings.seed)
        run_training(settings)
        rows.append({"variant": name, "seed": settings.seed} | _measure(settings, split))
    settings = runs[0][1]
    caption = (
        f"x{settings.scale}, {settings.steps} steps of {settings.batch_size} patches, "
        f"scored on the {split} split" + ("" if manifest else " of generated phantoms")
    )
    write_ablation_report(pd.DataFrame(rows), ablation.title, caption, output / file.stem)
    return output / file.stem


def _read(file: Path) -> Ablation:
    try:
        return Ablation.model_validate(yaml.safe_load(file.read_bytes()))
    except yaml.YAMLError as error:
        raise InputError(f"{file}: not valid YAML: {error}") from None
    except ValidationError as error:
        raise InputError(f"{file}: {problems_in(error)}") from None


def _placed(settings: TrainingSettings, output: Path) -> TrainingSettings:
    identity = run_identity(settings, starting_point(settings))
    named = {key: value for key, value in identity.items() if value or key not in _NAMED_ONLY_IF_ON}
    digest = hashlib.sha256(json.dumps(named, sort_keys=True).encode()).hexdigest()
    folder = output / "runs" / digest[:12]
    return settings.model_copy(update={"output_dir": folder})


def _measure(settings: TrainingSettings, split: str) -> dict[str, Any]:
    assert settings.manifest is not None
    folder = RunFolder(settings.output_dir)
    model = load_model(folder.model, settings.scale)
    summary = evaluate(
        settings.manifest,
        folder.report,
        split=split,
        scale=settings.scale,
        models={"bicubic": "bicubic", "trained": model},
        degradations=settings.scored_on,
        checks=[],
        page=False,
    ).summary
    means = summary.groupby("method")[["psnr", "ssim"]].mean()
    image = torch.rand(TIMED_SIDE, TIMED_SIDE)
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        starting_point(settings).upscaler.eval()(image[None, None])
    clock = []
    for _ in range(6):
        # The graph runs on this thread, whose own clock is blind to other work on the machine.
        clock.append(time.thread_time())
        model.enlarge(image.numpy())
    return {
        "gain_db": means.psnr["trained"] - means.psnr["bicubic"],
        **means.loc["trained"],
        "parameters": model.card["parameters"],
        "gflops": counter.get_total_flops() / 1e9,
        "ms": np.diff(clock).min() * 1e3,
        "run": folder.path.name,
    }
