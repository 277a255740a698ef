#!/usr/bin/env python3
"""Measure the memory and the processor time of commands on long traces.

    long_traces.py BINARY [halo] [longer] [analyses] [recording]

`longer` takes about ten minutes. `recording` needs LAMMPS with its examples, and Open MPI. All need GNU time.
"""

import argparse
import os
import re
import resource
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

LOGGOPS = ("--loggops", "L=2500")
COUETTE = Path("/usr/share/lammps/examples/flow/in.flow.couette")
STEPS = 600_000
ADDRESS_SPACE = 4 << 30


def limit_memory() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE, ADDRESS_SPACE))


def measure(binary: Path, *words: str | Path) -> float:
    """Prints the cost of a command, which must succeed within 4 GiB of address space, and gives its processor time."""
    timed: list[str | Path] = ["/usr/bin/time", "-f", "%U %S %e %M", binary, *words]
    done = subprocess.run(timed, capture_output=True, text=True, check=True, preexec_fn=limit_memory)
    *said, times = done.stderr.splitlines()
    user, system, elapsed, kilobytes = map(float, times.split())
    name = " ".join(map(str, words))
    print(f"| `{name}` | {user + system:.2f} s | {elapsed:.2f} s elapsed | {kilobytes / 1024:.0f} MB |", flush=True)
    print(*(line + "\n" for line in said if "recorded " in line), sep="", end="")
    return user + system


def show_size(trace: str) -> None:
    print(f"{trace} has {Path(trace).stat().st_size / 1e6:.1f} MB", flush=True)


def generate(binary: Path, iterations: int, trace: str) -> None:
    pattern = f"generate halo3d -n 1000 --iterations {iterations} --compute 100us -o {trace}"
    measure(binary, *pattern.split())
    show_size(trace)


def halo(binary: Path) -> None:
    for trace in ("halo.mpitrace", "halo.jsonl.gz"):
        generate(binary, 7000, trace)
        measure(binary, "run", trace, *LOGGOPS)


def longer(binary: Path) -> None:
    generate(binary, 70_000, "longer.mpitrace")
    measure(binary, "run", "longer.mpitrace", *LOGGOPS)


def compare_analyses(binary: Path, trace: str, *machine: str) -> None:
    run = measure(binary, "run", trace, *machine)
    report = measure(binary, "report", trace, *machine, "-o", "report.html")
    tolerance = measure(binary, "tolerance", trace, *machine)
    measure(binary, "profile", trace, *machine)
    print(f"report takes {report / run:.1f} times a run, and tolerance {tolerance / run:.1f} times", flush=True)


def analyses(binary: Path) -> None:
    generate(binary, 2572, "analysed.mpitrace")
    compare_analyses(binary, "analysed.mpitrace", *LOGGOPS)


def recording(binary: Path) -> None:
    Path("in.flow").write_text(re.sub(r"(?m)^run\s.*", f"run {STEPS}", COUETTE.read_text()))
    launch = "mpirun.openmpi --allow-run-as-root --oversubscribe -np 2 lmp -in in.flow -log none -screen none"
    measure(binary, "record", "-o", "flow.mpitrace", "--", *launch.split())
    measure(binary, "convert", "flow.mpitrace", "-o", "flow.jsonl.gz")
    for trace in ("flow.mpitrace", "flow.jsonl.gz"):
        show_size(trace)
        measure(binary, "info", trace)
    compare_analyses(binary, "flow.mpitrace")


def main() -> None:
    parts: dict[str, Callable[[Path], None]] = {part.__name__: part for part in (halo, longer, analyses, recording)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=lambda text: Path(text).resolve())
    parser.add_argument("parts", nargs="+", choices=parts)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for name in args.parts:
            parts[name](args.binary)


if __name__ == "__main__":
    main()
