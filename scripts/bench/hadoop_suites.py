"""Times Streaming jobs against Java and Python ones, on Hadoop's local runner and on one-node YARN."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace

from report import print_comparison, print_header
from settings import BENCH_DIRECTORY, ROOT, Settings
from timing import OUTPUT, Benchmark, Candidate, clear_output
from validation import ResultValidator
from workload import Workload
from workloads.flags import MAIN
from workloads.flags_data import ensure_files

JARS = ROOT / "target/hadoop/3.4.2"
# With the default poll interval, a job's time would be rounded up to whole seconds.
POLL_OPTION = "-D mapreduce.client.progressmonitor.pollinterval=50"


def fetch_streaming_jar() -> str:
    """Fetches Hadoop if necessary, sets `HADOOP_STREAMING_JAR`, and returns the jar's path."""
    subprocess.run([ROOT / "tests/hadoop/fetch"], check=True)
    os.environ["HADOOP_STREAMING_JAR"] = jar = str(JARS / "hadoop-streaming-3.4.2.jar")
    return jar


def build_benchmark(workload: Workload, settings: Settings) -> Benchmark:
    return Benchmark(min(settings.runs, 3), ResultValidator(workload.order))


def build_job_args(workload: Workload) -> str:
    assert workload.flags
    return workload.flags.build_args()


def clear_cluster() -> None:
    clear_output()
    subprocess.run(["hadoop", "fs", "-rm", "-r", "-f", str(OUTPUT)], check=True, capture_output=True)


def fetch_from_cluster() -> None:
    subprocess.run(["hadoop", "fs", "-get", str(OUTPUT), str(OUTPUT)], check=True)


def run_hadoop_suite(settings: Settings, on_cluster: bool) -> None:
    jar = fetch_streaming_jar()
    subprocess.run(
        ["javac", "-nowarn", "-cp", f"{JARS}/*", "-d", "classes", BENCH_DIRECTORY / "hadoop/Baseline.java"], check=True
    )
    subprocess.run(["jar", "--create", "--file", "baseline.jar", "-C", "classes", "."], check=True)
    print_header("Job", "Tool", "Seconds", "Ratio to mapjoin", "MB (client)")
    for workload, job, stdin in [(MAIN[0], "latest", "ratings10.txt"), (MAIN[4], "replace", "order10.txt")]:
        table = workload.inputs["b"].file
        ensure_files(f"{stdin} {table}", settings.scale)
        if on_cluster:
            subprocess.run(f"hadoop fs -mkdir -p . && hadoop fs -put {stdin} {stdin}", shell=True, check=True)
        dry_run = f"mapjoin hadoop --dry-run {POLL_OPTION} --input {stdin} --output {OUTPUT} {build_job_args(workload)}"
        python = f"-files {BENCH_DIRECTORY}/hadoop/baseline.py,{table} -input {stdin} -output {OUTPUT} -mapper '{sys.executable} baseline.py {job} {table}'"
        if workload.is_sorted:
            comparator = (
                "mapreduce.job.output.key.comparator.class=org.apache.hadoop.mapred.lib.KeyFieldBasedComparator"
            )
            python = f"-D {comparator} -D mapreduce.partition.keycomparator.options=-k1,1nr {python} -reducer '{sys.executable} baseline.py top'"
        reducers = f"-numReduceTasks {int(workload.is_sorted)}"
        candidates = {
            "mapjoin": Candidate(
                subprocess.run(dry_run, shell=True, check=True, stdout=subprocess.PIPE, text=True).stdout
            ),
            "Java": Candidate(
                f"hadoop jar baseline.jar Baseline {POLL_OPTION} -files {table} {job} {table} {stdin} {OUTPUT}"
            ),
            "Python": Candidate(f"hadoop jar {jar} {POLL_OPTION} {python} {reducers}"),
            "`wc -l`": Candidate(
                f"hadoop jar {jar} {POLL_OPTION} -input {stdin} -output {OUTPUT} -mapper 'wc -l' {reducers}",
                validates_output=False,
            ),
        }
        benchmark = build_benchmark(workload, settings)
        if on_cluster:
            benchmark = replace(benchmark, clear=clear_cluster, fetch=fetch_from_cluster)
        print_comparison(workload.title, benchmark.run_or_exit(candidates))


def run_on_yarn(suite: Callable[[], None]) -> None:
    fetch_streaming_jar()
    # Tasks get the full compiler, as they would on a real cluster.
    environment = os.environ | {"CLUSTER_TASK_OPTIONS": ""}
    with (
        tempfile.TemporaryDirectory() as home,
        subprocess.Popen(
            [ROOT / "tests/hadoop/cluster", home], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment
        ) as cluster,
    ):
        if cluster.stdout is None or cluster.stdout.readline() != b"ready\n":
            raise SystemExit("the cluster did not start")
        os.environ["HADOOP_CONF_DIR"] = f"{home}/conf"
        suite()
        del os.environ["HADOOP_CONF_DIR"]
