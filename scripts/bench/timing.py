"""Times shell commands round-robin, and validates their results."""

import resource
import shutil
import signal
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from validation import ResultMismatch, ResultValidator

# Every command writes its result here: a file, or a directory of part files.
OUTPUT = Path("output")


@dataclass(frozen=True)
class Candidate:
    command: str
    # Equivalent commands. The first round times all of them, and later rounds only the fastest.
    alternatives: Sequence[str] = ()
    # Whether the command prints its own time, excluding start-up.
    reports_own_time: bool = False
    # False for a baseline that does a different job, whose output is not validated.
    validates_output: bool = True


@dataclass(frozen=True)
class Measurement:
    seconds: float
    cpu_seconds: float
    megabytes: float


@dataclass
class RunFailure(Exception):
    reason: str
    wrong_answer: bool = False


Outcome = Measurement | RunFailure


def clear_output() -> None:
    shutil.rmtree(OUTPUT, ignore_errors=True)
    OUTPUT.unlink(missing_ok=True)


def get_children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_once(command: str, reports_own_time: bool) -> Measurement:
    args = ["/usr/bin/time", "--format=%M", "--output=peak", "bash", "-o", "pipefail", "-c", command]
    start, cpu_start = time.perf_counter(), get_children_cpu_seconds()
    process = subprocess.run(args, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", check=False)
    seconds, cpu_seconds = time.perf_counter() - start, get_children_cpu_seconds() - cpu_start
    if process.returncode - 128 in [signal.SIGALRM, signal.SIGXCPU]:
        raise RunFailure("timed out")
    if process.returncode != 0:
        raise RunFailure(f"status {process.returncode}: {process.stderr.strip()[-1500:]}")
    return Measurement(
        float(process.stdout) if reports_own_time else seconds, cpu_seconds, int(Path("peak").read_text()) / 1024
    )


@dataclass(frozen=True)
class Benchmark:
    runs: int
    validator: ResultValidator
    # Memory to pre-fault before each run. A VM returns idle memory to its host, which slows the next allocation.
    prefault_gib: float = 2
    # The same applies to the page cache, so these files are read before each run.
    inputs: Sequence[str] = ()
    clear: Callable[[], None] = clear_output
    fetch: Callable[[], None] = lambda: None

    def run(self, candidates: dict[str, Candidate]) -> dict[str, Outcome]:
        """Returns each candidate's median times and the peak memory of its largest process. Failed ones stop early."""
        commands: dict[str, str] = {}
        results: dict[str, list[Measurement]] = {name: [] for name in candidates}
        failures: dict[str, RunFailure] = {}
        for _ in range(self.runs):
            for name, candidate in candidates.items():
                try:
                    if name in commands:
                        results[name].append(self.time_command(commands[name], candidate))
                    elif name not in failures:
                        commands[name], first = self.select_fastest_command(candidate)
                        results[name].append(first)
                except RunFailure as failure:
                    failures[name] = failure
                    commands.pop(name, None)
        self.clear()
        return {name: failures.get(name) or aggregate_runs(results[name]) for name in candidates}

    def run_or_exit(self, candidates: dict[str, Candidate]) -> dict[str, Measurement]:
        results = {}
        for name, outcome in self.run(candidates).items():
            if isinstance(outcome, RunFailure):
                raise SystemExit(f"{candidates[name].command}: {outcome.reason}")
            results[name] = outcome
        return results

    def time_command(self, command: str, candidate: Candidate) -> Measurement:
        self.clear()
        np.ones(int(self.prefault_gib * 2**30), np.uint8)
        subprocess.run(["cat", "/dev/null", *self.inputs], stdout=subprocess.DEVNULL, check=True)
        return run_once(command, candidate.reports_own_time)

    def select_fastest_command(self, candidate: Candidate) -> tuple[str, Measurement]:
        """Returns the candidate's fastest command with a correct result, and its measurement."""
        successes, failures = [], []
        for command in [candidate.command, *candidate.alternatives]:
            try:
                result = self.time_command(command, candidate)
                if candidate.validates_output:
                    self.fetch()
                    self.validator.check_output(OUTPUT)
                successes.append((command, result))
            except ResultMismatch as mismatch:
                raise RunFailure(f"wrong result: {mismatch}", wrong_answer=True) from mismatch
            except RunFailure as failure:
                failures.append(failure)
        if not successes:
            raise failures[0]
        return min(successes, key=lambda entry: entry[1].seconds)


def aggregate_runs(runs: list[Measurement]) -> Measurement:
    return Measurement(
        statistics.median(run.seconds for run in runs),
        statistics.median(run.cpu_seconds for run in runs),
        max(run.megabytes for run in runs),
    )
