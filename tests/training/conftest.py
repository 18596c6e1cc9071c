from pathlib import Path
from unittest import mock

import pytest
from safetensors.torch import load_file

import medsr

BUNDLES = Path(__file__).parents[2] / "bundles"


@pytest.fixture(scope="session")
def bundles():
    return BUNDLES


@pytest.fixture(scope="session")
def quick(phantom_manifest):
    """Overrides that make a run last about a second."""
    return {
        "manifest": phantom_manifest,
        "max_epochs": 2,
        "epoch_length": 5,
        "batch_size": 2,
        "patch_side": 16,
        "report_split": None,
        "progress": False,
    }


@pytest.fixture(scope="session")
def train(quick, tmp_path_factory):
    def train(*configs, gpu=False, **overrides):
        """On the CPU unless asked: only there do the same settings give the same weights."""
        files = [BUNDLES / name for name in configs or ["msffgan/train.json"]]
        folder = {"output_dir": tmp_path_factory.mktemp("run")}
        with mock.patch("torch.cuda.is_available", return_value=gpu):
            return medsr.train(files, **quick | folder | overrides)

    return train


@pytest.fixture(scope="session")
def same_weights():
    def same_weights(*runs):
        first, second = (load_file(run / "model" / "model.safetensors") for run in runs)
        return all(key in second and first[key].equal(second[key]) for key in first)

    return same_weights
