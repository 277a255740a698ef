#!/usr/bin/env python3
"""How well mpisim predicts a real run on a network that the recording never saw.

A round records two programs on two ranks over shared memory, calibrates a platform over loopback TCP,
predicts their runs there, and times one real run of each. The medians of five rounds are compared. A virtual
machine's speed can jump within seconds, and a calibration holds for one speed. So a ping-pong gauges the speed
between the steps, and a round in which it changed is made again, whatever its error. Prints a Markdown table,
then the errors without that rule, and exits with 1 if an error in the table is over the limit. Needs Open MPI,
LAMMPS with its examples, and a quiet machine with two cores.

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
from dataclasses import astuple, dataclass
from pathlib import Path

COUETTE = Path("/usr/share/lammps/examples/flow/in.flow.couette")
EXCHANGE = Path(__file__).resolve().parent / "programs" / "exchange.c"
ALLOW_ROOT = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
LAUNCH = shlex.split("mpirun.openmpi -np 2 --bind-to core --mca pml ob1")
SHARED_MEMORY = [*LAUNCH, *shlex.split("--mca btl self,vader")]
TCP = [*LAUNCH, *shlex.split("--mca btl self,tcp --mca btl_tcp_if_include lo")]
STOPWATCH = EXCHANGE.with_name("stopwatch.c")
GAUGE = EXCHANGE.with_name("gauge.c")
LAMMPS = ["lmp", "-in", str(COUETTE), "-log", "none"]
PROGRAMS = {"halo exchange": ["./exchange"], "LAMMPS, Couette flow": LAMMPS}


@dataclass
class Times:
    """One program's times in one round, in seconds from MPI_Init to MPI_Finalize."""

    recorded: float
    predicted: float
    real: float


@dataclass
class Round:
    times: dict[str, Times]
    # The percentage by which the slowest reading of the gauge exceeds the fastest.
    drift: float


def error(rounds: list[Round], name: str) -> float:
    times = [it.times[name] for it in rounds]
    return 100 * (statistics.median(it.predicted for it in times) / statistics.median(it.real for it in times) - 1)


def row(rounds: list[Round], name: str) -> str:
    columns = zip(*(astuple(it.times[name]) for it in rounds), strict=True)
    times = " | ".join(f"{statistics.median(it):.3f} s ({min(it):.3f} to {max(it):.3f})" for it in columns)
    return f"| {name} | {times} | {error(rounds, name):+.1f}% |"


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

    def gauge(self) -> float:
        return float(self.run(*TCP, "./gauge"))

    def make_round(self) -> Round:
        for name, program in PROGRAMS.items():
            self.run(self.mpisim, "record", "-o", f"{name}.jsonl", "--", *SHARED_MEMORY, *program)
        readings = [self.gauge()]
        self.run(self.mpisim, "calibrate", "-o", "tcp.toml", "--", *TCP)
        readings.append(self.gauge())
        real = {name: self.time_over_tcp(program) for name, program in PROGRAMS.items()}
        readings.append(self.gauge())
        times = {}
        for name in PROGRAMS:
            ran = json.loads(self.run(self.mpisim, "run", f"{name}.jsonl", "--platform", "tcp.toml", "--json"))
            times[name] = Times(ran["measured"], ran["makespan"], real[name])
        return Round(times, 100 * (max(readings) / min(readings) - 1))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("mpisim", type=Path)
    parser.add_argument("--rounds", type=int, default=5, help="predictions and real runs of each program")
    parser.add_argument("--limit", type=float, default=10.0, help="the error allowed, in percent")
    parser.add_argument("--drift", type=float, default=8.0, help="the change of speed allowed in a round, in percent")
    parser.add_argument("--seconds", type=float, default=300.0, help="when to give up")
    parser.add_argument("--keep", type=Path, help="a folder to work in, which is not removed")
    options = parser.parse_args()

    rounds: list[Round] = []
    load = os.getloadavg()[0]
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        folder.mkdir(exist_ok=True)
        bench = Bench(str(options.mpisim.resolve()), folder, time.monotonic() + options.seconds)
        for source in (EXCHANGE, GAUGE):
            bench.run("mpicc.openmpi", "-O2", str(source), "-o", source.stem)
        bench.run("mpicc.openmpi", "-O2", "-shared", "-fPIC", str(STOPWATCH), "-o", "stopwatch.so")
        # Brings LAMMPS into the page cache, so that reading it is not recorded as computation.
        bench.run(*SHARED_MEMORY, *LAMMPS)
        while len(steady := [it for it in rounds if it.drift <= options.drift]) < options.rounds:
            rounds.append(bench.make_round())
            print(f"round {len(rounds)}: the speed changed by {rounds[-1].drift:.1f}%", file=sys.stderr)

    print("| program | recorded, shared memory | predicted, TCP | real, TCP | error |")
    print("| --- | --- | --- | --- | --- |", *(row(steady, name) for name in PROGRAMS), sep="\n")
    errors = " and ".join(f"{error(rounds[: options.rounds], name):+.1f}%" for name in PROGRAMS)
    print(f"\nThe speed changed in {len(rounds) - len(steady)} of {len(rounds)} rounds.", end=" ")
    print(f"The first {options.rounds}, steady or not, give {errors}.")
    print(f"The load average was {load:.1f} at the start, on {os.cpu_count()} cores.")
    return int(any(abs(error(steady, name)) > options.limit for name in PROGRAMS))


if __name__ == "__main__":
    sys.exit(main())
