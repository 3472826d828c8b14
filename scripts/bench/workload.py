"""One job, as SQL and in the other forms that the tools need."""

import re
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path

import polars as pl

from dataset import WHOLE_LINES, Dataset
from validation import ANY_ORDER, FIXED_ORDER


@dataclass(frozen=True)
class Flags:
    mapper: str
    reducer: str = ""

    def build_args(self) -> str:
        """Builds the job's arguments for mapjoin. The mapper's top N options are left to pushdown."""
        mapper = re.split(r" --(?:top|mean|sum|count|per)\b", self.mapper)[0]
        return f"-- join-mapper {mapper}" + (self.reducer and f" -- topn-reducer {self.reducer}")


@dataclass(frozen=True)
class Workload:
    # Short, and valid as a file name.
    name: str
    title: str
    # By their names in the SQL, the largest first.
    inputs: dict[str, Dataset]
    sql: str
    _: KW_ONLY
    flags: Flags | None = None
    # Whether mapjoin runs the SQL.
    by_sql: bool = True
    # SQL overrides by engine name.
    sql_for: dict[str, str] = field(default_factory=dict)
    # A native query, which takes the inputs in order.
    polars: Callable[..., pl.LazyFrame] | None = None
    # The columns whose sequence the ORDER BY fixes, if there is one.
    sort_keys: slice = field(default_factory=lambda: FIXED_ORDER)
    # Whether the result would change if the engines read decimals as doubles.
    exact: bool = False
    # Each JOIN in the SQL has the larger input on its left.
    largest_first: bool = True

    @property
    def is_sorted(self) -> bool:
        _, found, keys = self.sql.upper().rpartition("ORDER BY")
        return bool(found) and keys.count("(") == keys.count(")")

    @property
    def order(self) -> slice:
        return self.sort_keys if self.is_sorted else ANY_ORDER

    @property
    def streamed(self) -> str:
        return next(iter(self.inputs.values())).file

    @property
    def sql_file(self) -> Path:
        return Path(f"{self.name}.sql")

    def prepare(self, scale: float) -> None:
        """Writes the inputs and mapjoin's SQL into the working directory."""
        for dataset in self.inputs.values():
            dataset.ensure_file(scale)
        if self.by_sql:
            views = "".join(
                f"CREATE VIEW {name} AS SELECT * FROM {build_table_ref(data)};\n" for name, data in self.inputs.items()
            )
            self.sql_file.write_text(f"-- {self.title}\n{views}{self.sql};\n")


def build_table_ref(dataset: Dataset) -> str:
    """Builds a table reference as a user would write it: mapjoin infers the types if the file names its columns."""
    if dataset.header or dataset.is_json:
        return f"'{dataset.file}'"
    quote = ", quote=''" if dataset.delimiter == WHOLE_LINES else ""
    return (
        f"read_csv('{dataset.file}', delim='{dataset.delimiter}'{quote}, header=false, columns={dataset.get_schema()})"
    )
