"""Times the two programs on one thread against standard pipeline tools."""

import statistics
import subprocess
import time

from report import print_comparison, print_header
from settings import ROOT, Settings
from timing import OUTPUT, Benchmark, Candidate
from validation import ANY_ORDER, ResultValidator
from workloads.flags_data import ensure_files


def run_pipe_suite(settings: Settings) -> None:
    ensure_files("order.txt pd.txt ascending.txt descending.txt", settings.scale)
    print_header("Job", "Tool", "Seconds", "Ratio to mapjoin", "MB")
    tools = {
        "mapjoin": "join-mapper --threads 1 --table pd.txt --on 2=1",
        "tsv-join": "tsv-join --filter-file pd.txt --key-fields 1 --data-fields 2 --append-fields 2",
        "mawk": r"""mawk -F '\t' 'NR == FNR { name[$1] = $2; next } $2 in name { print $0 "\t" name[$2] }' pd.txt -""",
    }
    benchmark = Benchmark(settings.runs, ResultValidator(ANY_ORDER))
    print_comparison(
        "Add names",
        benchmark.run_or_exit({name: Candidate(f"cat order.txt | {tool} > {OUTPUT}") for name, tool in tools.items()}),
    )
    for order in ["ascending", "descending"]:
        candidates = {
            "mapjoin": Candidate(f"cat {order}.txt | topn-reducer > {OUTPUT}"),
            "`wc -l`": Candidate(f"cat {order}.txt | wc -l", validates_output=False),
        }
        print_comparison(
            f"Top 10 of {order} lines", Benchmark(settings.runs, ResultValidator(ANY_ORDER)).run_or_exit(candidates)
        )

    samples, durations = ROOT / "testdata", []
    for _ in range(200):
        start = time.perf_counter()
        subprocess.run(
            "join-mapper --table pd.txt --on 2=1 < order.txt | topn-reducer",
            shell=True,
            cwd=samples,
            check=True,
            stdout=subprocess.DEVNULL,
        )
        durations.append(time.perf_counter() - start)
    print(f"\nA tiny job, with both programs and their shell: {statistics.median(durations) * 1000:.1f} ms")
