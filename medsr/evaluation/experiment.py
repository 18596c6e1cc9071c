"""What one evaluation compares, and on which files."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import torch

from medsr.errors import UsageError
from medsr.evaluation.predictions import Predictions
from medsr.evaluation.protocol import Reference, read_reference
from medsr.regions import WindowTable, intensity_unit
from medsr.scans.manifest import ManifestRow
from medsr.scans.quiet import quiet_parsers
from medsr.transforms.degrade import degrade
from medsr.upscaling.models import Model, ModelChoice, load_models
from medsr.upscaling.threads import usable_cores

# Always run, named or not: the checks judge every method against it.
YARDSTICK = "bicubic"
# Each thread holds a whole file.
MOST_THREADS = 8

Method = Model | Predictions
Item = TypeVar("Item")
Result = TypeVar("Result")


class Case(NamedTuple):
    """A manifest row as reports name it. Paths and patient IDs could identify someone."""

    file: int
    """Its place among the manifest's rows, from 1."""
    patient: str
    row: ManifestRow

    @property
    def labels(self) -> dict[str, object]:
        place = {"region": self.row.region, "modality": self.row.modality}
        return place | {"patient": self.patient, "file": self.file}


@dataclass(frozen=True)
class Experiment:
    cases: list[Case]
    methods: dict[str, Method]
    named: list[str]
    """The methods that the user asked for, which may leave out the yardstick."""
    baseline: str
    scale: int
    degradations: Sequence[str]
    windows: WindowTable

    @property
    def models(self) -> dict[str, Model]:
        """The methods that can be run on new input."""
        return {name: method for name, method in self.methods.items() if isinstance(method, Model)}

    def read(self, case: Case) -> Reference:
        return read_reference(case.row, self.windows)

    def degraded(self, case: Case, reference: Reference, degradation: str) -> np.ndarray:
        return degrade(
            reference.slices,
            self.scale,
            degradation,
            modality=case.row.modality,
            unit=reference.unit,
            seed=case.file,
        )

    def outputs(
        self, reference: Reference, low: np.ndarray
    ) -> Callable[[int], dict[str, np.ndarray]]:
        """A function from a slice's index to every method's output, so that few are held."""
        modality = reference.row.modality
        unit = intensity_unit(low, modality)
        stored = {
            name: method.read(reference, self.scale)
            for name, method in self.methods.items()
            if isinstance(method, Predictions)
        }
        return lambda index: {
            name: method.upscale(low[index], modality, unit)
            if isinstance(method, Model)
            else stored[name][index]
            for name, method in self.methods.items()
        }

    def spread(self) -> list[Case]:
        """The cases in an order whose every start covers regions, then patients, evenly."""

        def in_turns(cases: list[Case], key: Callable[[Case], object]) -> list[Case]:
            seen: Counter[object] = Counter()
            turns = {}
            for case in cases:
                turns[case.file] = seen[key(case)]
                seen[key(case)] += 1
            return sorted(cases, key=lambda case: turns[case.file])

        by_patient = in_turns(self.cases, lambda case: (case.row.region, case.patient))
        return in_turns(by_patient, lambda case: (case.row.region, case.row.modality))


def number_cases(manifest: Sequence[ManifestRow], chosen: Sequence[ManifestRow]) -> list[Case]:
    places = {id(row): place for place, row in enumerate(manifest, start=1)}
    patients = dict.fromkeys(row.patient.casefold() for row in chosen)
    aliases = {patient: f"P{number}" for number, patient in enumerate(patients, start=1)}
    return [Case(places[id(row)], aliases[row.patient.casefold()], row) for row in chosen]


def load_methods(
    models: ModelChoice,
    predictions: Mapping[str, str | Path],
    scale: int,
    manifest_folder: Path,
    cases: Sequence[Case],
) -> dict[str, Method]:
    """Each method under the name that the user gave it."""
    methods: dict[str, Method] = {}
    for name, model in load_models(models, scale).items():
        if name == YARDSTICK and model.name != YARDSTICK:
            raise UsageError(f"the name {YARDSTICK!r} is kept for bicubic interpolation")
        methods[name] = model
    for name, folder in predictions.items():
        if name in methods or name == YARDSTICK:
            raise UsageError(f"the name {name!r} is taken; give these predictions another")
        methods[name] = Predictions.find(Path(folder), manifest_folder, [c.row for c in cases])
    if not methods:
        raise UsageError("name at least one model or folder of predictions")
    return methods


def across_cores(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """One item per core. torch gets no threads of its own meanwhile, which would only compete."""
    # Once glibc has freed a block this large, it reuses smaller ones instead of mapping each anew
    # (mallopt(3), M_MMAP_THRESHOLD). That saves a quarter of the time on small files.
    np.empty(30 * 2**20, np.uint8)
    torch_threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with quiet_parsers(), ThreadPoolExecutor(min(usable_cores(), MOST_THREADS)) as pool:
            return list(pool.map(work, items))
    finally:
        torch.set_num_threads(torch_threads)
