"""Grouping 10 million rows, in the manner of the H2O db-benchmark. The titles give the groups at scale 1."""

import polars as pl

from dataset import MILLION, create_rng, define_csv, format_labels
from workload import Workload


def generate_measures(rows: int) -> pl.DataFrame:
    rng, cardinality = create_rng(30), max(rows // 100, 1)
    return pl.DataFrame(
        {
            "id1": format_labels("id", rng.integers(1, 101, rows), 3),
            "id2": format_labels("id", rng.integers(1, 101, rows), 3),
            "id3": format_labels("id", rng.integers(1, cardinality + 1, rows), 10),
            "id4": rng.integers(1, 101, rows),
            "id5": rng.integers(1, 101, rows),
            "id6": rng.integers(1, cardinality + 1, rows),
            "v1": rng.integers(1, 6, rows),
            "v2": rng.integers(1, 16, rows),
            "v3": rng.random(rows) * 100,
        }
    )


MEASURES = define_csv(
    "groups.csv",
    10 * MILLION,
    generate_measures,
    "id1:VARCHAR id2:VARCHAR id3:VARCHAR id4 id5 id6 v1 v2 v3:DECIMAL(9,6)",
)


def build_workload(name: str, title: str, keys: str, *aggregates: str) -> Workload:
    values = ", ".join(f"{aggregate} AS a{number}" for number, aggregate in enumerate(aggregates, 1))
    return Workload(f"groups-{name}", title, {"x": MEASURES}, f"SELECT {keys}, {values} FROM x GROUP BY {keys}")


WORKLOADS = [
    build_workload("100", "100 groups, a sum", "id1", "sum(v1)"),
    build_workload("means", "100 groups, three means", "id4", "avg(v1)", "avg(v2)", "avg(v3)"),
    build_workload("10k", "10,000 groups of two keys", "id1, id2", "sum(v1)"),
    build_workload("100k", "100,000 text keys, a sum and a mean", "id3", "sum(v1)", "avg(v3)"),
    build_workload(
        "sums",
        "100,000 number keys, three sums and a range",
        "id6",
        "sum(v1)",
        "sum(v2)",
        "sum(v3)",
        "max(v1) - min(v2)",
    ),
    build_workload("1m", "A million groups of three keys", "id1, id2, id4", "sum(v3)", "count(*)"),
    build_workload("10m", "10 million groups of six keys", "id1, id2, id3, id4, id5, id6", "sum(v3)", "count(*)"),
    build_workload("distinct", "100 groups, `count(DISTINCT)`", "id1", "count(DISTINCT id6)"),
    build_workload("median", "10,000 groups, a median and a deviation", "id4, id5", "median(v3)", "stddev(v3)"),
]
