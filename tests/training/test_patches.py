import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
import torch

from medsr.networks.card import find_model_folder
from medsr.networks.export import load_upscaler
from medsr.regions import load_windows
from medsr.scans.manifest import read_manifest
from medsr.training.batches import ORIENTATIONS, SPACING, batches, cut_ahead, oriented
from medsr.training.config import load_training_settings
from medsr.training.losses import squared_window_error
from medsr.training.mixed_degradation import SAMPLINGS
from medsr.training.patches import MARGIN, PatchSource
from medsr.training.slices import SliceStore
from medsr.transforms.degrade import bicubic_down, degrade


@pytest.fixture
def store(phantom_manifest, tmp_path):
    rows = [row for row in read_manifest(phantom_manifest) if row.region == "lung"][:1]
    with closing(SliceStore(rows, load_windows(), tmp_path)) as store:
        yield store


def source(store, bundles, rank=0, **overrides):
    return PatchSource(
        store, load_training_settings([bundles / "msffgan/train.json"], overrides), rank
    )


@pytest.mark.parametrize("scale", [2, 4, 8])
def test_the_coarse_patch_is_the_fine_one_degraded(store, bundles, scale):
    batch = source(store, bundles, scale=scale, native_patches=0).batch(0)
    assert (bicubic_down(batch.high, scale) - batch.low)[..., 2:-2, 2:-2].abs().max() < 1e-5
    assert batch.window[0].flatten().tolist() == pytest.approx([-1.35, 0.15])


@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_the_protocols_share_of_patches_is_degraded_as_scored(store, bundles, share):
    options = {"degradation": "mixed", "native_patches": 0, "patch_side": 16}
    batch = source(store, bundles, batch_size=400, protocol_share=share, **options).batch(0)
    # In the random mix, 23% of patches get neither blur nor noise.
    for name, in_the_mix in ("bicubic", 0.11), ("box", 0.06):
        error = batch.low.numpy() - degrade(batch.high.numpy(), 4, name)
        exact = np.abs(error[..., 2:-2, 2:-2]).max(axis=(1, 2, 3)) < 1e-6
        assert exact.mean() == pytest.approx(share / 4 + (1 - share) * in_the_mix, abs=0.06)


def test_a_batch_depends_on_step_and_rank_alone(store, bundles):
    first, other = (source(store, bundles, rank, degradation="mixed") for rank in (0, 1))
    others = [first.batch(6), first.batch(5), other.batch(5)]
    assert [batch.low.equal(first.batch(5).low) for batch in others] == [False, True, False]


def test_batches_cut_ahead_are_the_same_and_are_cut_once(store, bundles):
    patches, asked = source(store, bundles, degradation="mixed", patch_side=16), []
    with ThreadPoolExecutor(4) as pool:
        batch_at = cut_ahead(lambda step: asked.append(step) or patches.batch(step), pool)
        for step in range(7, 57):
            assert batch_at(step).high.equal(patches.batch(step).high)
    assert sorted(asked) == list(range(7, 56 + SPACING))


@pytest.mark.parametrize("reuse", [False, True])
def test_a_batch_comes_back_turned_only_if_reused(store, bundles, reuse):
    patches = source(store, bundles, reuse_batches=reuse)
    with batches(patches, None, torch.device("cpu")) as batch_at:
        assert batch_at(SPACING + 1).high.equal(oriented(patches.batch(1).high, 1)) is reuse


def test_all_eight_orientations_occur(store, bundles, monkeypatch):
    monkeypatch.setattr(
        store, "cut", lambda _, side, __: np.arange(side**2, dtype="f").reshape(side, -1)
    )
    batch = source(store, bundles, batch_size=64, native_patches=0, patch_side=8).batch(0)
    assert len(batch.high.unique(dim=0)) == 8


@pytest.mark.parametrize("larger_by", [-20, -3, 0, 1, 40])
def test_a_slice_of_any_size_meets_the_coarse_grid_in_every_way(store, larger_by):
    random = np.random.default_rng(0)
    scan = store.pick(random)._replace(shape=(1, 32, 32))
    places = np.arange(32**2, dtype="f").reshape(32, 32)
    store._file.seek(scan.offset)
    store._file.write(places.data)
    side, mirrored, phases = 32 + larger_by, np.pad(places, 128, "symmetric"), set()
    for _ in range(800):
        patch = store.cut(scan, side, random)
        # The first pixel of the slice itself, as opposed to its mirror image.
        row, column = np.argmax(np.diff(patch[:, 0]) > 0), np.argmax(np.diff(patch[0]) > 0)
        top, left = np.subtract(divmod(int(patch[row, column]), 32), (row, column)) + 128
        assert np.array_equal(patch, mirrored[top : top + side, left : left + side])
        phases.add((top % 8, left % 8))
    assert len(phases) == 64


def test_warped_patches_take_any_angle_and_stay_inside_their_cut(store, bundles, monkeypatch):
    monkeypatch.setattr(store, "cut", lambda _, side, __: np.indices((side, side), "f")[0] + 100)
    options = {"batch_size": 200, "native_patches": 0, "patch_side": 8, "warp_share": 0.5}
    monkeypatch.setattr("medsr.training.patches._trim", lambda patch, _: patch)
    high = source(store, bundles, **options).batch(0).high[:, 0]
    assert high.min() >= 100
    down, across = high.diff(dim=1).mean(dim=(1, 2)), high.diff(dim=2).mean(dim=(1, 2))
    zooms, angles = down.hypot(across), down.atan2(across).rad2deg()
    assert (down * across == 0).float().mean() == pytest.approx(0.5, abs=0.1)
    assert [zooms.min(), zooms.max()] == pytest.approx([1 / 1.2, 1.2], abs=0.03)
    assert angles.histc(8, -180, 180).min() > 3


def test_native_patches_count_only_flat_tissue(store, bundles):
    batch = source(store, bundles, batch_size=1, native_patches=32).batch(0)
    steep = batch.high[1:].diff(dim=3).abs() > 0.05
    assert steep.any() and batch.weight[1:].any()
    assert batch.weight[1:, ..., 1:][steep].mean() < 0.1


@pytest.mark.parametrize("coarsening", [0, 0.5])
def test_native_pixels_grow_by_up_to_the_coarsening(store, bundles, monkeypatch, coarsening):
    monkeypatch.setattr(store, "cut", lambda _, side, __: np.indices((side, side), "f")[0])
    patches = source(store, bundles, batch_size=1, native_patches=40, native_coarsening=coarsening)
    inner = patches.batch(0).low[1:, 0, 4:-4, 4:-4]
    pixel_sizes = (inner[:, 0, 0] - inner[:, -1, -1]).abs() / (inner.shape[-1] - 1)
    assert pixel_sizes.min() == pytest.approx(1, abs=0.05)
    assert pixel_sizes.max() == pytest.approx(1 + coarsening, abs=0.05)


def test_a_teacher_gives_the_degraded_targets_and_each_batch_is_seen_eight_ways(store, bundles):
    patches = source(store, bundles, batch_size=2, patch_side=16, mixed_precision=False)
    teacher = load_upscaler(find_model_folder("fast", 4))
    plain = patches.batch(SPACING + 3)
    targets = torch.cat([teacher(plain.low[:2]), plain.high[2:]])
    errors = squared_window_error(targets, plain)
    assert errors[:2].all() and not errors[2:].any()
    seen = []
    for turn in reversed(range(ORIENTATIONS)):  # with a new source each time, as after a resume
        with batches(patches, teacher, torch.device("cpu")) as batch_at:
            batch = batch_at((ORIENTATIONS + turn) * SPACING + 3)
        assert batch.low.equal(oriented(plain.low, turn))
        assert batch.weight.equal(oriented(plain.weight, turn))
        assert torch.allclose(batch.high, oriented(targets, turn), atol=1e-5)
        assert torch.allclose(batch.floor, errors, rtol=1e-3)
        seen.append(batch.low)
    assert len(torch.stack(seen).unique(dim=0)) == 8


@pytest.mark.parametrize("scale", [2, 4, 8])
@pytest.mark.parametrize(
    "sampling", dict.fromkeys(SAMPLINGS), ids=lambda sampling: sampling.__name__
)
def test_a_patchs_cut_edges_leave_no_ringing_inside_it(scale, sampling):
    def slope(side):
        centres = (torch.arange(side) + 0.5) / side
        return (centres + 2 * centres[:, None])[None, None]

    error = sampling(slope(32 * scale), scale) - slope(32)
    assert error[..., MARGIN:-MARGIN, MARGIN:-MARGIN].abs().max() < 0.003  # unmirrored, 0.04


def test_the_store_holds_no_more_memory_for_ten_times_the_scans(phantom_manifest, tmp_path):
    rows, peaks = read_manifest(phantom_manifest)[:8], []
    for copies in 1, 10:
        tracemalloc.start()
        SliceStore(rows * copies, load_windows(), tmp_path).close()
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]
    assert not any(tmp_path.iterdir())
