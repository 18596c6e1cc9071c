"""Training steps as the bundle takes them, beside the same update on a batch held in memory."""

import tempfile
from contextlib import closing
from pathlib import Path

import torch

from benchmarks.timing import Ratio, race
from medsr.phantoms import write_phantoms
from medsr.regions import load_windows
from medsr.scans.manifest import read_manifest
from medsr.training.config import load_training_settings
from medsr.training.patches import PatchSource
from medsr.training.slices import SliceStore
from medsr.training.starting_point import starting_point
from medsr.training.trainer import SupervisedGanTrainer

CONFIG = Path(__file__).parents[1] / "bundles" / "msffgan" / "train.json"
STEPS = 25


def measure() -> list[Ratio]:
    with tempfile.TemporaryDirectory() as folder:
        rows = read_manifest(write_phantoms(Path(folder, "phantoms")))
        with closing(SliceStore(rows, load_windows(), Path(folder))) as store:
            return [_race(store, degradation) for degradation in ("bicubic", "mixed")]


def _race(store: SliceStore, degradation: str) -> Ratio:
    overrides = {"degradation": degradation, "max_epochs": 1, "epoch_length": STEPS}
    settings = load_training_settings([CONFIG], overrides)
    upscaler = starting_point(settings).upscaler.to(memory_format=torch.channels_last)
    patches = PatchSource(store, settings)
    trainer = SupervisedGanTrainer(upscaler, None, patches.batch, settings, torch.device("cpu"))
    batch = patches.batch(0)

    def in_memory() -> None:
        for _ in range(STEPS):
            trainer.learn(batch, adversarial=False)

    job = f"{STEPS} training steps, {degradation} degradation"
    return race(job, "one batch in memory", trainer.run, in_memory)
