"""Compares mapjoin's rows with DuckDB's."""

import math
from collections import Counter, defaultdict
from datetime import datetime
from itertools import pairwise, zip_longest


def describe_mismatch(actual, expected, data_types, is_ordered, distinguishes_null):
    """Returns a description of the difference, or None if the rows match."""
    if any(len(row) != len(data_types) for row in actual):
        return f"a row does not have {len(data_types)} fields: {actual[:3]}"
    actual, expected = (
        [normalize_row(row, data_types, distinguishes_null) for row in rows] for rows in (actual, expected)
    )
    if len(actual) == len(expected) and all(map(rows_match, actual, expected)):
        return None
    extra, missing = find_unmatched_rows(Counter(actual), Counter(expected))
    if missing or extra:
        return (
            f"{len(actual)} rows, but DuckDB returned {len(expected)}\n"
            f"  only mapjoin: {extra[:4]}\n  only DuckDB:  {missing[:4]}"
        )
    return f"the order differs\n  mapjoin: {actual[:8]}\n  DuckDB:  {expected[:8]}" if is_ordered else None


def find_unmatched_rows(actual, expected):
    """Returns the rows of each side that have no approximately equal row on the other."""
    sides = [list((actual - expected).elements()), list((expected - actual).elements())]
    # Sorting alone is insufficient: a rounding error in one column would decide the order of the next.
    representatives = cluster_close_numbers(
        {value for side in sides for row in side for value in row if isinstance(value, float)}
    )
    buckets = defaultdict(lambda: ([], []))
    for index, side in enumerate(sides):
        for row in side:
            buckets[tuple(representatives.get(value, value) for value in row)][index].append(row)
    pairs = (pair for left, right in buckets.values() for pair in zip_longest(sorted(left), sorted(right)))
    mismatches = [pair for pair in pairs if None in pair or not rows_match(*pair)]
    return [left for left, _ in mismatches if left], [right for _, right in mismatches if right]


def cluster_close_numbers(numbers):
    """Maps each number that is close to its predecessor to the minimum of its cluster."""
    representatives = {}
    for previous, number in pairwise(sorted(numbers)):
        if is_close(previous, number):
            representatives[number] = representatives.get(previous, previous)
    return representatives


def normalize_row(row, data_types, distinguishes_null):
    return tuple(
        normalize_value(value, data_type, distinguishes_null) for value, data_type in zip(row, data_types, strict=True)
    )


def normalize_value(value, data_type, distinguishes_null):
    if value is None or value == "" and not distinguishes_null:
        return None
    if data_type in ("integer", "decimal", "ratio", "inexact"):
        return float(value) + 0.0
    if isinstance(value, datetime) and value.microsecond:
        return str(value).rstrip("0")
    return str(value).lower() if isinstance(value, bool) else str(value)


def is_close(a, b):
    return isinstance(a, float) and isinstance(b, float) and math.isclose(a, b, rel_tol=1e-9, abs_tol=1e-9)


def rows_match(left, right):
    return left == right or all(a == b or is_close(a, b) for a, b in zip(left, right, strict=True))
