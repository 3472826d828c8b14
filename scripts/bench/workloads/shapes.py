"""Data distributions unlike the other suites', to check that a speedup there generalises."""

import numpy as np
import polars as pl
from polars import col

from dataset import (
    MILLION,
    Dataset,
    create_rng,
    define_csv,
    format_labels,
    generate_sentences,
    generate_vocabulary,
    sample_uniform,
    sample_zipf,
)
from workload import Workload

DEVICES, SHOPS = 500_000, 20_000


def generate_pairs(rows: int) -> pl.DataFrame:
    rng = create_rng(60)
    keys = rng.integers(-(2**62), 2**62, 300_000)
    return pl.DataFrame({"k": rng.choice(keys, rows), "v": rng.integers(-1000, 1000, rows)})


def generate_survey(rows: int) -> pl.DataFrame:
    rng = create_rng(61)
    return pl.DataFrame({f"q{number}": rng.integers(0, 10 ** (1 + number % 4), rows) for number in range(100)})


def generate_devices(_rows: int) -> pl.DataFrame:
    rng = create_rng(62)
    digits = (rng.bytes(16).hex() for _ in range(DEVICES))
    ids = [f"{uuid[:8]}-{uuid[8:12]}-{uuid[12:16]}-{uuid[16:20]}-{uuid[20:]}" for uuid in digits]
    return pl.DataFrame({"device": ids, "model": format_labels("model ", sample_zipf(rng, 3000, DEVICES))})


def generate_pings(rows: int) -> pl.DataFrame:
    rng = create_rng(63)
    milliseconds = np.cumsum(rng.integers(0, 6000, rows))
    return pl.DataFrame(
        {
            "seen": pl.from_epoch(pl.Series(1_700_000_000 + milliseconds // 1000)),
            "device": generate_devices(0)["device"].shuffle(63).gather(sample_zipf(rng, DEVICES, rows)),
            "latency": rng.lognormal(3, 1, rows),
        }
    )


def generate_shops(_rows: int) -> pl.DataFrame:
    return pl.DataFrame({"shop": np.arange(SHOPS) * 7, "chain": format_labels("chain ", np.arange(SHOPS) % 300)})


def generate_receipts(rows: int) -> pl.DataFrame:
    """A third or more of most columns is NULL, a fifth of the shops are unknown, and a customer's rows are together."""
    rng = create_rng(64)
    frame = pl.DataFrame(
        {
            "id": np.arange(rows),
            "customer": np.sort(rng.integers(0, rows // 10 + 1, rows)),
            "shop": rng.integers(0, SHOPS * 5 // 4, rows) * 7,
            "coupon": sample_uniform(rng, ["SPRING", "WELCOME10", "x", "LOYAL-CUSTOMER-OF-THE-YEAR"], rows),
            "paid": rng.integers(-5000, 100_000, rows) / 100,
            "items": rng.integers(1, 30, rows),
        }
    )
    null_rates = {"shop": 0.3, "coupon": 0.8, "paid": 0.4}
    return frame.with_columns(
        pl.when(pl.Series(rng.random(rows) > rate)).then(name) for name, rate in null_rates.items()
    )


def generate_reviews(rows: int) -> pl.DataFrame:
    rng = create_rng(65)
    words = pl.concat(
        [
            generate_vocabulary(rng, 50, 3),
            pl.Series(["well,", '"so"', "broken", "日本"]),
            generate_vocabulary(rng, 9000, 5),
        ]
    )
    stars = rng.integers(1, 6, rows)
    return pl.DataFrame({"id": np.arange(rows), "body": generate_sentences(rng, words, 80, rows), "stars": stars})


PINGS = define_csv("pings.csv", 6 * MILLION, generate_pings, "seen:TIMESTAMP device:VARCHAR latency:DECIMAL(12,3)")
RECEIPTS = define_csv(
    "receipts.csv", 10 * MILLION, generate_receipts, "id customer shop coupon:VARCHAR paid:DECIMAL(9,2) items"
)
SHOP_TABLE = define_csv("shops.csv", 0, generate_shops, "shop chain:VARCHAR")

WORKLOADS = [
    Workload(
        "shapes-narrow",
        "Two columns, sparse 64-bit keys",
        {"pairs": Dataset("pairs.txt", 15 * MILLION, generate_pairs, "k v", "|")},
        "SELECT k, sum(v) AS total, min(v) AS low FROM pairs GROUP BY k",
    ),
    Workload(
        "shapes-wide",
        "4 of 100 columns",
        {"survey": define_csv("survey.csv", MILLION, generate_survey, " ".join(f"q{number}" for number in range(100)))},
        "SELECT q96, avg(q51) AS mean, max(q99) AS high FROM survey WHERE q2 < 500 GROUP BY q96 ORDER BY q96",
    ),
    Workload(
        "shapes-skew",
        "A join on skewed UUIDs",
        {"pings": PINGS, "devices": define_csv("devices.csv", 0, generate_devices, "device:VARCHAR model:VARCHAR")},
        "SELECT model, count(*) AS n, avg(latency) AS mean FROM pings JOIN devices USING (device) GROUP BY model",
    ),
    Workload(
        "shapes-hours",
        "Timestamps by the hour",
        {"pings": PINGS},
        "SELECT date_trunc('hour', seen) AS period, count(*) AS n, max(latency) AS worst\n"
        "FROM pings GROUP BY 1 ORDER BY period",
        polars=lambda frame: (
            frame.group_by(col("seen").dt.truncate("1h")).agg(pl.len(), col("latency").max()).sort("seen")
        ),
    ),
    Workload(
        "shapes-nulls",
        "A left join, with many NULLs",
        {"receipts": RECEIPTS, "shops": SHOP_TABLE},
        "SELECT chain, coupon, count(*) AS n, count(paid) AS known, avg(paid) AS mean\n"
        "FROM receipts LEFT JOIN shops USING (shop) GROUP BY chain, coupon",
    ),
    Workload(
        "shapes-rank",
        "The best 2 of a million runs of rows",
        {"receipts": RECEIPTS},
        "SELECT customer, id, items FROM receipts\n"
        "QUALIFY row_number() OVER (PARTITION BY customer ORDER BY items DESC, id) <= 2",
        polars=lambda frame: (
            frame.group_by("customer")
            .agg(col("id", "items").top_k_by(["items", "id"], 2, reverse=[False, True]))
            .explode("id", "items")
        ),
    ),
    Workload(
        "shapes-map",
        "Computed columns for most rows",
        {"receipts": RECEIPTS},
        "SELECT id, lower(coalesce(coupon, 'none')) AS code, paid * items AS total,\n"
        "CASE WHEN items > 20 THEN 'bulk' ELSE 'small' END AS size FROM receipts WHERE paid IS NOT NULL",
    ),
    Workload(
        "shapes-quoted",
        "Long quoted text with `LIKE`",
        {"reviews": define_csv("reviews.csv", MILLION, generate_reviews, "id body:VARCHAR stars", quoting="necessary")},
        "SELECT stars, count(*) AS n, avg(length(body)) AS mean\n"
        "FROM reviews WHERE body LIKE '%broken%' GROUP BY stars ORDER BY stars",
    ),
]
