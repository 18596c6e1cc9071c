"""The results of one evaluation, and the files that they become."""

import hashlib
import json
import platform
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from medsr import __version__
from medsr.errors import InputError
from medsr.evaluation.experiment import Experiment, Method
from medsr.files import whole_file
from medsr.regions import window_for
from medsr.tables import write_table
from medsr.upscaling.models import Model

RECORD = "evaluation.json"
FORMAT_VERSION = 1
_ALWAYS_WRITTEN = (RECORD, "summary.csv", "slices.csv", "flags.csv", "tables.md", "tables.tex")
_LIBRARIES = ("torch", "monai", "onnxruntime", "numpy", "scipy", "pillow", "pydicom", "nibabel")
_DESCRIBING_COLUMNS = ("credit", "licence")


@dataclass(frozen=True)
class Evaluation:
    folder: Path
    tables: dict[str, pd.DataFrame]
    """Everything that is written as CSV, by the file's name without its suffix."""
    record: dict[str, Any]
    failures: dict[int, str]
    """Why files were left out, by their place in the manifest. The messages hold paths."""

    @property
    def summary(self) -> pd.DataFrame:
        return self.tables["summary"]

    @property
    def flags(self) -> pd.DataFrame:
        return self.tables["flags"]


def describe(
    experiment: Experiment, manifest: Path, split: str, checks: list[str], left_out: list[int]
) -> dict[str, Any]:
    """What a reader needs to repeat the evaluation, without a path or a patient."""
    rows = [case.row for case in experiment.cases]
    with manifest.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    described = {
        column: sorted({row.extra.get(column, "") for row in rows} - {""})
        for column in _DESCRIBING_COLUMNS
    }
    ct_rows = [row for row in rows if row.modality == "CT"]
    return {
        "format_version": FORMAT_VERSION,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "protocol": {
            "scale": experiment.scale,
            "degradations": list(experiment.degradations),
            "baseline": experiment.baseline,
            "checks": checks,
            "ct_windows_hu": {
                row.region: list(window_for(row.region, "CT", np.empty(0), experiment.windows))
                for row in ct_rows
            },
        },
        "data": {
            "manifest_sha256": digest,
            "split": split,
            "files": len(rows),
            "patients": len({case.patient for case in experiment.cases}),
            "files_left_out": left_out,
            "phantoms": any(row.is_phantom for row in rows),
            **described,
        },
        "methods": {name: _describe_method(experiment.methods[name]) for name in experiment.named},
        "versions": {"medsr": __version__, "python": platform.python_version()}
        | _library_versions(),
    }


@cache
def _library_versions() -> dict[str, str]:
    return {library: version(library) for library in _LIBRARIES}


def check_folder(folder: Path, names: Iterable[str] = _ALWAYS_WRITTEN) -> list[Path]:
    """An earlier evaluation's files, which may be replaced. Anyone else's may not."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; the output must be a folder")
    try:
        earlier = {RECORD, *json.loads((folder / RECORD).read_bytes())["outputs"]}
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        earlier = set()
    for name in names:
        if name not in earlier and (folder / name).exists():
            raise InputError(
                f"{folder / name} was not written by an evaluation; choose another output folder"
            )
    return [path for path in folder.glob("*") if path.name in earlier]


def write_results(evaluation: Evaluation, documents: dict[str, str]) -> None:
    tables = {f"{name}.csv": table for name, table in evaluation.tables.items()}
    record: dict[str, Any] = evaluation.record | {"outputs": [*tables, *documents]}
    for path in check_folder(evaluation.folder, record["outputs"]):
        path.unlink()  # two runs' files must never lie side by side
    for name, text in ({RECORD: json.dumps(record, indent=2)} | documents).items():
        with whole_file(evaluation.folder / name) as draft:
            draft.write_text(text, encoding="utf-8")
    for name, table in tables.items():
        if record["data"]["phantoms"]:
            table = table.assign(source="phantom")
        cells = table.round(6).astype(object).where(table.notna(), None)
        write_table(evaluation.folder / name, list(table), cells.to_dict("records"))


def _describe_method(method: Method) -> dict[str, Any]:
    if not isinstance(method, Model):
        return {"kind": "another tool's outputs"}
    if not method.learned:
        return {"kind": "interpolation"}
    # The rest of a card may hold the paths that the model was trained from.
    shown: dict[str, Any] = {
        key: method.card[key] for key in ("parameters", "network") if key in method.card
    }
    return {"kind": "learned", "fingerprint": method.fingerprint, **shown}
