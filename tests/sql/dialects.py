"""One query text for both engines, with markers around the engine-specific parts."""

import re


def mark_mapjoin_only(text):
    return f"⟪{text}⟫"


def mark_duckdb_only(text):
    return f"⟦{render_for_duckdb(text)}⟧"


def render_for_mapjoin(text):
    return re.sub("⟦.*?⟧|[⟪⟫]", "", text)


def render_for_duckdb(text):
    return re.sub("⟪.*?⟫|[⟦⟧]", "", text)


def cast_for_duckdb(text, duckdb_type):
    """Adds a cast for DuckDB only, which has several numeric types and functions that accept only one of them."""
    return f"{mark_duckdb_only('CAST(')}{text}{mark_duckdb_only(f' AS {duckdb_type})')}"


def build_format_expr(text, data_type):
    """Returns a DuckDB expression that formats the value as mapjoin does."""
    if data_type in ("decimal", "ratio"):
        return rf"regexp_replace(CAST({text} + 0 AS VARCHAR), '\.0*$|(\.\d*[1-9])0+$', '\1')"
    if data_type == "instant":
        text = f"CAST({text} AS TIMESTAMP)"
    return f"CAST({text} AS VARCHAR)"


def build_line_expr(values):
    """Returns a DuckDB expression for mapjoin's output line, which is mapjoin's tie-breaker."""
    fields = (f"coalesce({build_format_expr(value.text, value.data_type)}, '')" for value in values)
    return f"concat_ws(chr(9), {', '.join(fields)})"
