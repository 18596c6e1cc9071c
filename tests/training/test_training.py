import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file

import medsr
from medsr.errors import InputError, UsageError
from medsr.training.config import load_training_settings
from medsr.training.history import History
from medsr.training.optimisers import orthogonalised, rate_factor


@pytest.fixture(scope="module")
def default_run(train):
    return train(keep="last")


def test_the_same_settings_give_the_same_weights(train, default_run, same_weights):
    assert same_weights(default_run, train(keep="last"))


@pytest.mark.parametrize(
    "change",
    [
        {"domain": "spatial"},
        {"window_weight": 0},
        {"adversarial_weight": 0},
        {"discriminator_rate": 0.01},  # so the discriminator's updates reach the generator
        {"band_weight": 0},
        {"tv_weight": 0},
        {"degradation": "mixed"},
        {"subpixel_weight": 0.4},
        {"edge_weight": 0.5},
        {"psnr_weight": 0.05},
        {"teacher_model": "fast"},
        {"self_ensemble": True},
    ],
    ids=str,
)
def test_each_part_of_the_default_recipe_changes_the_model(train, default_run, change):
    image = np.random.default_rng(0).normal(0, 200, (24, 24))
    outputs = [
        medsr.upscale_array(image, model=run) for run in (default_run, train(keep="last", **change))
    ]
    assert not np.array_equal(*outputs)


def test_the_users_windows_change_the_model(train, default_run, same_weights, tmp_path):
    (tmp_path / "windows.csv").write_text("region,centre,width\nlung,0,400\n")
    assert not same_weights(default_run, train(keep="last", windows=tmp_path / "windows.csv"))


def test_a_run_leaves_checkpoints_curves_and_no_paths(default_run, phantom_manifest):
    names = {path.relative_to(default_run).as_posix() for path in default_run.rglob("*")}
    assert {"checkpoints/best.pt", "checkpoints/last.pt", "curves.png"} <= names
    history = pd.read_csv(default_run / "history.csv")
    assert {"psnr_lung_CT", "psnr_brain_MR", "loss_discriminator"} <= set(history)
    for record in "run.json", "model/card.json":
        assert phantom_manifest.parent.name + "/" not in (default_run / record).read_text()


@pytest.mark.parametrize("scale", [2, 8])
def test_other_scales_train(train, scale):
    assert (
        medsr.upscale_array(np.zeros((5, 6)), scale, model=train(scale=scale)).shape[0] == 5 * scale
    )


@pytest.mark.parametrize(
    ("configs", "overrides"),
    [
        (["msffgan/paper.json"], {}),
        (["msffgan/paper.json"], {"network_def#block": "msid", "network_def#blocks": 2}),
        (["msffgan/multi_gpu.json"], {}),
        (["msffgan/baselines/span.json"], {}),
        (
            ["msffgan/baselines/rcan.json"],
            {"network_def#n_resgroups": 1, "network_def#n_resblocks": 2},
        ),
        (["msraffb/paper.json"], {"network_def#blocks": 1}),
    ],
    ids=str,
)
def test_overlays_train_a_model_that_loads(train, configs, overrides):
    if "baselines" in configs[0]:
        pytest.importorskip("einops")
    bundle = configs[0].split("/")[0]
    run = train(f"{bundle}/train.json", *configs, max_epochs=1, epoch_length=2, **overrides)
    image = np.random.default_rng(0).normal(0, 200, (21, 30))
    output = medsr.upscale_array(image, model=run)
    assert output.shape == (84, 120)
    assert output.mean() == pytest.approx(image.mean(), abs=3)


def test_fine_tuning_starts_from_a_shipped_model(train):
    run = train(init_model="fast")
    assert pd.read_csv(run / "history.csv").gain_db[0] > 2
    assert json.loads((run / "model" / "card.json").read_text())["training"]["started_from"]


def test_a_context_is_added_once_and_learns_at_its_own_rate(train, default_run):
    def shift_size(run):
        return load_file(run / "model/model.safetensors")["context.shift.2.weight"].abs().max()

    added = {"init_model": str(default_run), "add_context_after": 2}
    slow, quick = train(**added), train(**added, context_rate=0.01)
    assert 0 < 5 * shift_size(slow) < shift_size(quick)
    with pytest.raises(UsageError, match="has a context already"):
        train(init_model=str(slow), add_context_after=1)


def test_a_context_to_add_needs_a_model_to_add_it_to(train):
    with pytest.raises(UsageError, match="network_def#context_after"):
        train(add_context_after=2)


def test_a_teacher_of_another_scale_is_refused(train, default_run):
    with pytest.raises(UsageError, match="trained for x4, not x2"):
        train(scale=2, teacher_model=str(default_run))


def test_the_edge_model_and_its_threshold_change_what_is_learned(train, same_weights):
    changes = {}, {"edge_model": "fast"}, {"edge_model": "fast", "edge_threshold": 0.02}
    runs = [train(keep="last", edge_weight=0.5, **change) for change in changes]
    assert not same_weights(*runs[:2]) and not same_weights(*runs[1:])


def test_a_run_from_before_a_setting_existed_goes_on_only_with_it_off(train, default_run, tmp_path):
    run = shutil.copytree(default_run, tmp_path / "run")
    record = json.loads((run / "run.json").read_text())
    del record["psnr_weight"], record["teacher_model"]
    (run / "run.json").write_text(json.dumps(record))
    assert train(output_dir=run, keep="last") == run
    with pytest.raises(InputError, match=r"other settings \(psnr_weight, teacher_model;"):
        train(output_dir=run, keep="last", psnr_weight=0.05, teacher_model="fast")


def test_a_folder_with_other_settings_or_files_is_left_alone(train, default_run, tmp_path):
    run = shutil.copytree(default_run, tmp_path / "run")
    before = {path: path.read_bytes() for path in run.rglob("*.*")}
    with pytest.raises(InputError, match=r"other settings \(seed"):
        train(output_dir=run, keep="last", seed=1)
    assert before == {path: path.read_bytes() for path in run.rglob("*.*")}
    with pytest.raises(InputError, match="holds other files"):
        train(output_dir=tmp_path)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ({"max_epoch": 3}, "no setting is named max_epoch; did you mean max_epochs"),
        ({"network_def#blokcs": 3}, "blokcs"),
        ({"netwrok_def#blocks": 3}, "netwrok_def"),
        ({"scale": 3}, "scale"),
        ({"batch_size": 0}, "batch_size"),
        ({"domain": "fourier"}, "fourier"),
        ({"network_def#scale": 2}, "must enlarge one channel 4 times"),
    ],
    ids=str,
)
def test_a_wrong_override_is_an_error(train, override, message):
    with pytest.raises(UsageError, match=message):
        train(**override)


def test_false_typed_in_lower_case_is_false(bundles):
    settings = load_training_settings(
        [bundles / "msffgan/train.json"], {"mixed_precision": "false"}
    )
    assert settings.mixed_precision is False


def test_the_papers_schedule_and_stopping_rule(bundles, train):
    paper = load_training_settings([bundles / f"msffgan/{n}.json" for n in ("train", "paper")], {})
    rates = [
        paper.adam_rate * rate_factor(epoch * paper.epoch_length, paper)
        for epoch in (0, 49, 50, 199)
    ]
    assert rates == [1e-4, 1e-4, 5e-5, 1.25e-5]
    history = History()
    for slope, stalled in (0.004, True), (0.006, False):
        history.epochs = [{"gain_db": slope * epoch} for epoch in range(21)]
        assert history.has_stalled(paper.patience_epochs, paper.min_gain_db) is stalled
    run = train(max_epochs=9, patience_epochs=1, min_gain_db=50)
    assert len(pd.read_csv(run / "history.csv")) == 2


def test_muon_evens_out_the_singular_values():
    torch.manual_seed(0)
    for shape in (3, 16, 144), (2, 64, 32):
        values = torch.linalg.svdvals(orthogonalised(torch.randn(shape) * 1e-4))
        assert values.min() > 0.6 and values.max() < 1.25
