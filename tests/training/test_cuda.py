"""What only a GPU runs."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch

from medsr.networks.card import SHIPPED_FOLDER
from medsr.phantoms import phantom_slice
from medsr.upscaling.runtimes import onnx_runtime, torch_runtime

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def test_shipped_models_on_many_threads_give_the_cpus_values():
    image = (phantom_slice("bone", np.random.default_rng(0))[::2, ::2] / 1000).astype("f")
    folders = [card.parent for card in SHIPPED_FOLDER.glob("*/card.json")]
    expected = [onnx_runtime(folder, 1)(image) for folder in folders]
    modules = [torch_runtime(folder, "cuda") for folder in folders]
    with ThreadPoolExecutor(6) as pool:
        outputs = pool.map(lambda enlarge: enlarge(image), modules * 5)
    for output, on_cpu in zip(outputs, expected * 5, strict=True):
        assert np.abs(output - on_cpu).max() * 1000 < 0.05  # HU


@pytest.mark.parametrize(
    ("config", "overrides"),
    [
        ("msffgan/train.json", {}),
        ("msffgan/train.json", {"init_model": "best", "teacher_model": "fast"}),
        ("msffgan/train.json", {"compile": True, "adversarial_weight": 0}),
        ("msraffb/train.json", {}),
    ],
    ids=str,
)
def test_replayed_steps_learn_what_the_cpu_learns(train, config, overrides):
    options = {"mixed_precision": False, "epoch_length": 10} | overrides
    on_gpu, on_cpu = (
        pd.read_csv(train(config, gpu=gpu, **options) / "history.csv") for gpu in (True, False)
    )
    assert list(on_gpu) == list(on_cpu)
    losses = [table.filter(like="loss_") for table in (on_gpu, on_cpu)]
    # The edge loss starts at 0, where rounding decides the sign of its gradient.
    np.testing.assert_allclose(*losses, rtol=0.02, atol=1e-4)
    np.testing.assert_allclose(on_gpu.gain_db, on_cpu.gain_db, atol=0.1)


@pytest.mark.parametrize("has_bfloat16", [True, False])
def test_mixed_precision_learns(train, monkeypatch, has_bfloat16):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda *_, **__: has_bfloat16)
    run = train(gpu=True, epoch_length=100, batch_size=8, patch_side=32)
    assert pd.read_csv(run / "history.csv").gain_db.max() > 3
