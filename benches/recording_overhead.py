#!/usr/bin/env python3
"""How much recording slows LAMMPS.

The melt is an ordinary example, and the Couette flow calls MPI more than once a microsecond. A machine's speed
can drift by far more than recording costs, so a plain and a recorded job are launched together and take short
turns at the same steps, each stopped while the other runs. A launch gives the median ratio of their loop times.
The result is the median over the launches, with its 95% confidence interval. Exits with 1 if a median is over
the limit. Use one quiet machine with a core for each rank.

    benches/recording_overhead.py target/release/mpisim
"""

import argparse
import math
import os
import re
import shlex
import signal
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

EXAMPLES = Path("/usr/share/lammps/examples")
# Each example's script, and the steps in a turn. In one, the flow fills about a window of its spool.
CASES = {"melt": ("melt/in.melt", 30), "couette": ("flow/in.flow.couette", 3000)}
ALLOW_ROOT = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
LAMMPS = ["sh", "-c", "echo $$ >> ranks; exec lmp -log none"]
TURNS = 12


@dataclass
class Job:
    """A LAMMPS that reads its commands from us."""

    launcher: subprocess.Popen[str]
    folder: Path

    def signal(self, number: int) -> None:
        for rank in (self.folder / "ranks").read_text().split():
            os.kill(int(rank), number)

    def loop_seconds(self, commands: str) -> float:
        """Gives it commands that end with a `run`, and stops its ranks once that is over."""
        assert self.launcher.stdin and self.launcher.stdout
        print(commands, file=self.launcher.stdin, flush=True)
        said = []
        for line in self.launcher.stdout:
            if found := re.match(r"Loop time of (\S+)", line):
                self.signal(signal.SIGSTOP)
                return float(found[1])
            said.append(line)
        sys.exit(f"LAMMPS ended early:\n{''.join(said)}")

    def turn(self, steps: int) -> float:
        self.signal(signal.SIGCONT)
        return self.loop_seconds(f"run {steps} post no")


@contextmanager
def launched(command: list[str], setup: str) -> Iterator[Job]:
    with tempfile.TemporaryDirectory() as folder:
        pipe, variables = subprocess.PIPE, os.environ | ALLOW_ROOT
        launcher = subprocess.Popen(
            command, cwd=folder, env=variables, text=True, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT
        )
        job = Job(launcher, Path(folder))
        job.loop_seconds(f"{setup}\nthermo 0\nrun 0 post no")
        try:
            yield job
        finally:
            job.signal(signal.SIGCONT)
            said, _ = launcher.communicate("quit\n")
        if launcher.returncode != 0:
            sys.exit(f"{shlex.join(command)} failed:\n{said}")


def slowdown(commands: list[list[str]], case: str, first: int) -> float:
    """The percentage by which the second command is slower, in one launch of each."""
    script, steps = CASES[case]
    setup = re.sub(r"^run\b.*", "", (EXAMPLES / script).read_text(), flags=re.MULTILINE)
    ratios, order = [], [first, 1 - first]
    with ExitStack() as stack:
        jobs = {which: stack.enter_context(launched(commands[which], setup)) for which in order}
        for _ in range(TURNS):
            seconds = {which: jobs[which].turn(steps) for which in order}
            ratios.append(seconds[1] / seconds[0])
            order.reverse()
    return 100 * (statistics.median(ratios) - 1)


def interval(values: list[float]) -> tuple[float, float]:
    """The order statistics that hold the true median with 95% confidence, given six values or more."""
    count, ordered = len(values), sorted(values)
    outside = 0
    while sum(math.comb(count, below) for below in range(outside + 2)) <= 0.025 * 2**count:
        outside += 1
    return ordered[outside], ordered[-1 - outside]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("mpisim", type=Path)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES), help="the examples to run")
    parser.add_argument("--launch", default="mpirun.openmpi -np 2", help="the launcher and its flags")
    parser.add_argument("--launches", type=int, default=15, help="pairs of jobs for each example; at least 6")
    parser.add_argument("--limit", type=float, default=5.0, help="the slowdown allowed, in percent")
    parser.add_argument("--control", action="store_true", help="record neither job, to show the method's own error")
    options = parser.parse_args()

    plain = [*shlex.split(options.launch), *LAMMPS]
    recorded = plain if options.control else [str(options.mpisim.resolve()), "record", "-o", "t.jsonl", "--", *plain]
    medians = []
    for case in options.cases:
        values = [slowdown([plain, recorded], case, launch % 2) for launch in range(options.launches)]
        low, high = interval(values)
        medians.append(statistics.median(values))
        print(f"{case}: {medians[-1]:+.1f}% ({low:+.1f}% to {high:+.1f}%), from", *(f"{it:+.1f}" for it in values))
    return int(max(medians) > options.limit)


if __name__ == "__main__":
    sys.exit(main())
