"""Put a finished run's model into the package, with a card that holds its scores on `test`."""

import argparse
import json
import shutil
import tempfile
from typing import Any

import medsr
from medsr.choices import DEGRADATIONS
from medsr.files import whole_folder
from medsr.networks.card import GRAPH_FILE, SHIPPED_FOLDER, find_model_folder, read_card, write_card
from medsr.networks.export import export_graph, load_upscaler
from medsr.upscaling.models import Model

LIMITS = (
    "Research only. Gains are measured on degraded scans; at a scan's native resolution there is "
    "no ground truth. ../README.md has the data's credit and what was not tested."
)


def figures(model: Model, manifest: str) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        evaluation = medsr.evaluate(
            manifest,
            folder,
            scale=model.scale,
            models={"model": model},
            degradations=DEGRADATIONS,
            checks=["native-noise"],
            page=False,
        )
    summary = evaluation.summary
    noise = evaluation.tables["native-noise"].set_index("method").loc["model"]
    return {
        "split": "test",
        "gain_db": round(summary.psnr_diff.mean(), 2),
        "gain_db_by_region": summary.groupby("region").psnr_diff.mean().round(2).to_dict(),
        "gain_db_by_degradation": summary.groupby("degradation")
        .psnr_diff.mean()
        .round(2)
        .to_dict(),
        "smallest_psnr_gain_db": round(summary.psnr_diff.min(), 2),
        "smallest_ssim_gain": round(summary.ssim_diff.min(), 4),
        "noise_ratio": {key: round(noise[key], 3) for key in ("median", "lowest", "highest")},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("--name", required=True, help="such as fast")
    parser.add_argument("--scale", type=int, required=True)
    parser.add_argument("--manifest", required=True)
    parser.add_argument("--configs", nargs="+", required=True, help="those that trained the run")
    parser.add_argument("--commit", required=True, help="the one that trained the run")
    args = parser.parse_args()

    source, name = find_model_folder(args.run, args.scale), f"{args.name}-x{args.scale}"
    command = (
        f'python -m monai.bundle run --config_file "{str(args.configs).replace(" ", "")}" '
        f"--manifest manifest.csv --output_dir runs/{name}"
    )
    card = {"name": args.name, "limits": LIMITS, "command": command, "commit": args.commit}
    with whole_folder(SHIPPED_FOLDER / name, replace=True) as draft:
        shutil.copytree(source, draft, dirs_exist_ok=True)
        export_graph(load_upscaler(source), draft / GRAPH_FILE)  # as today's code builds it
        card["figures"] = figures(medsr.load_model(draft, args.scale), args.manifest)
        write_card(draft, card | read_card(source))
    print(name, json.dumps(card["figures"]))


if __name__ == "__main__":
    main()
