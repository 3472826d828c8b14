"""Generates small tables with many NULLs, ties and duplicates, as files and in DuckDB."""

import csv
import json
from dataclasses import dataclass

from dialects import mark_duckdb_only, mark_mapjoin_only

VALUES = {
    "integer": ["0", "1", "1", "2", "2", "3", "4", "5", "7", "10", "12", "100", "-1", "-2", "-3", "-10"],
    "decimal": ["0", "1", "2", "3", "0.5", "1.5", "2.5", "0.25", "0.1", "10.01", "99.99", "-0.5", "-1", "-2.75"],
    "text": [
        *("a", "a", "b", "A", "ab", "abc", "a b", " a ", "a,b", "b,,a,", "a%", "a_c", "it's", 'a"b', "x12", "a1b22"),
        *("é", "É", "éa", "ß", "日本", "日本語,é", "😀", "a long text that goes on", "a long text that ends"),
    ],
    "boolean": ["true", "false"],
    "date": ["2024-01-31", "2024-02-29", "2024-03-01", "2023-12-31", "2021-01-03", "1970-01-01", "1969-12-28"],
    "timestamp": [
        *("2024-01-31 00:00:00", "2024-01-31 23:59:59", "2024-02-29 12:30:00", "2024-03-10 02:30:00"),
        *("2023-11-05 01:30:00", "2021-01-03 10:00:00.25", "1969-12-31 23:59:59.5", "1970-01-01 00:00:01"),
    ],
    "instant": ["2024-01-31T23:00:00Z", "2024-02-01T01:00:00+02:00", "2024-03-10T07:30:00Z", "1969-07-20T20:17:40Z"],
}
SQL_TYPES = {
    "integer": "BIGINT",
    "decimal": "DECIMAL(9,2)",
    "text": "VARCHAR",
    "boolean": "BOOLEAN",
    "date": "DATE",
    "timestamp": "TIMESTAMP",
    "instant": "TIMESTAMPTZ",
}
# Every table has the first three.
COLUMNS = {
    "k": "integer",
    "s": "text",
    "n": "decimal",
    "i": "integer",
    "w": "text",
    "f": "boolean",
    "d": "date",
    "ts": "timestamp",
    "tz": "instant",
}
LARGE_ROW_COUNT = 300


@dataclass
class Table:
    """A relation in a FROM clause."""

    text: str
    data_types: dict
    # A query may use it only once, or the joins would take too long.
    is_large: bool = False


def quote_literal(text):
    return "'" + text.replace("'", "''") + "'"


def make_tables(random, directory, duckdb):
    sizes = [random.choice([0, 1, 3] if random.random() < 0.1 else [6, 8, 10, 12, 16, 25]) for _ in range(5)]
    if random.random() < 0.1:
        sizes[0] = LARGE_ROW_COUNT
    return [make_table(f"t{number}", size, random, directory, duckdb) for number, size in enumerate(sizes)]


def make_table(name, size, random, directory, duckdb):
    data_types = {
        column: data_type
        for index, (column, data_type) in enumerate(COLUMNS.items())
        if index < 3 or random.random() < 0.6
    }
    rows = generate_rows(random, data_types.values(), size)
    columns = ", ".join(f"{column} {SQL_TYPES[data_type]}" for column, data_type in data_types.items())
    duckdb.execute(f"CREATE OR REPLACE TABLE {name} ({columns})")
    if rows:
        tuples = (", ".join("NULL" if value is None else quote_literal(value) for value in row) for row in rows)
        duckdb.execute(f"INSERT INTO {name} VALUES ({'), ('.join(tuples)})")

    has_inferable_types = rows and all(any(column) for column in zip(*rows, strict=True))
    if has_inferable_types and random.random() < 0.25:
        write_json(directory / f"{name}.jsonl", data_types, rows, random)
        source = f"'{name}.jsonl'"
    else:
        with open(directory / f"{name}.csv", "w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows([data_types, *rows])
        types = ", ".join(f"'{column}': '{SQL_TYPES[data_type]}'" for column, data_type in data_types.items())
        explicit_source = f"read_csv('{name}.csv', header=true, all_rows=true, columns={{{types}}})"
        source = f"'{name}.csv'" if has_inferable_types and all(map(any, rows)) else explicit_source
    return Table(mark_mapjoin_only(source) + mark_duckdb_only(name), data_types, size == LARGE_ROW_COUNT)


def generate_rows(random, data_types, size):
    pools = [random.choices(VALUES[data_type], k=random.choice([3, 6, 20])) for data_type in data_types]
    null_rates = [random.choice([0, 0.15, 0.15, 0.4]) for _ in data_types]
    rows = []
    for _ in range(size):
        row = [
            None if random.random() < rate else random.choice(pool)
            for pool, rate in zip(pools, null_rates, strict=True)
        ]
        rows.append(random.choice(rows) if rows and random.random() < 0.15 else row)
    return rows


def write_json(path, data_types, rows, random):
    def format_member(column, value):
        if value is None or data_types[column] not in ("integer", "decimal", "boolean"):
            value = json.dumps(value, ensure_ascii=random.random() < 0.3)
        return f'"{column}": {value}'

    with open(path, "w", encoding="utf-8") as file:
        for number, row in enumerate(rows):
            pairs = zip(data_types, row, strict=True)
            members = [format_member(*pair) for pair in pairs if pair[1] or number == 0 or random.random() < 0.5]
            print("{" + ", ".join(members) + "}", file=file)
