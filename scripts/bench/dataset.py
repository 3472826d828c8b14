"""A benchmark input file: its format, and its generation from a seed on first use."""

import os
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

SEED = 20030228
MILLION = 1_000_000
TIME_FORMAT = "%Y-%m-%d %H:%M:%S"
# The delimiter of a file whose lines are not split.
WHOLE_LINES = ""


def create_rng(stream: int) -> np.random.Generator:
    return np.random.default_rng([SEED, stream])


def sample_zipf(rng: np.random.Generator, count: int, rows: int) -> NDArray[np.int64]:
    """Samples `rows` integers below `count` from an approximate Zipf distribution."""
    return (count ** rng.random(rows)).astype(np.int64) - 1


def sample_uniform(rng: np.random.Generator, values: Sequence[str] | pl.Series, rows: int) -> pl.Series:
    return pl.Series(values).gather(rng.integers(0, len(values), rows))


def format_labels(prefix: str, numbers: NDArray[np.int64], digits: int = 0) -> pl.Series:
    return prefix + pl.Series(numbers).cast(pl.String).str.zfill(digits)


def generate_vocabulary(rng: np.random.Generator, count: int, max_syllables: int) -> pl.Series:
    """Generates `count` distinct synthetic words, a few of them non-ASCII."""
    syllables = [first + vowel for first in [*"bdfghklmnprstvz", "ch", "st", ""] for vowel in "aeiou"] + ["ré", "ün"]
    words: dict[str, None] = {}
    while len(words) < count:
        indices = rng.integers(0, len(syllables), rng.integers(1, max_syllables + 1))
        words["".join(syllables[number] for number in indices)] = None
    return pl.Series(list(words))


def generate_sentences(rng: np.random.Generator, words: pl.Series, max_words: int, rows: int) -> pl.Series:
    lists = words.gather(sample_zipf(rng, len(words), rows * max_words)).reshape((rows, max_words)).arr.to_list()
    lengths = pl.lit(rng.integers(1, max_words + 1, rows))
    return pl.select(pl.lit(lists).list.head(lengths).list.join(" ")).to_series()


@dataclass(frozen=True)
class Dataset:
    file: str
    # The row count at scale 1, or 0 for a table of a fixed size.
    rows: int
    generate: Callable[[int], pl.DataFrame]
    # A column is a BIGINT unless its name is followed by a type. For JSON Lines, only the keys that are used.
    columns: str
    delimiter: str = "\t"
    _: KW_ONLY
    line_end: str = "\n"
    header: bool = False
    # Which fields are in quotes: "never", "necessary" or "always".
    quoting: str = "never"

    @property
    def is_json(self) -> bool:
        return self.file.endswith(".jsonl")

    @property
    def quote(self) -> str:
        return "" if self.quoting == "never" else '"'

    def get_schema(self, exact: bool = True) -> dict[str, str]:
        """Maps column names to SQL types. Decimals become doubles unless `exact` is set."""
        sql_types = {
            name: sql_type or "BIGINT"
            for name, _, sql_type in (column.partition(":") for column in self.columns.split())
        }
        return {
            name: "DOUBLE" if sql_type.startswith("DECIMAL") and not exact else sql_type
            for name, sql_type in sql_types.items()
        }

    def write(self, path: Path, scale: float) -> None:
        frame = self.generate(int(self.rows * scale))
        if self.is_json:
            frame.write_ndjson(path)
            return
        frame = frame.cast(
            {name: to_polars_type(sql_type) for name, sql_type in self.get_schema().items() if "DECIMAL" in sql_type}
        )
        options: dict[str, Any] = {"separator": self.delimiter, "quote_style": self.quoting}
        if len(self.delimiter) != 1:
            frame, options["separator"] = frame.select(pl.concat_str(pl.all(), separator=self.delimiter)), "\t"
        frame.write_csv(
            path, include_header=self.header, line_terminator=self.line_end, datetime_format=TIME_FORMAT, **options
        )

    def ensure_file(self, scale: float) -> None:
        if not Path(self.file).exists():
            partial = Path(f"{self.file}.partial")
            self.write(partial, scale)
            partial.rename(self.file)
            # Pending writeback would slow the first timed command.
            os.sync()


def define_csv(
    file: str, rows: int, generate: Callable[[int], pl.DataFrame], columns: str, quoting: str = "never"
) -> Dataset:
    """Defines a comma-separated file with a header."""
    return Dataset(file, rows, generate, columns, ",", header=True, quoting=quoting)


def to_polars_type(sql_type: str) -> pl.DataType:
    if sql_type.startswith("DECIMAL"):
        return pl.Decimal(*map(int, sql_type.removeprefix("DECIMAL").strip("()").split(",")))
    return {
        "BIGINT": pl.Int64(),
        "DOUBLE": pl.Float64(),
        "VARCHAR": pl.String(),
        "DATE": pl.Date(),
        "TIMESTAMP": pl.Datetime(),
    }[sql_type]
