"""Times workloads against other engines, against another build, and on more threads."""

import shlex
import statistics
import sys
from pathlib import Path

import baseline_cache
import commands
import peer
from commands import LOCAL, PIPE
from report import compute_ratio, format_megabytes, format_number, get_seconds, print_header, print_row
from settings import BENCH_DIRECTORY, Settings
from timing import OUTPUT, Benchmark, Candidate, Measurement, Outcome
from validation import ResultValidator
from workload import Workload

CPU_LIMIT_SECONDS = 120


def build_engine_candidate(engine: str, workload: Workload, scale: float) -> Candidate:
    first, *others = (
        shlex.join(
            [sys.executable, str(BENCH_DIRECTORY / "peer.py"), engine, mode, workload.name, str(scale), str(OUTPUT)]
        )
        for mode in peer.list_modes(engine, workload)
    )
    return Candidate(first, others, reports_own_time=True)


def build_mapjoin_candidate(command: str, settings: Settings) -> Candidate:
    # With a CPU limit, a bad plan fails and the suite continues.
    return Candidate(f"ulimit -S -c 0 -t {CPU_LIMIT_SECONDS * max(1, settings.scale):.0f}; {command}")


def build_benchmark(
    workload: Workload, validator: ResultValidator, settings: Settings, quick: bool = False
) -> Benchmark:
    # Pre-faulting memory takes longer than most runs, and a small job needs little.
    prefault_gib = 0 if quick else min(2, 20 * settings.scale)
    return Benchmark(
        settings.runs, validator, prefault_gib, inputs=[dataset.file for dataset in workload.inputs.values()]
    )


def benchmark_engines(
    workload: Workload, candidates: dict[str, Candidate], settings: Settings
) -> tuple[dict[str, Outcome], str]:
    """Returns the outcomes of `candidates` and of the other engines, and the timestamp of any cached ones."""
    validator = ResultValidator(workload.order)
    if settings.saved_peers and (record := baseline_cache.load_baseline(workload, validator)):
        return record[0] | build_benchmark(workload, validator, settings, quick=True).run(candidates), record[1]
    engines = {engine: build_engine_candidate(engine, workload, settings.scale) for engine in peer.ENGINES}
    outcomes = build_benchmark(workload, validator, settings).run(engines | candidates)
    if any(isinstance(outcomes[engine], Measurement) for engine in engines):
        baseline_cache.save_baseline(workload, outcomes, validator)
    else:
        settings.footnotes.lines.append(f"{workload.name}: no other engine ran it, so the result is unchecked")
        settings.footnotes.failed = True
    return outcomes, ""


def compare_engines(workloads: list[Workload], settings: Settings, with_mean: bool = False) -> dict[str, float]:
    """Returns the ratios of `mapjoin local`, by their rows' labels."""
    modes, footnotes = commands.list_modes(workloads), settings.footnotes
    print_header("Workload", *modes, *peer.ENGINES, "Ratio", "Pipe's ratio", "MB: mapjoin, Polars")
    table: list[list[float | None]] = []
    saved_times, local_ratios = [], {}
    for workload in settings.select_workloads(workloads):
        rows = commands.build_commands(workload)
        candidates = {
            f"{label}, {mode}": build_mapjoin_candidate(item, settings)
            for label in rows
            for mode, item in rows[label].items()
        }
        outcomes, saved_time = benchmark_engines(workload, candidates, settings)
        engine_outcomes = [outcomes[engine] for engine in peer.ENGINES]
        engine_cells = [
            footnotes.format_cell(f"{workload.name}, {item}", outcomes[item], may_fail=True) for item in peer.ENGINES
        ]
        if saved_time:
            saved_times.append(saved_time)
            engine_cells = [f"({cell})" for cell in engine_cells]
        fastest = min(filter(None, map(get_seconds, engine_outcomes)), default=None)
        for label in rows:
            mapjoin_outcomes = {mode: outcomes.get(f"{label}, {mode}") for mode in modes}
            ratios = [compute_ratio(fastest, get_seconds(mapjoin_outcomes[mode])) for mode in [LOCAL, PIPE]]
            cells = [footnotes.format_cell(f"{label}, {mode}", outcome) for mode, outcome in mapjoin_outcomes.items()]
            memory = f"{format_megabytes(mapjoin_outcomes[LOCAL])}, {format_megabytes(outcomes['Polars'])}"
            print_row(label, *cells, *engine_cells, *(format_number(value, 2) for value in ratios), memory)
            table.append([*map(get_seconds, [*mapjoin_outcomes.values(), *engine_outcomes]), *ratios])
            if ratios[0]:
                local_ratios[label] = ratios[0]
    if with_mean and table:
        *times, local, pipe = zip(*table)
        print_row(
            "Geometric mean",
            *(format_mean(column, 3) for column in times),
            format_mean(local, 2),
            format_mean(pipe, 2),
            "",
        )
    if saved_times:
        footnotes.lines.append(f"The figures in brackets are from an earlier run, the oldest at {min(saved_times)}.")
    return local_ratios


def format_mean(column: tuple[float | None, ...], decimals: int) -> str:
    values = [value for value in column if value]
    mean = format_number(statistics.geometric_mean(values) if values else None, decimals)
    return f"{mean} (of {len(values)})" if 0 < len(values) < len(column) else mean


def compare_builds(workloads: list[Workload], settings: Settings, other: Path) -> None:
    print_header("Workload", "Command", "This build", "Other build", "This over other", "MB: this, other")
    for workload in settings.select_workloads(workloads):
        benchmark = build_benchmark(workload, ResultValidator(workload.order), settings)
        for label, modes in commands.build_commands(workload).items():
            for mode, command in modes.items():
                builds = {"other": f"PATH={shlex.quote(str(other))}:$PATH; {command}", "this": command}
                outcomes = benchmark.run(
                    {build: build_mapjoin_candidate(item, settings) for build, item in builds.items()}
                )
                cells = [
                    settings.footnotes.format_cell(f"{label}, {mode}, {item} build", outcomes[item])
                    for item in ["this", "other"]
                ]
                current, baseline = outcomes["this"], outcomes["other"]
                memory = f"{format_megabytes(current)}, {format_megabytes(baseline)}"
                print_row(
                    label,
                    mode,
                    *cells,
                    format_number(compute_ratio(get_seconds(current), get_seconds(baseline)), 2),
                    memory,
                )


def compare_thread_counts(workloads: list[Workload], settings: Settings) -> None:
    print_header("Workload", "Seconds: 2 threads", "16", "CPU seconds: 2 threads", "16", "CPU: 16 over 2", "MB: 2, 16")
    for workload in settings.select_workloads(workloads):
        candidates = {
            f"{count} threads": build_mapjoin_candidate(
                commands.build_local_command(workload, f"--threads {count}"), settings
            )
            for count in [2, 16]
        }
        outcomes = build_benchmark(workload, ResultValidator(workload.order), settings, quick=settings.saved_peers).run(
            candidates
        )
        few, many = (item.cpu_seconds if isinstance(item, Measurement) else None for item in outcomes.values())
        print_row(
            f"{workload.name}: {workload.title}",
            *(
                settings.footnotes.format_cell(f"{workload.name}, {name}", outcome)
                for name, outcome in outcomes.items()
            ),
            format_number(few, 3),
            format_number(many, 3),
            format_number(compute_ratio(many, few), 2),
            ", ".join(map(format_megabytes, outcomes.values())),
        )
