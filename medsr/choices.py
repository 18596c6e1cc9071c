"""What every job offers, free of heavy imports so that the command line can list it at once."""

from collections.abc import Sequence

from medsr.errors import UsageError

SCALES = (2, 4, 8)
DEGRADATIONS = ("bicubic", "box", "kspace", "blur-noise")


def check_choice(kind: str, chosen: object, known: Sequence[object]) -> None:
    if chosen not in known:
        raise UsageError(f"no {kind} {chosen!r}; choose from {', '.join(map(str, known))}")
