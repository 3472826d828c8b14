"""Generates random expressions of a given type."""

import re
from dataclasses import dataclass, replace

from dialects import cast_for_duckdb, mark_duckdb_only
from tables import SQL_TYPES, VALUES, quote_literal
from templates import AGGREGATES, GENERIC_AGGREGATES, GENERIC_TEMPLATES, TEMPLATES

DATA_TYPES = ["integer"] * 5 + ["text"] * 4 + ["decimal"] * 3 + ["boolean", "date", "timestamp", "instant", "ratio"]
DIRECTIONS = ["", "", " ASC", " DESC", " DESC", " NULLS FIRST", " DESC NULLS FIRST", " DESC NULLS LAST"]
# Templates use angle brackets for placeholders, so these characters stand for the comparison operators.
OPERATOR_ESCAPES = str.maketrans({"≺": "<", "≻": ">", "≠": "<>"})


@dataclass(frozen=True)
class TypedExpr:
    text: str
    data_type: str


@dataclass(frozen=True)
class Scope:
    """The values and subqueries that an expression may reference."""

    random: object
    values: list
    # The scope of the input rows, if this is the scope of an aggregation.
    input_scope: "Scope | None" = None
    # Takes a scope and a type.
    subquery_generator: object = None

    def without_subqueries(self):
        return replace(self, subquery_generator=None)

    def choose_type(self):
        """Chooses a type, usually that of a value in scope."""
        if self.values and self.random.random() < 0.7:
            return self.random.choice(self.values).data_type
        return self.random.choice(DATA_TYPES)

    def generate_value(self, data_type=None, depth=None):
        data_type = data_type or self.choose_type()
        return TypedExpr(
            self.generate_expr(data_type, self.random.choice([0, 0, 0, 1, 1, 2]) if depth is None else depth), data_type
        )

    def generate_key(self, data_type=None):
        """Generates a non-constant value, which cannot be parsed as an ordinal. Returns None if there is none."""
        for _ in range(10):
            value = self.generate_value(data_type)
            if any(candidate.text in value.text for candidate in self.values):
                return value
        return self.random.choice(
            [candidate for candidate in self.values if data_type in (None, candidate.data_type)] or [None]
        )

    def generate_condition(self):
        """Generates a predicate. Constants are rare, since they would often filter out every row."""
        for _ in range(3):
            text = self.generate_expr("boolean", self.random.choice([1, 1, 1, 2]))
            if any(candidate.text in text for candidate in self.values):
                break
        return text

    def add_sort_direction(self, text):
        return text + self.random.choice(DIRECTIONS)

    def generate_expr(self, data_type, depth):
        random = self.random
        if data_type == "small":
            return cast_for_duckdb(f"({self.generate_expr('integer', depth)} % 5)", "INTEGER")
        if data_type == "number":
            data_type = random.choice(["integer", "decimal"])
        if data_type == "time":
            data_type = random.choice(["date", "timestamp", "instant"])
        if (
            self.subquery_generator
            and data_type != "inexact"
            and random.random() < (0.2 if data_type == "boolean" else 0.04)
        ):
            return self.subquery_generator(self, data_type)
        if depth > 0:
            return self.expand_template(
                random.choice(GENERIC_TEMPLATES if random.random() < 0.15 else TEMPLATES[data_type]),
                data_type,
                depth - 1,
            )
        columns = [value.text for value in self.values if value.data_type == data_type]
        if self.input_scope and random.random() < (0.5 if columns else 0.9):
            return self.generate_aggregate(data_type)
        if columns and random.random() < 0.8:
            return random.choice(columns)
        return (
            self.generate_literal(data_type)
            if data_type in VALUES
            else self.expand_template(TEMPLATES[data_type][0], data_type, 0)
        )

    def expand_template(self, template, data_type, depth):
        data_types = {"same": data_type, "any": self.choose_type()}

        def expand_placeholder(match):
            name = match[1]
            if "|" in name:
                return self.random.choice(name.split("|")).translate(OPERATOR_ESCAPES)
            if name == "filter":
                return self.generate_filter_clause()
            return self.generate_expr(data_types.get(name, name), self.random.randint(0, depth))

        text = re.sub("<(.*?)>", expand_placeholder, template)
        # DuckDB drops fraction digits in operations on its widest decimals.
        return cast_for_duckdb(text, "DECIMAL(26,12)") if data_type == "decimal" else text

    def generate_literal(self, data_type):
        text = self.random.choice(VALUES[data_type])
        if self.random.random() < 0.04:
            return f"CAST(NULL AS {SQL_TYPES[data_type]})"
        if data_type == "text":
            return cast_for_duckdb(quote_literal(self.random.choice([text, text, text, "", "a"])), "VARCHAR")
        if data_type in ("date", "timestamp", "instant"):
            return f"({SQL_TYPES[data_type]} '{text}')"
        return cast_for_duckdb(f"({text})" if text.startswith("-") else text, SQL_TYPES[data_type])

    def generate_filter_clause(self):
        return f" FILTER (WHERE {self.generate_condition()})" if self.random.random() < 0.25 else ""

    def generate_aggregate(self, data_type):
        random, input_scope = self.random, self.input_scope
        if data_type == "text" and random.random() < 0.5:
            return input_scope.generate_string_agg()
        if data_type != "inexact" and random.random() < 0.15:
            value, by = input_scope.generate_value(data_type).text, input_scope.generate_value().text
            name = random.choice(["arg_min", "arg_max", "min_by", "max_by"])
            return (
                f"{name}({value}, {by}{mark_duckdb_only(f' ORDER BY {value}')}){input_scope.generate_filter_clause()}"
            )
        templates = AGGREGATES.get(data_type, []) + GENERIC_AGGREGATES
        return input_scope.expand_template(random.choice(templates), data_type, random.choice([0, 0, 1]))

    def generate_string_agg(self):
        random = self.random
        value = self.without_subqueries().generate_key("text")
        if not value:
            return f"min({self.generate_value('text').text})"
        separator = random.choice(["", ", '|'", ", ''", ", 'é '"])
        if random.random() < 0.3:
            return f"string_agg(DISTINCT {value.text}{separator} ORDER BY {self.add_sort_direction(value.text)}){self.generate_filter_clause()}"
        keys = ", ".join(self.add_sort_direction(self.generate_key().text) for _ in range(random.randint(0, 2)))
        order = (
            f" ORDER BY {keys}{mark_duckdb_only(', ' + value.text)}"
            if keys
            else mark_duckdb_only(f" ORDER BY {value.text}")
        )
        return f"string_agg({value.text}{separator}{order}){self.generate_filter_clause()}"
