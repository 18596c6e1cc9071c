"""Run benchmarks and print one Markdown table."""

import argparse
import compileall
from importlib import import_module
from pathlib import Path

import medsr

JOBS = sorted(
    path.stem
    for path in Path(__file__).parent.glob("[!_]*.py")
    if "def measure(" in path.read_text(encoding="utf-8")
)

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"default: all of {', '.join(JOBS)}")
jobs = parser.parse_args().jobs or JOBS
if unknown := set(jobs) - set(JOBS):
    parser.error(f"no such job: {', '.join(unknown)}")

# pip does this for the peers' libraries, and for medsr too unless the install is editable.
compileall.compile_dir(Path(medsr.__file__).parent, quiet=1)
print("| Job | Beside | Ours, ms | Theirs, ms | Times as fast |\n|---|---|---|---|---|")
for job in jobs:
    for ratio in import_module(f"benchmarks.{job}").measure():
        print(
            f"| {ratio.job} | {ratio.beside} | {ratio.ours_s * 1e3:.1f} "
            f"| {ratio.theirs_s * 1e3:.1f} | {ratio.speedup:.2f} |",
            flush=True,
        )
