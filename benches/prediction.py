#!/usr/bin/env python3
"""How well mpisim predicts a real run on a network that the recording never saw.

A round records two programs on two ranks over shared memory, calibrates a platform over loopback TCP,
predicts their runs there, and times one real run of each. A virtual machine's speed drifts within seconds,
which moves a prediction as much as a real run, so the medians of five rounds are compared. Prints a Markdown
table, and exits with 1 if an error is over the limit. Needs Open MPI, LAMMPS with its examples, and a quiet
machine with two cores.

    benches/prediction.py target/release/mpisim
"""

import argparse
import json
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

COUETTE = Path("/usr/share/lammps/examples/flow/in.flow.couette")
EXCHANGE = Path(__file__).resolve().parent / "programs" / "exchange.c"
ALLOW_ROOT = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
LAUNCH = shlex.split("mpirun.openmpi -np 2 --bind-to core --mca pml ob1")
SHARED_MEMORY = [*LAUNCH, *shlex.split("--mca btl self,vader")]
TCP = [*LAUNCH, *shlex.split("--mca btl self,tcp --mca btl_tcp_if_include lo")]
STOPWATCH = EXCHANGE.with_name("stopwatch.c")


@dataclass
class Result:
    """One program's times in each round, in seconds from MPI_Init to MPI_Finalize."""

    name: str
    program: list[str]
    recorded: list[float] = field(default_factory=list)
    predicted: list[float] = field(default_factory=list)
    real: list[float] = field(default_factory=list)

    @property
    def error(self) -> float:
        return 100 * (statistics.median(self.predicted) / statistics.median(self.real) - 1)

    def __str__(self) -> str:
        columns = (self.recorded, self.predicted, self.real)
        times = " | ".join(f"{statistics.median(it):.3f} s ({min(it):.3f} to {max(it):.3f})" for it in columns)
        return f"| {self.name} | {times} | {self.error:+.1f}% |"


@dataclass
class Bench:
    """Runs commands in one folder, until a deadline."""

    mpisim: str
    folder: Path
    deadline: float

    def run(self, *command: str) -> str:
        # Unlike the SIGKILL of a subprocess's timeout, `timeout`'s SIGTERM lets a launcher end its ranks.
        limit = ["timeout", f"{max(self.deadline - time.monotonic(), 0.1):.1f}"]
        words, variables = [*limit, *command], os.environ | ALLOW_ROOT
        ran = subprocess.run(words, cwd=self.folder, env=variables, capture_output=True, text=True, check=False)
        if time.monotonic() > self.deadline:
            sys.exit(f"out of time, at a load of {os.getloadavg()[0]:.1f}: use a quiet machine")
        if ran.returncode != 0:
            sys.exit(f"{shlex.join(command)} failed:\n{ran.stdout}{ran.stderr}")
        sys.stderr.writelines(re.findall(r"^note: .*\n", ran.stderr, re.MULTILINE))
        return ran.stdout

    def time_over_tcp(self, program: list[str]) -> float:
        output = self.run(*TCP, "-x", f"LD_PRELOAD={self.folder / 'stopwatch.so'}", *program)
        return max(map(float, re.findall(r"stopwatch (\S+)", output)))

    def add_round(self, results: list[Result]) -> None:
        for result in results:
            self.run(self.mpisim, "record", "-o", f"{result.name}.jsonl", "--", *SHARED_MEMORY, *result.program)
        self.run(self.mpisim, "calibrate", "-o", "tcp.toml", "--", *TCP)
        for result in results:
            result.real.append(self.time_over_tcp(result.program))
        for result in results:
            ran = json.loads(self.run(self.mpisim, "run", f"{result.name}.jsonl", "--platform", "tcp.toml", "--json"))
            result.recorded.append(ran["measured"])
            result.predicted.append(ran["makespan"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("mpisim", type=Path)
    parser.add_argument("--rounds", type=int, default=5, help="predictions and real runs of each program")
    parser.add_argument("--limit", type=float, default=10.0, help="the error allowed, in percent")
    parser.add_argument("--seconds", type=float, default=170.0, help="when to give up")
    parser.add_argument("--keep", type=Path, help="a folder to work in, which is not removed")
    options = parser.parse_args()

    lammps = ["lmp", "-in", str(COUETTE), "-log", "none"]
    results = [Result("halo exchange", ["./exchange"]), Result("LAMMPS, Couette flow", lammps)]
    load = os.getloadavg()[0]
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        folder.mkdir(exist_ok=True)
        bench = Bench(str(options.mpisim.resolve()), folder, time.monotonic() + options.seconds)
        bench.run("mpicc.openmpi", "-O2", str(EXCHANGE), "-o", "exchange")
        bench.run("mpicc.openmpi", "-O2", "-shared", "-fPIC", str(STOPWATCH), "-o", "stopwatch.so")
        # Brings LAMMPS into the page cache, so that reading it is not recorded as computation.
        bench.run(*SHARED_MEMORY, *lammps)
        for _ in range(options.rounds):
            bench.add_round(results)

    print("| program | recorded, shared memory | predicted, TCP | real, TCP | error |")
    print("| --- | --- | --- | --- | --- |", *results, sep="\n")
    print(f"\nThe load average was {load:.1f} at the start, on {os.cpu_count()} cores.")
    return int(any(abs(result.error) > options.limit for result in results))


if __name__ == "__main__":
    sys.exit(main())
