"""Runs the benchmark's suites and prints each as a Markdown table. scripts/bench.sh starts it."""

import argparse
import os
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path

import chart
import workloads
from client_suites import compare_with_spark, run_client_suite
from engine_suites import compare_builds, compare_engines, compare_thread_counts
from hadoop_suites import run_hadoop_suite, run_on_yarn
from peer import ENGINES
from pipe_suite import run_pipe_suite
from settings import Settings
from workload import Workload

THREAD_WORKLOADS = "main-latest main-skus tpch-01 tpch-09 star-profit groups-100k groups-10m groups-distinct stations"
SPARK_WORKLOADS = "tpch-01 tpch-05 tpch-13 tpch-18"


def build_suites(
    settings: Settings, other_build: Path | None, ratios: dict[str, dict[str, float]]
) -> dict[str, Callable[[], None]]:
    """Returns each suite's runner by name. The suites that compare with other engines record into `ratios`."""

    def run_suite(suite: str) -> None:
        selected = workloads.SUITES[suite](settings.scale)
        if other_build:
            compare_builds(selected, settings, other_build)
        else:
            ratios[suite] = compare_engines(selected, settings, with_mean=suite in ["tpch", "star", "groups", "shapes"])

    def find_workloads(names: str) -> list[Workload]:
        return [workloads.find_workload(name, settings.scale) for name in names.split()]

    return {suite: partial(run_suite, suite) for suite in workloads.SUITES} | {
        "threads": lambda: compare_thread_counts(find_workloads(THREAD_WORKLOADS), settings),
        "pipe": lambda: run_pipe_suite(settings),
        "hadoop": lambda: run_hadoop_suite(settings, on_cluster=False),
        "yarn": lambda: run_on_yarn(lambda: run_hadoop_suite(settings, on_cluster=True)),
        "client": lambda: run_on_yarn(lambda: run_client_suite(settings, other_build)),
        "spark": lambda: run_on_yarn(lambda: compare_with_spark(find_workloads(SPARK_WORKLOADS), settings)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench.sh")
    parser.add_argument("suites", nargs="*", help="see the top of bench.sh (default: all)")
    parser.add_argument("--home", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--scale", type=float, default=1.0, help="a fraction of the default number of rows")
    parser.add_argument("--only", default="", help="a pattern for the workloads' names or titles")
    parser.add_argument("--chart", type=Path, help="draw the ratios to the other engines in this SVG file")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--against", type=Path, help="time the programs in this directory instead of the other engines")
    mode.add_argument(
        "--saved-peers", action="store_true", help="reuse the other engines' timings and results from their last run"
    )
    mode.add_argument("--prepare", action="store_true", help="write the data and the .sql files, and time nothing")
    arguments = parser.parse_args()
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")
    settings = Settings(arguments.runs, arguments.scale, arguments.only, arguments.saved_peers)
    ratios: dict[str, dict[str, float]] = {}
    runners = build_suites(settings, arguments.against and arguments.against.resolve(), ratios)
    selected = arguments.suites or list(runners)
    if not set(selected) <= set(runners):
        parser.error(f"the suites are {', '.join(runners)}")
    if arguments.chart and (arguments.against or arguments.prepare or workloads.SUITES.keys().isdisjoint(selected)):
        parser.error(f"--chart needs a comparison with the other engines, in some of {', '.join(workloads.SUITES)}")
    chart_file = arguments.chart and arguments.chart.resolve()
    directory = arguments.home.resolve() / f"data-{arguments.scale:g}"
    directory.mkdir(parents=True, exist_ok=True)
    os.chdir(directory)

    if arguments.prepare:
        for suite in filter(workloads.SUITES.__contains__, selected):
            print(
                *(workload.name for workload in settings.select_workloads(workloads.SUITES[suite](settings.scale))),
                flush=True,
            )
        return
    versions = ", ".join(f"{engine} {version(engine)}" for engine in ENGINES)
    print(f"{versions}, {os.cpu_count()} cores, median of {settings.runs} runs (at most 3 on Hadoop)")
    if settings.saved_peers:
        print("The other engines' timings in brackets are from an EARLIER RUN. Those with none saved are timed now.")
    for suite in selected:
        print(f"\n## {suite}")
        runners[suite]()
        settings.footnotes.flush()
    if settings.footnotes.failed:
        raise SystemExit("\nSome commands failed or gave a wrong result. See the notes under the tables.")
    if chart_file:
        chart_file.write_text(chart.render_chart(ratios), encoding="utf-8")


if __name__ == "__main__":
    main()
