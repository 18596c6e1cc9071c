"""Build a manifest from a folder of scans."""

import logging
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from medsr.errors import InputError
from medsr.scans.body_parts import UNKNOWN, guess_region
from medsr.scans.inventory import Inventory, Series
from medsr.scans.manifest import ManifestRow, read_manifest, write_manifest
from medsr.scans.nifti import NiftiFile
from medsr.scans.quiet import quiet_parsers
from medsr.scans.sources import OutOfScope, UnreadableFile

logger = logging.getLogger(__name__)

HELD_OUT_SHARE = 0.15  # of the patients, for each of val and test
_GENERIC_FOLDER = re.compile(
    r"(ct|mri?|nii|nifti|raw|data|scans?|volumes?|images?(tr|ts|va)?|train(ing)?|val(idation)?"
    r"|test(ing)?)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Catalogue:
    rows: list[ManifestRow]
    refused: list[str]
    """For each scan that could not be listed, its path and the cause."""


def build_manifest(
    folder: str | Path,
    output: str | Path,
    *,
    modality: str | None = None,
    region: str | None = None,
    split: str | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> Catalogue:
    """List the CT and MR scans below `folder` in the manifest `output`.

    `modality` (for NIfTI), `region` and `split` replace the guesses. A DICOM patient appears as a
    hash of the ID; a NIfTI patient is guessed from the path. An existing manifest may hold edits,
    so it is replaced only with `overwrite`.
    """
    with quiet_parsers(), closing(Inventory([Path(folder).resolve()])) as inventory:
        rows, refused = _list_scans(inventory, modality)
    if not rows:
        raise InputError(f"{folder}: no CT or MR scan was found in it")
    rows = [replace(row, region=region.lower()) for row in rows] if region else rows
    splits = _split_patients(rows, seed)
    rows = [replace(row, split=(split or splits[row.patient]).lower()) for row in rows]
    if Path(output).exists() and not overwrite and not _holds(Path(output), rows):
        raise InputError(f"{output} exists and differs; choose another name or pass --overwrite")
    write_manifest(output, rows)
    _log_summary(rows)
    return Catalogue(rows, refused)


def _list_scans(inventory: Inventory, modality: str | None) -> tuple[list[ManifestRow], list[str]]:
    # `read_scan` takes a folder or zip only if it holds one series, at any depth.
    series_below: Counter[Path] = Counter()
    for series in inventory:
        series_below.update(
            {
                place
                for entry in series.entries
                if entry.status != "skipped"
                for place in (entry.source.path, *entry.source.path.parents)
            }
        )
    rows, refused = [], []
    skipped: Counter[str] = Counter()
    for series in inventory:
        try:
            rows += list(_rows(series, series_below, modality))
        except OutOfScope as error:
            skipped[str(error)] += 1
        except InputError as error:
            logger.error("refused: %s", error)
            refused.append(str(error))
    for reason, count in skipped.most_common():
        logger.info("skipped %d: %s", count, reason)
    return rows, refused


def _rows(
    series: Series, series_below: Counter[Path], modality: str | None
) -> Iterator[ManifestRow]:
    first = series.first
    if obstacle := series.obstacle:
        if obstacle.status == "skipped":
            raise OutOfScope(obstacle.reason)
        raise UnreadableFile(obstacle.source, obstacle.reason)
    if first.is_upscaled:
        raise OutOfScope("upscaled by medsr, and so no reference")
    is_zipped = first.source.member is not None
    if first.format == "nifti" and not is_zipped:
        file = NiftiFile(first.source)
        survey = file.survey()
        if file.holds_labels or file.holds_map or survey.looks_like_labels:
            raise OutOfScope("labels or a parametric map")
        patient = _patient_in_path(first.relative_path)
        yield ManifestRow(first.source.path, modality or survey.modality, first.region, patient, "")
        return

    anatomy = [e for e in series.entries if all(frame.is_anatomy for frame in e.frames)]
    if not anatomy:
        raise OutOfScope("labels or a parametric map")
    place = first.source.path if is_zipped else Path(series.location)
    is_whole = anatomy == series.entries and len({entry.shape for entry in anatomy}) == 1
    if first.format == "dicom" and is_whole and series_below[place] == 1:
        paths = [place]
    elif any(entry.source.member for entry in anatomy):
        raise InputError(f"{place}: a manifest can list a zip of one DICOM series only; unpack it")
    else:
        paths = [entry.source.path for entry in anatomy]
    yield from (ManifestRow(p, first.modality, first.region, first.patient, "") for p in paths)


def _patient_in_path(relative_path: str) -> str:
    """A BIDS subject, else the first folder that is no generic word, else the name's start."""
    if subject := re.search(r"\bsub-[A-Za-z0-9]+", relative_path):
        return subject[0]
    *folders, name = PurePosixPath(relative_path).parts[1:]
    for folder in folders:
        is_region = guess_region([folder]) != UNKNOWN and not re.search(r"\d", folder)
        if not (is_region or _GENERIC_FOLDER.fullmatch(folder)):
            return folder
    to_first_number = re.match(r"\D*\d+(\.\d+)*", name)
    return to_first_number[0] if to_first_number else name.partition(".")[0]


def _split_patients(rows: list[ManifestRow], seed: int) -> dict[str, str]:
    """Hold out patients of each region and modality, so that every split can score them all."""
    groups = defaultdict(set)
    for row in rows:
        groups[row.region, row.modality].add(row.patient.casefold())
    generator = random.Random(seed)
    splits: dict[str, str] = {}
    by_size = sorted(groups.values(), key=lambda patients: (len(patients), min(patients)))
    for patients in (*by_size, set().union(*by_size)):
        wanted = max(round(HELD_OUT_SHARE * len(patients)), len(patients) >= 3)
        free = sorted(patients - splits.keys())
        generator.shuffle(free)
        for name in ("test", "val"):
            lacking = wanted - sum(splits.get(patient) == name for patient in patients)
            for _ in range(min(lacking, len(free) - 1)):
                splits[free.pop()] = name
    return {row.patient: splits.get(row.patient.casefold(), "train") for row in rows}


def _holds(manifest: Path, rows: list[ManifestRow]) -> bool:
    with suppress(InputError):
        return [replace(row, path=row.path.resolve()) for row in read_manifest(manifest)] == [
            replace(row, path=row.path.resolve()) for row in rows
        ]
    return False


def _log_summary(rows: list[ManifestRow]) -> None:
    for name, count in Counter(row.split for row in rows).most_common():
        patients = {row.patient for row in rows if row.split == name}
        logger.info("%s: %d scans of %d patients", name, count, len(patients))
    if unknown := sum(row.region == UNKNOWN for row in rows):
        logger.warning("the region of %d scans is unknown; fill it in, or pass --region", unknown)
    if any(row.path.name.endswith((".nii", ".nii.gz", ".hdr")) for row in rows):
        logger.warning("NIfTI names no patient: check the column, which was guessed from the paths")
