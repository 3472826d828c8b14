#!/usr/bin/env python3
"""Compares mapjoin with DuckDB on random queries and tables, in one process and as map and reduce phases."""

import argparse
import os
import shutil
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain, groupby
from multiprocessing import get_context
from pathlib import Path
from random import Random
from threading import Timer

import duckdb
from comparison import describe_mismatch
from dialects import render_for_duckdb, render_for_mapjoin
from queries import QueryGenerator
from runner import CheckFailure, ProgramRunner
from tables import make_tables

QUERIES_PER_BATCH = 100
# A generated join of joins has no size bound, and Python holds both results in memory.
MAX_ROWS = 1_000_000
TIMEOUT_SECONDS = 30
SETTINGS = [
    "ieee_floating_point_ops = false",
    "error_on_division_by_zero = false",
    "TimeZone = 'UTC'",
    "threads = 1",
    "enable_progress_bar = false",
]


def connect_duckdb():
    connection = duckdb.connect()
    for setting in SETTINGS:
        connection.execute(f"SET {setting}")
    return connection


def run_duckdb(text, connection):
    """Runs `text` on DuckDB. Raises `duckdb.Error` after `TIMEOUT_SECONDS`, since a rare query takes minutes."""
    timer = Timer(TIMEOUT_SECONDS, connection.interrupt)
    timer.start()
    try:
        return connection.execute(render_for_duckdb(text)).fetchmany(MAX_ROWS + 1)
    finally:
        timer.cancel()


def run_duckdb_unoptimized(text, connection):
    """Runs `text` without DuckDB's optimiser, which can wrongly fold an EXISTS over a LEFT JOIN to false."""
    connection.execute("PRAGMA disable_optimizer")
    try:
        return run_duckdb(text, connection)
    except duckdb.Error as error:
        raise CheckFailure(f"the rows differ, and without its optimiser DuckDB fails: {error}") from error
    finally:
        connection.execute("PRAGMA enable_optimizer")


def check_query(text, select, random, runner, connection):
    """Returns a label for the checks that ran, or raises `CheckFailure`."""
    try:
        expected = run_duckdb(text, connection)
    except duckdb.Error:
        return "that DuckDB cannot run"
    if len(expected) > MAX_ROWS:
        return "with too many rows to compare"

    def assert_rows_match(rows, mode, distinguishes_null):
        def compare_with(others):
            return describe_mismatch(
                rows, others, list(select.get_column_types().values()), select.is_ordered, distinguishes_null
            )

        mismatch = compare_with(expected)
        if mismatch and compare_with(run_duckdb_unoptimized(text, connection)):
            raise CheckFailure(f"{mode}: {mismatch}")
        if mismatch:
            print(f"DuckDB's optimiser changes its result for {render_for_mapjoin(text)}", flush=True)

    as_json = not select.has_ties and random.random() < 0.5
    assert_rows_match(runner.run_local(render_for_mapjoin(text), as_json), "local mode", as_json)
    rows = runner.run_map_reduce(random) if random.random() < 0.5 else None
    if rows is None:
        return "equal in local mode"
    assert_rows_match(rows, "map and reduce phases", False)
    return "equal in local mode and in map and reduce phases"


def check_batch(options, numbers):
    """Checks the queries `numbers`, which share tables. Returns each one's outcome and failure report."""
    results, connection = [], connect_duckdb()
    with tempfile.TemporaryDirectory() as directory:
        runner = ProgramRunner(options.bin_dir.resolve(), Path(directory))
        tables = make_tables(
            Random(f"tables {options.seed} {get_batch_index(numbers[0])}"), runner.directory, connection
        )
        for number in numbers:
            random = Random(f"query {options.seed} {number}")
            text, select = QueryGenerator(random, tables).generate_query()
            try:
                results.append((check_query(text, select, random, runner, connection), None))
            except CheckFailure as failure:
                # Each reference to an alias duplicates its subqueries, so a rare query exceeds the input limit.
                if "more than the limit of 200 inputs" in str(failure):
                    results.append(("rejected for the input limit", None))
                    continue
                rerun = f"{sys.argv[0]} {options.bin_dir} --seed {options.seed} --first {number} --queries 1 --keep DIR"
                results.append(("FAILED", f"Query {number}: {failure}\n{render_for_mapjoin(text)}\nRerun: {rerun}\n"))
        if options.keep and numbers[-1] == options.first + options.queries - 1:
            shutil.copytree(directory, options.keep, dirs_exist_ok=True)
            (options.keep / "duckdb.sql").write_text(render_for_duckdb(text), encoding="utf-8")
    return results


def get_batch_index(number):
    return number // QUERIES_PER_BATCH


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bin_dir", type=Path, help="the directory of the three programs")
    parser.add_argument("--queries", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--first", type=int, default=0, help="the index of the first query")
    parser.add_argument("--max-failures", type=int, default=5, help="stop after this many failures")
    parser.add_argument("--keep", type=Path, help="a directory for the last query and its tables")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="how many queries to check at once")
    options = parser.parse_args()

    outcomes, start = Counter(), time.monotonic()
    batches = (
        list(numbers) for _, numbers in groupby(range(options.first, options.first + options.queries), get_batch_index)
    )
    # A forked process would lack DuckDB's threads.
    with ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool:
        try:
            for outcome, report in chain.from_iterable(pool.map(partial(check_batch, options), batches)):
                outcomes[outcome] += 1
                if report:
                    print(report, flush=True)
                if outcomes["FAILED"] == options.max_failures:
                    break
                if outcomes.total() % 10_000 == 0:
                    print(f"{outcomes.total()} queries so far", flush=True)
        finally:
            pool.shutdown(cancel_futures=True)

    counts = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common() if count)
    print(f"{outcomes.total()} queries in {time.monotonic() - start:.0f} s with seed {options.seed}: {counts}")
    # The run also fails if DuckDB rejects too many queries, because those check nothing.
    return bool(outcomes["FAILED"]) or outcomes["that DuckDB cannot run"] > 10 + outcomes.total() // 10


if __name__ == "__main__":
    sys.exit(main())
