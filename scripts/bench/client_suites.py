"""Times whole `mapjoin hadoop` commands with default settings, on files in the HDFS of one-node YARN."""

import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from dataset import MILLION
from hadoop_suites import build_benchmark, build_job_args, clear_cluster, fetch_from_cluster
from report import compute_ratio, format_number, get_seconds, print_header, print_row
from settings import BENCH_DIRECTORY, Settings
from timing import OUTPUT, Candidate, Outcome, clear_output
from workload import Workload
from workloads import find_workload

SMALL_FILE_COUNT = 40


def resize_workload(base_name: str, name: str, title: str, row_count: int) -> Workload:
    """Returns the workload `base_name` with a streamed input of `row_count` rows."""
    workload = find_workload(base_name, 1)
    alias, dataset = next(iter(workload.inputs.items()))
    dataset = replace(dataset, file=name + Path(dataset.file).suffix, rows=row_count)
    return replace(workload, name=name, title=title, inputs=workload.inputs | {alias: dataset})


def upload_files(*paths: str) -> None:
    subprocess.run(["hadoop", "fs", "-mkdir", "-p", "."], check=True)
    subprocess.run(["hadoop", "fs", "-put", "-f", *paths, "."], check=True)


def split_into_directory(path: Path) -> None:
    """Replaces the file `path` with a directory of its lines in `SMALL_FILE_COUNT` files."""
    if path.is_file():
        whole = path.rename(f"{path}.whole")
        path.mkdir()
        subprocess.run(["split", "-n", f"l/{SMALL_FILE_COUNT}", whole, f"{path}/"], check=True)
        whole.unlink()


def format_speedup(outcomes: dict[str, Outcome], baseline: str) -> str:
    return format_number(compute_ratio(get_seconds(outcomes.get(baseline)), get_seconds(outcomes["this"])), 2)


def run_client_suite(settings: Settings, other_build: Path | None) -> None:
    """Compares `mapjoin hadoop` with `mapjoin local`, and with that of any `other_build`."""
    workloads = [
        resize_workload("main-latest", "client-large", "Latest 10 of 200 million rows", 200 * MILLION),
        resize_workload("groups-10m", "client-groups", "20 million groups of six keys", 20 * MILLION),
        resize_workload("main-latest", "client-small", "Latest 10 of 1,000 rows", 1000),
        resize_workload("main-latest", "client-files", "Latest 10 of 2 million rows in 40 files", 2 * MILLION),
    ]
    print_header("Job", "Interface", "`mapjoin local`", "`mapjoin hadoop`", "Other build", "Speedup")
    for workload in settings.select_workloads(workloads):
        if workload.name == "client-files":
            split_into_directory(Path(workload.streamed))
        upload_files(*(dataset.file for dataset in workload.inputs.values()))
        # A large result stays on HDFS.
        is_printed = workload.is_sorted
        destination = f"> {OUTPUT}" if is_printed else f"--output {OUTPUT}"
        arguments = {"SQL": f"{destination} --sql {workload.sql_file}"}
        if workload.name == "client-large":
            arguments["flags"] = f"{destination} --input {workload.streamed} {build_job_args(workload)}"
        benchmark = build_benchmark(workload, settings)
        if not is_printed:
            benchmark = replace(benchmark, clear=clear_cluster, fetch=fetch_from_cluster)
        for interface, argument_line in arguments.items():
            command = f"mapjoin hadoop -q {argument_line}"
            candidates = {"this": Candidate(command)}
            if other_build:
                directory = shlex.quote(str(other_build))
                candidates["other"] = Candidate(f"export MAPJOIN_BIN={directory} PATH={directory}:$PATH; {command}")
            local_benchmark = replace(benchmark, clear=clear_output, fetch=lambda: None)
            outcomes = local_benchmark.run({"local": Candidate(f"mapjoin local -q {argument_line}")})
            outcomes |= benchmark.run(candidates)
            cells = [
                settings.footnotes.format_cell(f"{workload.name}, {interface}, {name}", outcomes.get(name))
                for name in ["local", "this", "other"]
            ]
            print_row(workload.title, interface, *cells, format_speedup(outcomes, "other"))


def write_spark_script(workload: Workload) -> Path:
    statements, script = [], Path(f"{workload.name}.spark.sql")
    for name, dataset in workload.inputs.items():
        schema = dataset.get_schema(workload.exact).items()
        columns = ", ".join(f"{column} {sql_type.replace('VARCHAR', 'STRING')}" for column, sql_type in schema)
        options = f"path '{dataset.file}', sep '{dataset.delimiter}', header '{dataset.header}'"
        statements.append(f"CREATE TEMPORARY VIEW {name} ({columns}) USING csv OPTIONS ({options})")
    script.write_text(";\n".join([*statements, workload.sql]))
    return script


def compare_with_spark(workloads: list[Workload], settings: Settings) -> None:
    """Spark reads the same files on HDFS, but in its local mode, so it does not wait for YARN."""
    print_header("Workload", "`mapjoin hadoop`", "Spark SQL", "Speedup")
    uploaded_files: set[str] = set()
    for workload in settings.select_workloads(workloads):
        if new_files := {dataset.file for dataset in workload.inputs.values()} - uploaded_files:
            upload_files(*new_files)
            uploaded_files |= new_files
        spark = shlex.join([sys.executable, str(BENCH_DIRECTORY / "spark_sql.py"), str(write_spark_script(workload))])
        candidates = {
            "Spark SQL": Candidate(f"{spark} > {OUTPUT}"),
            "this": Candidate(f"mapjoin hadoop -q --sql {workload.sql_file} > {OUTPUT}"),
        }
        outcomes = build_benchmark(workload, settings).run(candidates)
        cells = [
            settings.footnotes.format_cell(f"{workload.name}, {name}", outcomes[name]) for name in ["this", "Spark SQL"]
        ]
        print_row(f"{workload.name}: {workload.title}", *cells, format_speedup(outcomes, "Spark SQL"))
