"""A training run's folder: whose it is, and its checkpoints."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout

from medsr.errors import InputError
from medsr.files import whole_file

FORMAT_VERSION = 1


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.record = path / "run.json"
        self.last = path / "checkpoints" / "last.pt"
        self.best = path / "checkpoints" / "best.pt"
        self.history = path / "history.csv"
        self.curves = path / "curves.png"
        self.model = path / "model"
        self.report = path / "report"
        self.mos_key = path / "mos_study"
        self.phantoms = path / "phantoms"

    @contextmanager
    def claimed(self, identity: dict[str, Any]) -> Iterator[None]:
        """Lock the folder, which must be empty or hold a run of the same `identity`."""
        if not self.record.exists() and any(self.path.glob("[!.]*")):
            raise InputError(f"{self.path}: holds other files; choose an empty --output_dir")
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / ".lock").acquire(blocking=False)
        except Timeout:
            raise InputError(f"{self.path}: another process is training into it") from None
        with lock:
            if self.record.exists():
                self._check(identity)
            else:
                with whole_file(self.record) as draft:
                    record = {"format_version": FORMAT_VERSION} | identity
                    draft.write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
            try:
                yield
            finally:
                # A run that failed before its first epoch may be tried again with other settings.
                if [path.name for path in self.path.glob("[!.]*")] == [self.record.name]:
                    self.record.unlink()

    def _check(self, identity: dict[str, Any]) -> None:
        stored = json.loads(self.record.read_bytes())
        if stored.get("format_version") != FORMAT_VERSION:
            raise InputError(f"{self.record}: not a run that this version of medsr can resume")
        # Settings added since the run began are absent from its record: it ran with them off.
        changed = [
            name
            for name, value in identity.items()
            if (stored[name] != value if name in stored else value)
        ]
        if changed:
            raise InputError(
                f"{self.path}: holds a run with other settings ({', '.join(changed)}; see "
                f"{self.record.name}). Repeat its command, or choose another --output_dir"
            )


def save_checkpoint(path: Path, parts: Mapping[str, Any]) -> None:
    """Replace `path` in one step, so that a kill leaves the old checkpoint or the new."""
    states = {name: part.state_dict() for name, part in parts.items()}
    with whole_file(path) as draft:
        torch.save({"format_version": FORMAT_VERSION} | states, draft)


def load_checkpoint(path: Path, parts: Mapping[str, Any]) -> None:
    states = torch.load(path, map_location="cpu", weights_only=True)
    for name, part in parts.items():
        part.load_state_dict(states[name])
