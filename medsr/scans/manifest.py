"""The manifest: a table of scans, each with its modality, region, patient and split."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from medsr.errors import InputError
from medsr.tables import Row, read_table, write_table

COLUMNS = ("path", "modality", "region", "patient", "split")
# A manifest without this column is version 1, so that one typed by hand needs none.
VERSION_COLUMN = "manifest_version"
VERSION = 1
_MODALITIES = {"CT": "CT", "MR": "MR", "MRI": "MR"}
_PROBLEMS_SHOWN = 10


@dataclass(frozen=True)
class ManifestRow:
    """One scan. `path` is absolute, `region` and `split` are lower case."""

    path: Path
    modality: str
    region: str
    patient: str
    split: str
    extra: dict[str, str] = field(default_factory=dict)

    @property
    def is_phantom(self) -> bool:
        return self.extra.get("source", "").lower() == "phantom"


def read_manifest(path: str | Path) -> list[ManifestRow]:
    """Read and check a manifest; one error names its faulty lines."""
    folder = Path(path).absolute().parent
    rows: dict[int, ManifestRow] = {}
    problems = []
    for row in read_table(path, COLUMNS):
        try:
            rows[row.line] = _parse(row, folder)
        except InputError as error:
            problems.append(f"line {row.line}: {error}")
    problems += _overlaps(rows)
    if problems:
        unshown = len(problems) - _PROBLEMS_SHOWN
        shown = problems[:_PROBLEMS_SHOWN] + [f"and {unshown} more"] * (unshown > 0)
        raise InputError(f"{path}: " + "\n  ".join(shown))
    if not rows:
        raise InputError(f"{path}: the manifest lists no scans")
    return list(rows.values())


def rows_in_split(rows: Sequence[ManifestRow], name: str) -> list[ManifestRow]:
    """The rows of one split; a split without rows is an error."""
    chosen = [row for row in rows if row.split == name.strip().lower()]
    if not chosen:
        splits = ", ".join(sorted({row.split for row in rows}))
        raise InputError(f"the manifest has no split named {name!r}; it has {splits}")
    return chosen


def write_manifest(path: str | Path, rows: Iterable[ManifestRow]) -> None:
    """Write a manifest. Scans below its folder get relative paths, so the two can move together."""
    folder = Path(path).resolve().parent
    table = []
    for row in rows:
        scan = Path(row.path).resolve()
        scan = scan.relative_to(folder) if scan.is_relative_to(folder) else scan
        cells = {column: getattr(row, column) for column in COLUMNS}
        table.append(cells | row.extra | {"path": scan.as_posix(), VERSION_COLUMN: VERSION})
    columns = dict.fromkeys([*COLUMNS, *(column for cells in table for column in cells)])
    write_table(path, list(columns), table)


def described_scan(
    row: Row, path: Path, columns: Sequence[str], version_column: str
) -> ManifestRow:
    """Check one row of a manifest, or of a list of series, whose scan lies at `path`."""
    if row.get(version_column) not in ("", str(VERSION), f"{VERSION}.0"):
        raise InputError(f"{version_column} {row[version_column]!r} needs a newer medsr")
    if empty := [column for column in columns if not row[column]]:
        raise InputError(f"no {', '.join(empty)}")
    modality = _MODALITIES.get(row["modality"].upper())
    if modality is None:
        raise InputError(f"the modality is {row['modality']!r}; use CT or MR")
    extra = {k: v for k, v in row.cells.items() if k not in (*COLUMNS, version_column)}
    region, split = row["region"].lower(), row["split"].lower()
    return ManifestRow(path, modality, region, row["patient"], split, extra)


def _parse(row: Row, folder: Path) -> ManifestRow:
    scan = described_scan(row, folder / row["path"].replace("\\", "/"), COLUMNS, VERSION_COLUMN)
    if not scan.path.exists():
        raise InputError(f"{scan.path} does not exist")
    return scan


def _overlaps(rows: dict[int, ManifestRow]) -> list[str]:
    """Name each patient or scan that would leak from one split into another."""
    problems = []
    first_line: dict[tuple[str, str], int] = {}
    for line, row in rows.items():
        for kind, key, name in (
            ("patient", row.patient.casefold(), row.patient),
            ("scan", str(row.path.resolve()), row.path),
        ):
            first = first_line.setdefault((kind, key), line)
            if rows[first].split != row.split:
                problems.append(
                    f"line {line}: {kind} {name} is in two splits, {row.split} here and "
                    f"{rows[first].split} on line {first}"
                )
                break
    return problems
