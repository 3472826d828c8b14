"""Checks that tools give the same result: text and integers exactly, and other numbers within `TOLERANCE`."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

# The columns whose sequence must agree.
FIXED_ORDER, ANY_ORDER = slice(None), slice(0)
TOLERANCE = 1e-9


class ResultMismatch(Exception):
    pass


def scan_output(output: Path, **options: Any) -> pl.LazyFrame:
    parts = sorted(output.glob("part-*")) if output.is_dir() else [output]
    # DataFusion writes a line of one NULL as two quotes.
    return pl.scan_csv(parts, has_header=False, separator="\t", quote_char=None, null_values='""', **options)


def detect_float_columns(output: Path) -> list[bool]:
    return [dtype.is_float() for dtype in scan_output(output, infer_schema_length=1000).collect_schema().dtypes()]


def compute_digest(output: Path, fractional: list[bool], order: slice) -> pl.DataFrame:
    """Computes a digest that is equal for correct results. Columns that must match exactly are hashed."""
    schema = {str(number): pl.Float64() if inexact else pl.String() for number, inexact in enumerate(fractional, 1)}
    rows = scan_output(output, schema=schema).with_row_index()

    def build_digest_exprs(names: list[str], start: pl.Expr) -> list[pl.Expr]:
        exact = pl.struct(start, *(name for name in names if schema[name] == pl.String))
        return [exact.hash().alias("hash"), *(pl.col(name) for name in names if schema[name] != pl.String)]

    content = build_digest_exprs(list(schema), pl.col("index") * 0)
    sequence = build_digest_exprs(list(schema)[order], pl.col("index")) if order != ANY_ORDER else []
    rows = rows.select(*content, *(column.name.suffix(" in order") for column in sequence))
    if not any(fractional):
        return rows.select((pl.all() // 2**32).sum(), rows=pl.len()).collect(engine="streaming")
    frame = rows.collect(engine="streaming")
    names = frame.columns[: len(content)]
    return frame.with_columns(frame.select(names).sort(names))


@dataclass
class ResultValidator:
    """Compares every result with the first one that it checks."""

    order: slice
    fractional: list[bool] | None = None
    expected: pl.DataFrame | None = None

    def check_output(self, output: Path) -> None:
        try:
            fractional = self.fractional or detect_float_columns(output)
            digest = compute_digest(output, fractional, self.order)
        except (pl.exceptions.PolarsError, FileNotFoundError) as error:
            raise ResultMismatch(
                f"the output is empty or has different columns: {str(error).splitlines()[0]}"
            ) from error
        if self.expected is None:
            self.fractional, self.expected = fractional, digest
            return
        counts = [frame["rows"].item() if "rows" in frame else frame.height for frame in [digest, self.expected]]
        if counts[0] != counts[1]:
            raise ResultMismatch(f"{counts[0]} rows, expected {counts[1]}")
        for actual, expected in zip(digest, self.expected):
            matches = actual.eq_missing(expected)
            if actual.dtype.is_float():
                matches |= actual.is_close(expected, rel_tol=TOLERANCE, abs_tol=TOLERANCE).fill_null(False)
            if matches.all():
                continue
            if actual.name.endswith("in order"):
                raise ResultMismatch("the row order differs")
            if actual.name == "hash":
                raise ResultMismatch("text or integers differ")
            raise ResultMismatch(
                f"column {actual.name} has {actual.filter(~matches)[0]}, expected {expected.filter(~matches)[0]}"
            )

    def save(self, directory: Path) -> None:
        assert self.expected is not None
        self.expected.write_ipc(directory / "answer.arrow")
        (directory / "columns.json").write_text(json.dumps(self.fractional))

    def load(self, directory: Path) -> None:
        self.expected = pl.read_ipc(directory / "answer.arrow")
        self.fractional = json.loads((directory / "columns.json").read_text())
