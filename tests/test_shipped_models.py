"""What every shipped model promises, whatever its weights."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

import medsr
from medsr.choices import DEGRADATIONS
from medsr.errors import InputError
from medsr.evaluation.noise import noise_ratio
from medsr.evaluation.protocol import reference_slices
from medsr.networks.card import SHIPPED_FOLDER
from medsr.phantoms import phantom_slice
from medsr.scans.manifest import read_manifest, rows_in_split
from medsr.transforms.degrade import degrade
from medsr.upscaling.runtimes import torch_runtime


@pytest.fixture(params=[(n, s) for n in ("fast", "best") for s in (2, 4, 8)], ids=str)
def model(request):
    return medsr.load_model(*request.param)


@pytest.mark.parametrize(
    ("modality", "value"), [("CT", -1024), ("CT", 40), ("CT", 3000), ("MR", 700)]
)
def test_a_constant_stays_constant_to_its_border(model, modality, value):
    assert np.abs(model.upscale(np.full((19, 22), value), modality) - value).max() < 0.02


@pytest.mark.parametrize("metal_hu", [3071, 8000, 30000])
def test_metal_comes_through(model, metal_hu):
    image = np.full((48, 48), 40.0)
    image[16:32, 16:32] = metal_hu
    output, scale = model.upscale(image, "CT"), model.scale
    assert output[21 * scale : 27 * scale, 21 * scale : 27 * scale].mean() == pytest.approx(
        metal_hu, rel=0.01
    )
    assert output.mean() == pytest.approx(image.mean(), rel=0.005)
    assert output.max() < 1.5 * metal_hu


@pytest.mark.parametrize("degradation", DEGRADATIONS)
def test_it_beats_bicubic_on_a_phantom(model, degradation):
    fine = phantom_slice("abdomen", np.random.default_rng(5))
    coarse = degrade(fine, model.scale, degradation)
    ours, plain = (
        m.upscale(coarse, "CT") for m in (model, medsr.load_model("bicubic", model.scale))
    )
    assert np.abs(ours - fine).mean() < np.abs(plain - fine).mean()


def test_the_weights_are_those_of_the_graph(model):
    image = np.random.default_rng(0).random((24, 31), np.float32)
    module = torch_runtime(SHIPPED_FOLDER / f"{model.name}-x{model.scale}", "cpu")
    np.testing.assert_allclose(model.enlarge(image), module(image), atol=1e-4)


def test_real_noise_is_neither_sharpened_nor_wiped(model, shared_data):
    rows = rows_in_split(read_manifest(shared_data / "corpus/manifest.csv"), "val")
    slices = [reference_slices(row)[:1] for row in rows if row.region == "abdomen"][:3]
    ratios = [noise_ratio(each, model) for each in slices]
    assert 0.9 < np.median(ratios) < 1.1 and max(ratios) < 1.2


def test_the_card_names_configs_that_exist(model):
    configs = model.card["command"].split('"')[1].strip("[]").replace("'", "").split(",")
    assert all((Path(__file__).parents[1] / config).is_file() for config in configs)
    assert not model.card["training"]["data"]["phantoms"]


def test_all_models_fit_in_25_mb():
    assert sum(path.stat().st_size for path in SHIPPED_FOLDER.rglob("*.*")) < 25e6


def test_an_array_keeps_its_leading_axes_and_its_nans():
    values = ndimage.gaussian_filter(np.random.default_rng(0).normal(500, 300, (2, 3, 20, 24)), 1)
    values[1, 2, 5, 7] = np.nan
    before = values.copy()
    output = medsr.upscale_array(values, 2, "mr")
    assert output.shape == (2, 3, 40, 48) and output.dtype == np.float32
    assert np.array_equal(np.isnan(output), np.isnan(values).repeat(2, 2).repeat(2, 3))
    assert np.array_equal(values, before, equal_nan=True)
    np.testing.assert_allclose(medsr.upscale_array(values * 8, 2, "MR"), output * 8, rtol=1e-4)


@pytest.mark.parametrize("hole", [np.nan, np.inf])
def test_an_mr_array_of_mostly_holes_keeps_its_values(hole):
    values = np.full((2, 20, 24), hole)
    values[0] = np.random.default_rng(0).normal(500, 30, (20, 24))
    output = medsr.upscale_array(values, 2, "MR")
    np.testing.assert_allclose(output[0], medsr.upscale_array(values[0], 2, "MR"), atol=0.01)
    np.testing.assert_array_equal(output[1], hole)


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (np.zeros(9), {}),
        (np.zeros((0, 9)), {}),
        (np.zeros((9, 9), complex), {}),
        (np.zeros((9, 9)), {"scale": 3}),
        (np.zeros((9, 9)), {"modality": "PET"}),
        (np.zeros((9, 9)), {"model": "fastest"}),
    ],
)
def test_a_bad_call_is_refused(values, options):
    with pytest.raises(InputError):
        medsr.upscale_array(values, **options)


def test_upscaling_on_a_cpu_imports_no_training_library():
    code = (
        "import os, sys, medsr; os.environ['CUDA_VISIBLE_DEVICES'] = ''; "
        "medsr.upscale_array([[1, 2], [3, 4]]); print({'torch', 'monai'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
