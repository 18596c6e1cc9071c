"""What a model's card says of its training. No path or patient ID goes in."""

import hashlib
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from medsr.scans.manifest import ManifestRow, rows_in_split
from medsr.training.settings import TrainingSettings


def data_digest(rows: Sequence[ManifestRow]) -> str:
    """Changes when the list of scans does, but not when their folder is moved."""
    listed = [
        (row.path.name, _size(row), row.modality, row.region, row.patient, row.split)
        for row in rows
    ]
    return hashlib.sha256(repr(listed).encode()).hexdigest()


def training_record(
    settings: TrainingSettings,
    rows: Sequence[ManifestRow],
    kept_epoch: dict[str, float],
    processes: int,
    sources: dict[str, Any],
) -> dict[str, Any]:
    used = rows_in_split(rows, "train")
    return {
        "data": {
            "phantoms": any(row.is_phantom for row in used),
            "files": len(used),
            "patients": len({row.patient for row in used}),
            "regions": sorted({f"{row.region} {row.modality}" for row in used}),
            "digest": data_digest(rows),
        },
        "settings": settings.recipe(),
        "processes": processes,
        "epoch": kept_epoch["epoch"],
        "validation_gain_db": round(kept_epoch["gain_db"], 3),
        "versions": {package: version(package) for package in ("medsr", "monai", "torch")},
        **sources,
    }


def _size(row: ManifestRow) -> int:
    files = row.path.rglob("*") if row.path.is_dir() else [row.path]
    return sum(file.stat().st_size for file in files if file.is_file())
