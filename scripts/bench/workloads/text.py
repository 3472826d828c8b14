"""JSON Lines, a web log, prose and a range join."""

from collections.abc import Iterable

import numpy as np
import polars as pl
from polars import col

from dataset import (
    MILLION,
    WHOLE_LINES,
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

ACCOUNTS, RANGES = 100_000, 100_000
AGENTS = [
    "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0",
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 Chrome/126.0 Safari/537.36",
    "curl/8.5.0",
]


def generate_events(rows: int) -> pl.DataFrame:
    rng = create_rng(50)
    words = generate_vocabulary(rng, 5000, 4)
    return pl.DataFrame(
        {
            "id": np.arange(rows),
            "time": 1_700_000_000 + np.arange(rows),
            "account": rng.integers(1, ACCOUNTS + 1, rows),
            "session": format_labels("s-", rng.integers(0, 10**12, rows), 12),
            "device": pl.DataFrame(
                {"os": sample_uniform(rng, ["linux", "ios", "android"], rows), "version": rng.integers(1, 20, rows)}
            ).to_struct(),
            "kind": sample_uniform(rng, ["view", "click", "cart", "buy", "refund"], rows),
            "tags": generate_sentences(rng, words, 3, rows).str.split(" "),
            "note": generate_sentences(rng, words.clone().scatter(20, '"quoted"'), 5, rows),
            "amount": rng.integers(1, 50_000, rows) / 100,
            "mobile": rng.random(rows) < 0.5,
        }
    )


def generate_accounts(_rows: int) -> pl.DataFrame:
    country = format_labels("country-", create_rng(51).integers(0, 50, ACCOUNTS))
    return pl.DataFrame({"account": np.arange(1, ACCOUNTS + 1), "country": country})


def generate_requests(rows: int) -> pl.DataFrame:
    """Apache's combined format."""
    rng = create_rng(52)
    words = generate_vocabulary(rng, 2000, 4)
    fields: list[Iterable[object]] = [
        *(rng.integers(1, 255, rows) for _ in range(4)),
        pl.from_epoch(pl.Series(1_700_000_000 + np.arange(rows) // 10)).dt.strftime("%d/%b/%Y:%H:%M:%S"),
        sample_uniform(rng, ["GET"] * 8 + ["POST", "HEAD"], rows),
        words.gather(sample_zipf(rng, len(words), rows)),
        rng.integers(1, 100_000, rows),
        sample_uniform(rng, ["200"] * 15 + ["301", "304", "404", "404", "500"], rows),
        rng.integers(100, 100_000, rows),
        sample_uniform(rng, AGENTS, rows),
    ]
    line = '{}.{}.{}.{} - - [{} +0000] "{} /{}/{} HTTP/1.1" {} {} "-" "{}"'
    return pl.select(line=pl.format(line, *(pl.lit(pl.Series(field)) for field in fields)))


def generate_prose(rows: int) -> pl.DataFrame:
    rng = create_rng(53)
    return pl.DataFrame({"line": generate_sentences(rng, generate_vocabulary(rng, 200_000, 5), 19, rows)})


def generate_ranges(_rows: int) -> pl.DataFrame:
    """Generates disjoint ranges that cover 90% of the addresses."""
    rng = create_rng(54)
    edges = np.sort(rng.choice(2**32, RANGES + 1, replace=False))
    country = format_labels("country-", rng.integers(0, 200, RANGES))
    return pl.DataFrame({"low": edges[:-1], "high": edges[:-1] + np.diff(edges) * 9 // 10, "country": country})


def generate_hits(rows: int) -> pl.DataFrame:
    rng = create_rng(55)
    return pl.DataFrame({"ip": rng.integers(0, 2**32, rows), "bytes": rng.integers(100, 100_000, rows)})


SECTION, STATUS = r'"[A-Z]+ /([^/ ]+)', r'" (\d{3}) '
LOG_QUERY = (
    "SELECT section, status, count(*) AS n\nFROM (SELECT {} AS section, {} AS status FROM log) AS requests\n"
    "GROUP BY section, status"
)
WORD_QUERY = (
    "SELECT word, count(*) AS n FROM (SELECT unnest({}(line, ' ')) AS word FROM prose) AS words\n"
    "GROUP BY word ORDER BY n DESC, word LIMIT 100"
)

WORKLOADS = [
    Workload(
        "text-json",
        "JSON Lines, 3 of 10 keys, joined and grouped",
        {
            "events": Dataset("events.jsonl", 3 * MILLION, generate_events, "account kind:VARCHAR amount:DECIMAL(9,2)"),
            "accounts": define_csv("accounts.csv", 0, generate_accounts, "account country:VARCHAR"),
        },
        "SELECT country, kind, sum(amount) AS total, count(*) AS n\n"
        "FROM events JOIN accounts USING (account) GROUP BY country, kind",
    ),
    Workload(
        "text-log",
        "A web log by regular expression",
        {"log": Dataset("access.log", 3 * MILLION, generate_requests, "line:VARCHAR", WHOLE_LINES)},
        LOG_QUERY.format(*(f"regexp_extract(line, '{pattern}', 1)" for pattern in [SECTION, STATUS])),
        sql_for={
            "DataFusion": LOG_QUERY.format(*(f"regexp_match(line, '{pattern}')[1]" for pattern in [SECTION, STATUS]))
        },
        polars=lambda log: log.group_by(
            section=col("line").str.extract(SECTION), status=col("line").str.extract(STATUS)
        ).len(),
    ),
    Workload(
        "text-words",
        "A word count",
        {"prose": Dataset("prose.txt", 3 * MILLION, generate_prose, "line:VARCHAR", WHOLE_LINES)},
        WORD_QUERY.format("string_split"),
        sql_for={engine: WORD_QUERY.format("string_to_array") for engine in ["DataFusion", "Polars"]},
        polars=lambda frame: (
            frame.select(word=col("line").str.split(" "))
            .explode("word")
            .group_by("word")
            .len()
            .sort(["len", "word"], descending=[True, False])
            .head(100)
        ),
    ),
    Workload(
        "text-range",
        "A range join",
        {
            "hits": define_csv("hits.csv", 5 * MILLION, generate_hits, "ip bytes"),
            "ranges": define_csv("ranges.csv", 0, generate_ranges, "low high country:VARCHAR"),
        },
        "SELECT country, count(*) AS n, sum(bytes) AS total\n"
        "FROM hits JOIN ranges ON ip BETWEEN low AND high GROUP BY country",
        polars=lambda left, right: (
            left.join_where(right, col("ip") >= col("low"), col("ip") <= col("high"))
            .group_by("country")
            .agg(pl.len(), col("bytes").sum())
        ),
        # DataFusion uses a nested-loop join in either order, and DuckDB sorts both sides.
        largest_first=False,
    ),
]
