"""The `medsr` command. Modules here parse arguments and import the work only when it runs."""

import argparse
import atexit
import gc
import logging
from collections.abc import Sequence
from importlib import import_module

from medsr import __version__
from medsr.errors import InputError, report

COMMANDS = (
    "demo",
    "upscale",
    "degrade",
    "manifest",
    "evaluate",
    "study",
    "bundles",
    "ablate",
    "fetch",
)


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:
        _spare_the_collector()
    parser = argparse.ArgumentParser(
        prog="medsr",
        description="Super-resolution for CT and MR. Research software, not a medical device.",
    )
    parser.add_argument("--version", action="version", version=f"medsr {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in COMMANDS:
        import_module(f"medsr.cli.{name}").add_parser(commands)
    args = parser.parse_args(argv)

    logging.basicConfig(format="%(message)s")
    logging.getLogger("medsr").setLevel(logging.INFO)
    try:
        return args.run(args)
    except (InputError, OSError) as error:
        return report(error)
    except KeyboardInterrupt:
        return 130


def _spare_the_collector() -> None:
    """Searching the libraries for garbage, as they load and at exit, is a fifth of a short job."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
