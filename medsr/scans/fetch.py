"""Download a pinned list of public series from the NCI Imaging Data Commons, through idc-index."""

import logging
import shutil
from pathlib import Path
from typing import Any, NamedTuple

from medsr.errors import InputError
from medsr.files import whole_folder
from medsr.scans.manifest import ManifestRow, described_scan, read_manifest, write_manifest
from medsr.tables import read_table

log = logging.getLogger(__name__)

COLUMNS = ("series_uid", "modality", "region", "patient", "split")
# A list without this column is version 1, so that one typed by hand needs none.
VERSION_COLUMN = "list_version"
# This many failures in a row mean that the network is down, not that a series is bad.
_FAILURES_IN_A_ROW = 3


class Fetched(NamedTuple):
    """`manifest` is None after a dry run, or when no series arrived."""

    manifest: Path | None
    size_mb: float
    failures: list[str]


def fetch(
    series_list: str | Path, output: str | Path = "data/tcia", *, dry_run: bool = False
) -> Fetched:
    """Download the listed series to `output`, and list them in `output/manifest.csv`.

    Series already there are kept, so calling again resumes. The size is logged first; a `dry_run`
    stops there, without using the network.

    >>> fetch("data_manifests/tcia-starter.csv").manifest
    """
    folder = Path(output).absolute()
    wanted = read_series_list(series_list, folder)
    client = _client(list(wanted))
    known = client.index.set_index("SeriesInstanceUID")
    absent = [uid for uid, row in wanted.items() if not row.path.is_dir()]
    failures = []
    for uid in absent:
        if uid not in known.index:
            failures.append(f"series {uid} is not in the index; it may have been withdrawn")
        elif known.at[uid, "Modality"] != wanted[uid].modality:
            failures.append(
                f"series {uid} is {known.at[uid, 'Modality']}, not {wanted[uid].modality}"
            )
        else:
            continue
        log.error("%s", failures[-1])
        del wanted[uid]
    pending = [uid for uid in absent if uid in wanted]
    size_mb = float(known.loc[pending, "series_size_MB"].sum())
    present = len(wanted) - len(pending)
    log.info("To download: %d series, %.0f MB. Already there: %d.", len(pending), size_mb, present)
    if dry_run:
        return Fetched(None, size_mb, failures)

    folder.mkdir(parents=True, exist_ok=True)
    free_mb = shutil.disk_usage(folder).free / 1e6
    if free_mb < size_mb:
        raise InputError(f"{folder} has {free_mb:,.0f} MB free, and {size_mb:,.0f} MB are needed")
    in_a_row = 0
    for number, uid in enumerate(pending, 1):
        log.info("%d of %d: %.0f MB", number, len(pending), known.at[uid, "series_size_MB"])
        try:
            _download(client, uid, int(known.at[uid, "instanceCount"]), wanted[uid].path)
            in_a_row = 0
        except InputError as error:
            log.error("%s", error)
            failures.append(str(error))
            in_a_row += 1
        if in_a_row == _FAILURES_IN_A_ROW:
            failures += [f"series {untried} was not tried" for untried in pending[number:]]
            log.error("Stopping: is the network down?")
            break
    arrived = [row for row in wanted.values() if row.path.is_dir()]
    return Fetched(_extend_manifest(folder / "manifest.csv", arrived), size_mb, failures)


def read_series_list(path: str | Path, folder: Path) -> dict[str, ManifestRow]:
    """Each listed series by UID, as the manifest row that it will be once it lies in `folder`."""
    series: dict[str, ManifestRow] = {}
    splits: dict[str, str] = {}
    for row in read_table(path, COLUMNS):
        uid = row["series_uid"]
        try:
            scan = described_scan(row, folder / "series" / uid, COLUMNS, VERSION_COLUMN)
            if not all(part.isdigit() for part in uid.split(".")):
                raise InputError(f"{uid!r} is not a DICOM UID")
            if splits.setdefault(scan.patient.casefold(), scan.split) != scan.split:
                raise InputError(f"patient {scan.patient} is in two splits")
            if series.setdefault(uid, scan) != scan:
                raise InputError(f"series {uid} is listed twice, differently")
        except InputError as error:
            raise InputError(f"{path}, line {row.line}: {error}") from None
    if not series:
        raise InputError(f"{path} lists no series")
    return series


def _client(uids: list[str]) -> Any:
    try:
        from idc_index import IDCClient
    except ModuleNotFoundError as error:
        raise InputError("fetching needs idc-index: pip install idc-index") from error
    client = IDCClient()
    # Each download searches this table, which has a million rows.
    client.index = client.index[client.index["SeriesInstanceUID"].isin(uids)]
    return client


def _download(client: Any, uid: str, files: int, target: Path) -> None:
    with whole_folder(target) as draft:
        client.download_from_selection(
            str(draft), seriesInstanceUID=[uid], dirTemplate=None, show_progress_bar=False
        )
        # idc-index only logs a failed transfer. A file gets its .dcm name once it is complete.
        arrived = len(list(draft.glob("*.dcm")))
        if arrived != files:
            raise InputError(f"series {uid}: {arrived} of {files} files arrived")


def _extend_manifest(path: Path, arrived: list[ManifestRow]) -> Path | None:
    """Add rows to the manifest. Those already there stay, with any edits."""
    rows = read_manifest(path) if path.exists() else []
    listed = {row.path.resolve() for row in rows}
    if new := [row for row in arrived if row.path.resolve() not in listed]:
        write_manifest(path, rows + new)
    return path if path.exists() else None
