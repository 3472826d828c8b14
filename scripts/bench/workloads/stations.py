"""Temperatures by weather station, in the manner of the One Billion Row Challenge."""

import polars as pl

from dataset import MILLION, Dataset, create_rng, generate_vocabulary
from workload import Workload

STATIONS = 413


def generate_readings(rows: int) -> pl.DataFrame:
    rng = create_rng(40)
    names, means = generate_vocabulary(rng, STATIONS, 8).str.to_titlecase(), rng.uniform(-5, 30, STATIONS)
    station = rng.integers(0, STATIONS, rows)
    return pl.DataFrame({"station": names.gather(station), "temperature": rng.normal(means[station], 10)})


WORKLOADS = [
    Workload(
        "stations",
        "Min, mean and max of 50 million rows",
        {
            "readings": Dataset(
                "stations.txt", 50 * MILLION, generate_readings, "station:VARCHAR temperature:DECIMAL(4,1)", ";"
            )
        },
        "SELECT station, min(temperature) AS low, avg(temperature) AS mean, max(temperature) AS high\n"
        "FROM readings GROUP BY station ORDER BY station",
    )
]
