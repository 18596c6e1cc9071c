import json

import nibabel
import numpy as np
import pandas as pd
import pytest

from medsr.cli import main
from medsr.errors import InputError
from medsr.evaluation.protocol import read_reference
from medsr.evaluation.run import evaluate
from medsr.scans.manifest import read_manifest
from medsr.scans.volume import read_scan
from medsr.transforms.degrade import degrade
from medsr.upscaling.models import Model, load_model

QUICK = {"checks": [], "page": False}


def command(manifest, output, *options):
    quick = ["--check", "none", "--no-page"]
    return main(["evaluate", "--manifest", str(manifest), "-o", str(output), *quick, *options])


def test_summary_has_one_row_per_named_method_and_group(manifest, tmp_path):
    options = "--model nearest --model lanczos --degradation box --degradation kspace --scale 2"
    assert command(manifest, tmp_path, *options.split(), "--baseline", "nearest") == 0
    summary, slices = (pd.read_csv(tmp_path / f"{name}.csv") for name in ("summary", "slices"))
    keys = ["method", "scale", "degradation", "region", "modality"]
    assert list(summary)[:8] == [*keys, "patients", "psnr", "ssim"]
    assert len(summary) == len(summary.drop_duplicates(keys)) == 2 * 2 * 3
    assert len(slices) == 2 * 2 * 16
    by_method = summary.set_index(keys).sort_index()
    gain = by_method.loc["lanczos", "psnr"] - by_method.loc["nearest", "psnr"]
    assert by_method.loc["lanczos", "psnr_diff"].to_numpy() == pytest.approx(gain, abs=1e-5)
    few = summary["patients"] < 5
    assert summary["psnr_low"].isna().equals(few)
    assert summary["note"].str.contains("too few patients", na=False).equals(few)


def test_files_weigh_alike_and_blank_slices_not_at_all(own_manifest, tmp_path, save_nifti):
    path = read_manifest(own_manifest)[0].path
    values = read_scan(path).values
    save_nifti(path, np.concatenate([values, values + 90, np.full_like(values, -1000)]))
    evaluation = evaluate(own_manifest, tmp_path / "out", models="bicubic", **QUICK)
    slices = evaluation.tables["slices"].query("region == 'abdomen'")
    assert slices.query("file == 1")["slice"].tolist() == [1, 2, 3, 4]
    expected = slices.groupby("file")["psnr"].mean().mean()
    assert evaluation.summary["psnr"].iloc[0] == pytest.approx(expected)


def test_spare_cores_change_no_score(manifest, tmp_path, monkeypatch):
    def slices(cores):
        monkeypatch.setattr("medsr.upscaling.threads.usable_cores", lambda: cores)
        return evaluate(manifest, tmp_path / str(cores), models="fast", **QUICK).tables["slices"]

    pd.testing.assert_frame_equal(slices(1), slices(64))


def test_body_scores_ignore_what_lies_outside(manifest, tmp_path):
    bicubic = load_model("bicubic", 4).enlarge

    def spoil_corner(image):
        output = bicubic(image).copy()
        output[:12, :12] = 200
        return output

    models = [Model("spoilt", 4, spoil_corner)]
    row = evaluate(manifest, tmp_path, models=models, checks="body", page=False).summary.iloc[0]
    assert row["psnr_diff"] < -1
    assert row["psnr_body_diff"] == row["ssim_body_diff"] == row["mae_body_diff"] == 0


def test_a_bad_file_is_named_and_the_rest_scored(own_manifest, tmp_path, save_nifti, caplog):
    rows = read_manifest(own_manifest)
    rows[0].path.write_bytes(rows[0].path.read_bytes()[:5000])
    save_nifti(rows[1].path, np.zeros((1, 20, 64)))
    save_nifti(rows[2].path, np.full((1, 64, 64), np.nan))
    save_nifti(rows[3].path, np.full((1, 64, 64), -1000))
    assert command(own_manifest, tmp_path / "out", "--model", "bicubic") == 1
    assert all(row.path.name in caplog.text for row in rows[:4])
    assert all(cause in caplog.text for cause in ("too small", "NaN", "blank"))
    record = json.loads((tmp_path / "out/evaluation.json").read_text())
    assert record["data"]["files_left_out"] == [1, 2, 3, 4]
    assert pd.read_csv(tmp_path / "out/summary.csv")["patients"].tolist() == [2, 1, 1]


def test_a_model_that_gives_nan_is_not_scored(manifest, tmp_path):
    broken = Model("broken", 4, lambda image: np.full(np.multiply(image.shape, 4), np.nan))
    with pytest.raises(InputError, match="broken gave NaN"):
        evaluate(manifest, tmp_path / "out", models=[broken], **QUICK)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "options",
    [
        "--degradation jpeg",
        "--baseline other",
        "--lesions 3",
        "--predictions folder",
        "--predictions bicubic=folder",
        "--predictions a=folder --degradation box kspace",
    ],
)
def test_wrong_usage(manifest, tmp_path, options):
    assert command(manifest, tmp_path, "--model", "nearest", *options.split()) == 2


def test_only_an_earlier_evaluation_is_replaced(manifest, tmp_path):
    (tmp_path / "summary.csv").write_text("mine")
    with pytest.raises(InputError, match="not written by an evaluation"):
        evaluate(manifest, tmp_path, models="bicubic", **QUICK)
    (tmp_path / "summary.csv").rename(tmp_path / "mos_sheet.csv")
    evaluate(manifest, tmp_path, models="bicubic", checks="alignment", page=False)
    (tmp_path / "lesions.csv").write_text("mine too")
    evaluate(manifest, tmp_path, models="bicubic", **QUICK)
    assert not (tmp_path / "alignment.csv").exists()
    assert (tmp_path / "mos_sheet.csv").read_text() == "mine"
    assert (tmp_path / "lesions.csv").read_text() == "mine too"


def test_paper_tables_mark_the_best_and_keep_names_as_text(manifest, tmp_path):
    models = {"bicubic": "bicubic", "run_1|50%": "lanczos", "nearest": "nearest"}
    summary = evaluate(manifest, tmp_path, models=models, **QUICK).summary
    best, second, worst = (f"{psnr:.3f}" for psnr in summary["psnr"][:3])
    markdown, latex = ((tmp_path / f"tables.{kind}").read_text() for kind in ("md", "tex"))
    assert r"| Region | Scale | bicubic | run\_1\|50% | nearest |" in markdown
    assert f"| Abdomen CT | 4 | **{best}** | <u>{second}</u> | {worst} |" in markdown
    assert r"run\_1\textbar{}50\%" in latex
    assert rf"Abdomen CT & 4 & \textbf{{{best}}} & \underline{{{second}}} & {worst} \\" in latex


def test_phantoms_are_labelled(phantom_manifest, tmp_path):
    evaluate(phantom_manifest, tmp_path, models=["bicubic", "lanczos"], checks="alignment")
    for path in tmp_path.iterdir():
        assert "phantom" in path.read_text(encoding="utf-8") or path.name == "flags.csv"


@pytest.fixture
def predictions(manifest, tmp_path, save_nifti):
    """Lanczos, as another tool would deliver it."""
    for row in read_manifest(manifest):
        low = degrade(read_reference(row).slices, 4)
        output = load_model("lanczos", 4).upscale(low, row.modality)
        save_nifti(tmp_path / "theirs" / row.region / row.path.name, output)
    return tmp_path / "theirs"


def test_predictions_score_as_the_same_model_does(manifest, predictions, tmp_path):
    turned = predictions / "lung/Doe6.nii"
    image = nibabel.load(turned, mmap=False)
    nibabel.save(image.as_reoriented([[1, -1], [0, 1], [2, -1]]), turned)
    evaluation = evaluate(
        manifest, tmp_path / "out", models="lanczos", predictions={"theirs": predictions}, **QUICK
    )
    psnr = evaluation.summary.set_index(["method", "region"])["psnr"]
    assert psnr["theirs"].to_numpy() == pytest.approx(psnr["lanczos"].to_numpy())


def test_predictions_off_the_grid_are_refused(manifest, predictions, tmp_path, save_nifti):
    paths = sorted(predictions.glob("abdomen/*"))
    scan = read_scan(paths[0])
    half_a_pixel = scan.affine + np.outer([0.4, 0, 0, 0], [0, 0, 0, 1])
    save_nifti(paths[0], scan.values, half_a_pixel)
    save_nifti(paths[1], scan.values, scan.affine @ np.diag([4, 4, 1, 1]))
    save_nifti(paths[2], scan.values[:, ::4, ::4])
    save_nifti(paths[3], scan.values[:1])
    failures = evaluate(
        manifest, tmp_path / "out", models=[], predictions={"theirs": predictions}, **QUICK
    ).failures
    assert list(failures) == [1, 2, 3, 4]
    assert "0.50 pixels from the reference" in failures[1]
    assert "(2, 40, 40)" in failures[3]


def test_missing_and_ambiguous_predictions_are_refused(manifest, predictions, tmp_path):
    def run():
        evaluate(manifest, tmp_path / "out", predictions={"a": predictions}, models=[], **QUICK)

    (predictions / "lung/Doe0.nii.gz").touch()  # a namesake in another folder does no harm
    run()
    (predictions / "abdomen/Doe0.nii.gz").touch()
    with pytest.raises(InputError, match="cannot tell which Doe0"):
        run()
    for path in predictions.rglob("Doe0*"):
        path.unlink()
    with pytest.raises(InputError, match="no prediction named Doe0"):
        run()


def test_predictions_may_keep_the_names_that_degrade_gives(manifest, tmp_path):
    low, high = str(tmp_path / "low"), str(tmp_path / "high")
    scans = [str(row.path) for row in read_manifest(manifest)]
    assert main(["degrade", *scans, "-o", low, "--scale", "4"]) == 0
    assert main(["upscale", low, "-o", high, "--scale", "4", "--model", "bicubic"]) == 0
    evaluation = evaluate(manifest, tmp_path / "out", models=[], predictions={"a": high}, **QUICK)
    assert not evaluation.failures
    assert evaluation.summary["psnr_diff"].to_numpy() == pytest.approx(0, abs=0.05)
