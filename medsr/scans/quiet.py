"""Silence the parsers' complaints about headers, which quote names and IDs."""

import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_lock = threading.Lock()
_undo = ExitStack()
_readers = 0


@contextmanager
def quiet_parsers() -> Iterator[None]:
    """Loggers and warning filters are global, so the last thread to leave restores them."""
    global _readers
    with _lock:
        if not _readers:
            _silence()
        _readers += 1
    try:
        yield
    finally:
        with _lock:
            _readers -= 1
            if not _readers:
                _undo.close()


def _silence() -> None:
    for logger in map(logging.getLogger, ("pydicom", "nibabel.global")):
        _undo.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL + 1)
    _undo.enter_context(warnings.catch_warnings())
    warnings.filterwarnings("ignore", module="pydicom|nibabel")
