"""Run an operation over an archive, so that one bad file never stops the rest.

A few series are under way at once. Each has a thread that reads ahead and writes behind, while one
pool, a thread per core, computes the images of all of them.
"""

import hashlib
import math
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TypeVar

import numpy as np

from medsr.errors import InputError
from medsr.regions import intensity_unit
from medsr.scans.inventory import Inventory, Series
from medsr.scans.quiet import quiet_parsers
from medsr.scans.sources import UnreadableFile, blaming
from medsr.upscaling.conversions import Conversion, Resampled
from medsr.upscaling.destination import Destination
from medsr.upscaling.dicom_conversion import DicomConversion
from medsr.upscaling.operation import Image, Operation, Options
from medsr.upscaling.progress import Progress, log_summary
from medsr.upscaling.results import ALREADY_THERE, Batch, Result, ResultsFile
from medsr.upscaling.sample import Sample
from medsr.upscaling.threads import usable_cores

Inputs = str | Path | Iterable[str | Path]
Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

IMAGES_MEASURED = 16  # per series, evenly spread, for the consistency error


def run_batch(
    inputs: Inputs,
    output: str | Path,
    operation: Operation,
    options: Options,
    on_sample: Callable[[Sample], object] | None = None,
) -> Batch:
    named = [inputs] if isinstance(inputs, str | Path) else inputs
    paths = [Path(os.path.abspath(path)) for path in named]  # noqa: PTH100 (keeps links' names)
    destination = Destination(output, operation.tag)
    table = ResultsFile(destination, covered=[] if options.shard else paths)
    results: list[Result] = []
    with ExitStack() as stack:
        stack.enter_context(quiet_parsers())
        if not options.dry_run:
            stack.enter_context(destination.claimed())
        inventory = stack.enter_context(closing(Inventory(paths, destination.holds_as_output)))

        def share() -> Iterator[tuple[int, Series]]:
            return (job for job in enumerate(inventory, 1) if _in_shard(job[1], options.shard))

        images = 0 if options.dry_run else sum(series.images for _, series in share())
        operation.expect(images)
        progress = Progress(images)
        stack.callback(progress.close)
        run = _Run(operation, options, destination, progress, wants_samples=on_sample is not None)
        stack.callback(run.close)
        try:
            for result, sample in run.each(share()):
                results.append(result)
                progress.report(result)
                if result.status == "done":
                    table.save_if_due(results)
                if on_sample and sample:
                    on_sample(sample)
        finally:
            if not options.dry_run:
                table.save(results)
    log_summary(results)
    return Batch(results)


class _Run:
    def __init__(
        self,
        operation: Operation,
        options: Options,
        destination: Destination,
        progress: Progress,
        *,
        wants_samples: bool,
    ) -> None:
        self._operation, self._options, self._destination = operation, options, destination
        self._progress, self._wants_samples = progress, wants_samples
        self._cores = usable_cores()
        self._computing = ThreadPoolExecutor(self._cores)
        self._series_at_once = max(2, self._cores // 4)
        self._streaming = ThreadPoolExecutor(self._series_at_once)
        self._stopping = threading.Event()

    def each(self, jobs: Iterable[tuple[int, Series]]) -> Iterator[tuple[Result, Sample | None]]:
        return _in_order(self._streaming, lambda job: self._one(*job), jobs, self._series_at_once)

    def close(self) -> None:
        self._stopping.set()
        self._streaming.shutdown(cancel_futures=True)
        self._computing.shutdown(cancel_futures=True)

    def _one(self, number: int, series: Series) -> tuple[Result, Sample | None]:
        first, operation = series.first, self._operation
        result = Result(number, "done", "", series.location, first_file=str(first.source))
        result.method, result.scale = operation.method, operation.scale
        finished: list[float | None] = []
        try:
            if obstacle := series.obstacle:
                result.status = "skipped" if obstacle.status == "skipped" else "refused"
                result.reason = str(UnreadableFile(obstacle.source, obstacle.reason))
            elif first.is_upscaled and not self._options.again:
                result.status, result.reason = "skipped", "already upscaled; --again overrides"
            else:
                return result, self._convert(series, result, finished)
        except InputError as error:
            result.status, result.reason = "refused", str(error)
        except OSError as error:
            result.status, result.reason = "failed", error.strerror or str(error)
        except Exception as error:
            result.status, result.reason = "failed", f"{type(error).__name__} {error}".strip()
        finally:
            self._progress.cancel(series.images - len(finished))
        result.reason = result.reason.removeprefix(f"{result.source}: ")
        return result, None

    def _convert(self, series: Series, result: Result, errors: list[float | None]) -> Sample | None:
        """Fill in `result`. `errors` gains each image's consistency error as it is finished."""
        start = time.perf_counter()
        with blaming(result.source):
            conversion = self._plan(series)
        result.region = self._options.region or series.first.region
        result.images, result.output_bytes = conversion.image_count, conversion.output_bytes
        result.modality = conversion.modality
        result.matrix = ", ".join(
            "{}x{} to {}x{}".format(*old, *new) for old, new in conversion.shapes.items()
        )
        if self._options.dry_run:
            result.status = "planned"
            return None

        key = conversion.key()
        path = self._destination.path(conversion.stem, key, conversion.suffix)
        if all(file.is_file() and file.stat().st_size for file in conversion.files(path)):
            result.reason = ALREADY_THERE
        else:
            with self._destination.whole(path) as draft:
                conversion.write(draft, key, self._resampled(conversion, errors))
            notes = [*conversion.notes, self._operation.note(conversion.contents)]
            result.reason, result.modality = "; ".join(filter(None, notes)), conversion.modality
            result.seconds = round(time.perf_counter() - start, 3)
            if measured := [error for error in errors if error is not None]:
                result.consistency_error = float(f"{np.sqrt(np.mean(np.square(measured))):.4g}")
        result.output = str(path)
        return self._sample(conversion, result) if self._wants_samples else None

    def _plan(self, series: Series) -> Conversion:
        if series.first.format == "dicom":
            return DicomConversion(series, self._operation, self._options)
        from medsr.upscaling.nifti_conversion import NiftiConversion  # DICOM needs no nibabel

        return NiftiConversion(series, self._operation, self._options)

    def _resampled(self, conversion: Conversion, errors: list[float | None]) -> Resampled:
        stride = math.ceil(conversion.image_count / IMAGES_MEASURED)

        def compute(image: Image) -> tuple[Image, np.ndarray, float | None]:
            measure = image.number % stride == stride // 2
            values, error = self._operation.apply(image, measure=measure)
            return image, image.as_stored(values), error

        computed = _in_order(self._computing, compute, conversion.images(), self._cores + 1)
        for image, stored, error in computed:
            if self._stopping.is_set():
                raise CancelledError
            errors.append(error)
            self._progress.advance()
            yield image, stored

    def _sample(self, conversion: Conversion, result: Result) -> Sample | None:
        """Computed apart from the writing, so that series finished earlier get one too."""
        image = next(conversion.images(start=conversion.image_count // 2))
        if image.content == "labels":
            return None
        values, error = self._operation.apply(image, measure=True)
        modality = "CT" if image.is_hu else "MR"  # a map is windowed by its values, as MR is
        spacing_mm, affine = conversion.geometry(image.number)
        return Sample(
            number=result.number,
            before=image.values,
            after=image.as_real(image.as_stored(values)),
            scale=self._operation.scale,
            modality=modality,
            region=result.region,
            unit=image.unit or intensity_unit(image.values, modality),
            spacing_mm=(spacing_mm[0], spacing_mm[1]),
            affine=affine,
            method=self._operation.tag.partition("_")[2],
            images=result.images,
            consistency_error=result.consistency_error or error or 0.0,
        )


def _in_order(
    pool: Executor, function: Callable[[Item], Outcome], items: Iterable[Item], ahead: int
) -> Iterator[Outcome]:
    """`pool.map` that takes only a few items ahead, and so needs no more memory for more."""
    pending: deque[Future[Outcome]] = deque()
    for item in items:
        pending.append(pool.submit(function, item))
        if len(pending) > ahead:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def _in_shard(series: Series, shard: tuple[int, int] | None) -> bool:
    """By a hash, so that runs agree even if files come and go between their starts."""
    if shard is None:
        return True
    name = series.first.series_uid or series.first.relative_path
    index, count = shard
    return (int.from_bytes(hashlib.sha256(ascii(name).encode()).digest()) - index) % count == 0
