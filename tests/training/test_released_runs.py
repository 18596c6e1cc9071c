"""What medsr 0.1.0 (commit 8e441bd) stored, from train.json with released/small.json over it."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import medsr
from medsr.training.ablation import _placed
from medsr.training.config import load_training_settings
from medsr.upscaling.runtimes import torch_runtime

RELEASED = Path(__file__).with_name("released")


@pytest.fixture
def configs(bundles):
    return [bundles / "msffgan/train.json", RELEASED / "small.json"]


def test_its_weights_still_give_the_output_of_its_graph():
    image = np.random.default_rng(0).random((20, 27), np.float32)
    graph, module = medsr.load_model(RELEASED, 2), torch_runtime(RELEASED / "model", "cpu")
    np.testing.assert_allclose(module(image), graph.enlarge(image), atol=2e-6)


def test_its_killed_run_resumes(configs, phantom_manifest, tmp_path):
    run = shutil.copytree(RELEASED / "killed-run", tmp_path / "run")
    before = pd.read_csv(run / "history.csv")
    medsr.train(configs, manifest=phantom_manifest, output_dir=run)
    after = pd.read_csv(run / "history.csv")
    assert list(after.epoch) == [1, 2] and after[:1].equals(before)


def test_its_ablation_runs_are_found_again(configs, phantom_manifest):
    settings = load_training_settings(configs, {"manifest": phantom_manifest})
    assert _placed(settings, Path()).output_dir.name == "4e5ef7bc3627"
