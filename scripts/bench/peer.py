"""Runs one workload on another engine, and prints the seconds it took, without start-up.

usage: peer.py ENGINE MODE WORKLOAD_NAME SCALE OUTPUT
"""

import os
import re
import resource
import signal
import sys
import time
from collections.abc import Callable

import polars as pl

import workloads
from dataset import TIME_FORMAT, WHOLE_LINES, Dataset, to_polars_type
from workload import Workload

# The first engine's result is the expected one.
ENGINES = ["DuckDB", "Polars", "DataFusion"]
TIMEOUT_SECONDS = 20
# No file contains this byte, so it disables the delimiter or the quote.
UNUSED_BYTE = "\x01"


def list_modes(engine: str, workload: Workload) -> list[str]:
    """Lists the modes of running `workload` that may be the fastest on `engine`."""
    if engine == "Polars":
        return ["sql", "native"] if workload.polars else ["sql"]
    return ["sql", "hash-tables"] if workload.largest_first and len(workload.inputs) > 1 else ["sql"]


def scan_dataset(dataset: Dataset, exact: bool) -> pl.LazyFrame:
    schema: dict[str, pl.DataType] = {}
    for column, sql_type in dataset.get_schema(exact).items():
        # Polars splits at one byte, so `::` has an empty column inside it.
        if schema and len(dataset.delimiter) > 1:
            schema[f"before {column}"] = pl.String()
        schema[column] = to_polars_type(sql_type)
    if dataset.is_json:
        return pl.scan_ndjson(dataset.file, schema=schema)
    if dataset.delimiter == WHOLE_LINES:
        return pl.scan_lines(dataset.file, name=next(iter(schema)))
    separator, quote = dataset.delimiter[0], dataset.quote or None
    frame = pl.scan_csv(dataset.file, has_header=dataset.header, separator=separator, quote_char=quote, schema=schema)
    return frame.select(list(dataset.get_schema()))


def prepare_polars(workload: Workload, sql: str, mode: str, output: str) -> Callable[[], object]:
    def run_query() -> None:
        frames = {name: scan_dataset(dataset, workload.exact) for name, dataset in workload.inputs.items()}
        native = workload.polars if mode == "native" else None
        query = native(*frames.values()) if native else pl.SQLContext(frames).execute(sql)
        query.sink_csv(
            output,
            separator="\t",
            include_header=False,
            quote_style="never",
            datetime_format=TIME_FORMAT,
            maintain_order=workload.is_sorted,
            engine="streaming",
        )

    return run_query


def prepare_duckdb(workload: Workload, sql: str, mode: str, output: str) -> Callable[[], object]:
    import duckdb

    connection = duckdb.connect(config={"preserve_insertion_order": workload.is_sorted})
    connection.execute("SET enable_progress_bar = false")
    if mode == "hash-tables":
        connection.execute("SET disabled_optimizers = 'join_order,build_side_probe_side'")
    # DuckDB estimates a file's size only by sampling, which pays off only for join planning.
    sampling = "sample_size=2048" if mode == "sql" and len(workload.inputs) > 1 else "auto_detect=false"
    inputs = []
    for name, dataset in workload.inputs.items():
        options = f"'{dataset.file}', columns={dataset.get_schema(workload.exact)}"
        layout = f"delim='{dataset.delimiter or UNUSED_BYTE}', quote='{dataset.quote}', header={dataset.header}"
        rng = f"read_ndjson({options})" if dataset.is_json else f"read_csv({options}, {layout}, {sampling})"
        inputs.append(f"{name} AS NOT MATERIALIZED (FROM {rng})")
    query = f"WITH {', '.join(inputs)} " + re.sub(r"(?i)^WITH ", ", ", sql)
    return lambda: connection.execute(f"COPY ({query}) TO '{output}' (DELIMITER '\t', HEADER false, QUOTE '')")


def swap_join_sides(sql: str) -> str:
    """Turns `a JOIN b ON x JOIN c ON y` into `c JOIN (b JOIN a ON x) ON y`."""
    join = r"\s+(LEFT )?JOIN (\w+) (USING \([^)]*\)|ON [\w.]+ = [\w.]+)"

    def reverse_chain(chain: re.Match[str]) -> str:
        joined = chain[1]
        for outer, table, condition in re.findall(join, chain[0]):
            joined = f"({table} {outer and 'RIGHT '}JOIN {joined} {condition})"
        return f"FROM {joined[1:-1]}"

    return re.sub(rf"FROM (\w+)(?:{join})+", reverse_chain, sql)


def prepare_datafusion(workload: Workload, sql: str, mode: str, output: str) -> Callable[[], object]:
    import datafusion

    context, statements = datafusion.SessionContext(), []
    for name, dataset in workload.inputs.items():
        columns = ", ".join(f'"{column}" {sql_type}' for column, sql_type in dataset.get_schema(workload.exact).items())
        layout = f"'format.has_header' '{dataset.header}', 'format.delimiter' '{dataset.delimiter or UNUSED_BYTE}'"
        storage = (
            "JSON" if dataset.is_json else f"CSV OPTIONS ({layout}, 'format.quote' '{dataset.quote or UNUSED_BYTE}')"
        )
        statements.append(f"CREATE EXTERNAL TABLE {name} ({columns}) LOCATION '{dataset.file}' STORED AS {storage}")
    # DataFusion cannot estimate these files' sizes, and builds the hash table on the left side of a join.
    query = swap_join_sides(sql) if mode == "hash-tables" else sql
    layout = f"'format.has_header' 'false', 'format.delimiter' '\t', 'format.timestamp_format' '{TIME_FORMAT}'"
    # Without an extension, the path would be treated as a directory.
    statements.append(f"COPY ({query}) TO '{output}.csv' STORED AS CSV OPTIONS ({layout})")

    def run_query() -> None:
        for statement in statements:
            context.sql(statement).collect()
        os.rename(f"{output}.csv", output)

    return run_query


def main() -> None:
    engine, mode, name, scale, output = sys.argv[1:]
    workload = workloads.find_workload(name, float(scale))
    prepare = {"Polars": prepare_polars, "DuckDB": prepare_duckdb, "DataFusion": prepare_datafusion}[engine]
    run_query = prepare(workload, workload.sql_for.get(engine, workload.sql), mode, output)
    # Limit the memory and the run time of a bad plan.
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") * 2 // 3
    resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
    signal.alarm(round(TIMEOUT_SECONDS * max(1, float(scale))))
    start = time.perf_counter()
    run_query()
    print(time.perf_counter() - start)


if __name__ == "__main__":
    try:
        main()
    except Exception as error:
        raise SystemExit(str(error).partition("\n")[0]) from error
