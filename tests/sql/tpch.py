#!/usr/bin/env python3
"""Compares the results of the 22 TPC-H queries with DuckDB's, or at scale 1 with the published answers.

usage: tpch.py BIN_DIR [--scale FRACTION] [-- ARGUMENTS FOR mapjoin]

The queries and the answers come from the tpchgen crate, and the data from tpchgen-cli.
"""

import argparse
import math
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import duckdb

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "scripts/bench"))
from workloads import tpch

# The published answers have two decimals. That of query 17 is 0.034 below the exact value, also in DuckDB.
PUBLISHED_TOLERANCES = {17: 0.035}


def load_published_answers():
    tables = re.findall(r'const Q\d+_ANSWER: &str = r#"\n(.*?)"#', tpch.read_crate_source("answers_sf1.rs"), re.DOTALL)
    return [[line.split("|") for line in table.splitlines()[1:]] for table in tables]


def values_match(actual, expected, tolerance):
    expected = "" if expected is None else str(expected).strip()
    try:
        return math.isclose(float(actual), float(expected), rel_tol=1e-9, abs_tol=tolerance)
    except ValueError:
        return actual.strip() == expected


def describe_mismatch(output, expected_rows, tolerance):
    rows = [line.split("\t") for line in output.splitlines()]
    if len(rows) != len(expected_rows):
        return f"{len(rows)} rows, expected {len(expected_rows)}"
    for actual, expected in zip(rows, expected_rows):
        if len(actual) != len(expected) or not all(values_match(*pair, tolerance) for pair in zip(actual, expected)):
            return f"{actual}, expected {expected}"
    return None


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("bin_dir", type=Path)
    parser.add_argument("--scale", type=float, default=0.05)
    parser.add_argument("mapjoin_args", nargs="*", default=["local"])
    arguments = parser.parse_intermixed_args()
    mapjoin = arguments.bin_dir.resolve() / "mapjoin"
    views = "".join(f"CREATE VIEW {name} AS FROM '{name}.csv'; " for name in tpch.COLUMNS)
    failure_count = 0
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        for name in tpch.COLUMNS:
            tpch.build_table(name).write(Path(f"{name}.csv"), arguments.scale)
        published = load_published_answers() if arguments.scale == 1 else None
        for number, workload in enumerate(tpch.build_workloads(arguments.scale), 1):
            query = views + workload.sql
            command = [mapjoin, *arguments.mapjoin_args, "-q", query]
            output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
            if published:
                if number == 11:
                    # The crate has lost the last digits of these keys, so only the values can be compared.
                    output = re.sub(r"(?m)^\d+\t", "", output)
                    published[10] = [row[1:] for row in published[10]]
                mismatch = describe_mismatch(output, published[number - 1], PUBLISHED_TOLERANCES.get(number, 0.0051))
            else:
                # One thread adds doubles in one order, which query 15 needs.
                mismatch = describe_mismatch(output, duckdb.connect(config={"threads": 1}).execute(query).fetchall(), 0)
            if mismatch:
                failure_count += 1
                print(f"query {number}: {mismatch}")
    print(f"{len(tpch.QUERIES) - failure_count} passed, {failure_count} failed")
    return 1 if failure_count else 0


if __name__ == "__main__":
    sys.exit(main())
