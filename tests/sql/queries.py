"""Generates random queries: their clauses, joins and subqueries."""

import re
from dataclasses import dataclass, field, replace
from itertools import count

from dialects import build_line_expr, cast_for_duckdb, mark_duckdb_only
from expressions import Scope, TypedExpr
from tables import Table
from templates import LISTS


@dataclass
class Select:
    """One SELECT, built clause by clause."""

    # Whether this is the top-level query.
    is_top_level: bool
    values: list = field(default_factory=list)
    names: list = field(default_factory=list)
    is_distinct: bool = False
    # The text after the select list.
    clauses: str = ""
    is_ordered: bool = False
    has_window: bool = False
    # Whether rows with identical TSV lines may come in any order.
    has_ties: bool = False

    def to_sql(self):
        def format_item(value, name):
            # Fetching a TIMESTAMPTZ into Python needs an extra package.
            is_instant = self.is_top_level and value.data_type == "instant"
            return f"{cast_for_duckdb(value.text, 'TIMESTAMP') if is_instant else value.text} AS {name}"

        items = ", ".join(map(format_item, self.values, self.names))
        return f"SELECT {'DISTINCT ' * self.is_distinct}{items}{self.clauses}"

    def get_column_types(self):
        return {name: value.data_type for name, value in zip(self.names, self.values, strict=True)}


class QueryGenerator:
    """Generates one query. `depth` is the remaining nesting depth for subqueries."""

    def __init__(self, random, tables):
        self.random = random
        self.tables = list(tables)
        self.numbers = count(1)

    def flip_coin(self, probability):
        return self.random.random() < probability

    def generate_name(self, prefix):
        return f"{prefix}{next(self.numbers)}"

    def generate_query(self):
        """Returns the query text and its top-level SELECT."""
        views, ctes = "", []
        if self.flip_coin(0.1):
            name, select = self.generate_named_query("v")
            views = f"CREATE {mark_duckdb_only('OR REPLACE ')}VIEW {name} AS {select}; "
        while len(ctes) < 2 and self.flip_coin(0.15):
            name, select = self.generate_named_query("w")
            ctes.append(f"{name} AS ({select})")
        select = self.generate_select(self.random.choice([0, 0, 1, 1, 1, 2]), is_top_level=True)
        text = select.to_sql()
        if select.is_ordered and self.flip_coin(0.15):
            text = f"SELECT * FROM ({text}){self.random.choice(['', ' LIMIT 3', ' LIMIT 2 OFFSET 1'])}"
        return views + (f"WITH {', '.join(ctes)} " if ctes else "") + text, select

    def generate_named_query(self, prefix):
        """Generates a view or a CTE, weighted so that it is likely to be referenced more than once."""
        name, select = self.generate_name(prefix), self.generate_select(self.random.choice([0, 0, 1]))
        data_types = select.get_column_types()
        self.tables += [Table(name, data_types)] * 5
        if self.flip_coin(0.7):
            return name, select.to_sql()
        select.names = [self.generate_name("c") for _ in data_types]
        return f"{name}({', '.join(data_types)})", select.to_sql()

    def create_scope(self, values, depth):
        return Scope(
            self.random,
            values,
            subquery_generator=(lambda *args: self.generate_subquery(*args, depth - 1)) if depth else None,
        )

    # FROM

    def generate_table_ref(self, depth):
        table = self.random.choice(self.tables)
        if table.is_large:
            self.tables.remove(table)
        if depth and self.flip_coin(0.3):
            select = self.generate_select(depth - 1)
            table = Table(f"({select.to_sql()})", select.get_column_types())
        elif self.flip_coin(0.05):
            table = self.generate_using_join(
                table, self.random.choice([candidate for candidate in self.tables if not candidate.is_large])
            )
        elif self.flip_coin(0.05):
            excluded = self.random.choice(list(table.data_types))
            data_types = {name: data_type for name, data_type in table.data_types.items() if name != excluded}
            table = Table(f"(SELECT * EXCLUDE ({excluded}) FROM {table.text})", data_types) if data_types else table
        alias = self.generate_name("a")
        if self.flip_coin(0.15):
            names = [self.generate_name("r") + "x" for _ in table.data_types]
            return f"{table.text} AS {alias}({', '.join(names)})", list(
                map(TypedExpr, names, table.data_types.values())
            )
        return f"{table.text} AS {alias}", [
            TypedExpr(f"{alias}.{name}", data_type) for name, data_type in table.data_types.items()
        ]

    def generate_using_join(self, left, right):
        """Generates a USING join, which yields one unqualified column for each key pair."""
        common = [name for name in left.data_types if name in right.data_types]
        if not common:
            return left
        using = self.random.sample(common, min(len(common), self.random.choice([1, 1, 2])))
        others = [name for name in left.data_types if name not in using]
        join_type = self.random.choice(["", "LEFT ", "RIGHT "])
        items = ", ".join(using + [f"l.{name}" for name in others])
        text = f"(SELECT {items} FROM {left.text} AS l {join_type}JOIN {right.text} AS r USING ({', '.join(using)}))"
        return Table(text, {name: left.data_types[name] for name in using + others})

    def generate_joins(self, depth, count):
        """Returns the text and the columns."""
        text, left = self.generate_table_ref(depth)
        for index in range(1, count):
            if index < count - 1 and self.flip_coin(0.2):
                table, right = self.generate_joins(depth, 2)
                table = f"({table})"
            else:
                table, right = self.generate_table_ref(depth)
            join_type = self.random.choice(
                ["", "", "INNER ", "LEFT ", "LEFT ", "LEFT OUTER ", "RIGHT ", "SEMI ", "ANTI "]
            )
            names = [[value.text.split(".")[-1] for value in side] for side in (left, right)]
            common = [name for name in names[0] if names[0].count(name) == names[1].count(name) == 1]
            if self.flip_coin(0.05):
                join_type = "CROSS "
                text += f" CROSS JOIN {table}"
            elif common and self.flip_coin(0.15):
                using = self.random.sample(common, min(len(common), self.random.choice([1, 1, 2])))
                text += f" {join_type}JOIN {table} USING ({', '.join(using)})"
            else:
                condition = self.generate_join_condition(left, right)
                if join_type == "INNER " and self.flip_coin(0.3):
                    condition += f" AND {self.create_scope(left + right, depth).generate_condition()}"
                text += f" {join_type}JOIN {table} ON {condition}"
            left = left if join_type in ("SEMI ", "ANTI ") else left + right
        return text, left

    def generate_comparison(self, left, right, operator="="):
        """Generates a comparison between a value of `left` and a value of `right`."""
        left, right = self.create_scope(left, 0), self.create_scope(right, 0)
        for _ in range(10):
            first = left.generate_key(self.random.choice(["integer", "integer", "text", None])) or left.generate_key()
            is_mixed = first.data_type in ("integer", "decimal") and self.flip_coin(0.2)
            second = right.generate_key(self.random.choice(["integer", "decimal"]) if is_mixed else first.data_type)
            if second:
                return f"{first.text} {operator} {second.text}"
        return f"({left.generate_key().text} IS NULL) {operator} ({right.generate_key().text} IS NULL)"

    def generate_equality(self, left, right):
        return self.generate_comparison(*self.random.sample([left, right], 2))

    def generate_join_condition(self, left, right):
        """Generates a join condition between `left` and `right`."""
        choice = self.random.choice

        def generate_predicate():
            return self.create_scope(choice([left, right, left + right]), 0).generate_condition()

        key = self.generate_equality(left, right)
        match self.random.randrange(12):
            case 0:
                return f"{key} AND {self.generate_equality(left, right)}"
            case 1 | 2:
                return f"{key} AND {generate_predicate()}"
            case 3:
                return f"({key} AND {generate_predicate()} OR {generate_predicate()} AND {key})"
            case 4:
                return f"({key} OR {choice([generate_predicate(), self.generate_equality(left, right)])})"
            case 5:
                bounds = (
                    self.generate_comparison(left, right, choice(operators)) for operators in (["<", "<="], [">", ">="])
                )
                return " AND ".join([*bounds, *[generate_predicate()] * self.flip_coin(0.3)])
            case 6:
                point, bounds = (self.create_scope(side, 0) for side in self.random.sample([left, right], 2))
                value = point.generate_key()
                return f"{value.text} BETWEEN {bounds.generate_value(value.data_type).text} AND {bounds.generate_value(value.data_type).text}"
            case 7:
                return choice([generate_predicate(), self.generate_comparison(left, right, choice(["<", ">=", "<>"]))])
        return key

    # SELECT

    def generate_from_where(self, depth, outer, equality_correlation_only):
        """Returns the FROM and WHERE clauses, and their scope."""
        text, columns = self.generate_joins(
            depth, self.random.choice([1, 1, 1, 2, 2, 3] if outer is None else [1, 1, 1, 2])
        )
        conditions = []
        while len(conditions) < 2 and self.flip_coin(0.12):
            more_text, more = self.generate_joins(depth, 1)
            conditions.append(self.generate_join_condition(columns, more))
            text, columns = f"{text}, {more_text}", columns + more
        scope = self.create_scope(columns, depth)
        if self.flip_coin(0.3):
            conditions.append(scope.generate_condition())
        if depth and self.flip_coin(0.2):
            conditions.append(scope.subquery_generator(scope, "boolean"))
        if outer:
            conditions.append(
                (self.generate_equality if equality_correlation_only else self.generate_join_condition)(columns, outer)
            )
            if self.flip_coin(0.2):
                conditions.append(
                    self.random.choice(
                        [self.generate_equality(columns, outer), self.create_scope(outer, 0).generate_condition()]
                    )
                )
        self.random.shuffle(conditions)
        return f" FROM {text}" + (f" WHERE {' AND '.join(conditions)}" if conditions else ""), scope

    def generate_select(self, depth, is_top_level=False, data_type=None, outer=None, one_row=False):
        """`outer` holds the columns for correlation. With `data_type`, the result is one column of that type."""
        flip_coin, select = self.flip_coin, Select(is_top_level)
        is_global_aggregate = flip_coin(0.7 if one_row else 0.1)
        is_grouped = is_global_aggregate or flip_coin(0.3)
        allow_extra_clauses = not (is_global_aggregate and outer)
        has_window = not is_global_aggregate and flip_coin(0.15)
        has_limit = not is_global_aggregate and (one_row or flip_coin(0.2))
        select.is_ordered = has_limit or allow_extra_clauses and flip_coin(0.3 if is_top_level else 0.05)
        select.is_distinct = flip_coin(0.12)
        is_plain = not (has_window or select.is_ordered or select.is_distinct)
        select.clauses, scope = self.generate_from_where(
            depth, outer, equality_correlation_only=is_grouped or not is_plain
        )

        if is_grouped:
            keys = (
                []
                if is_global_aggregate
                else [scope.without_subqueries().generate_key() for _ in range(self.random.choice([1, 1, 2, 3]))]
            )
            scope = replace(
                scope if allow_extra_clauses else scope.without_subqueries(), values=keys, input_scope=scope
            )
        if data_type:
            select.values = [scope.generate_value(data_type)]
        else:
            selects_keys = is_grouped and flip_coin(0.7)
            select.values = list(scope.values) if selects_keys else []
            for _ in range(self.random.randint(1, 3)):
                select.values.append(
                    scope.generate_value("inexact" if is_top_level and is_plain and flip_coin(0.15) else None)
                )
        if is_global_aggregate:
            select.values[-1] = TypedExpr(
                scope.generate_aggregate(select.values[-1].data_type), select.values[-1].data_type
            )
        select.names = [self.generate_name("c") for _ in select.values]
        if is_grouped and not is_global_aggregate:
            self.add_group_by(select, scope.values, allow_group_by_all=not has_window)
        if is_grouped and allow_extra_clauses and flip_coin(0.3):
            select.clauses += f" HAVING {scope.generate_condition()}"
        if has_window:
            self.add_window(select, scope, allow_in_select=not data_type)
        elif not data_type and allow_extra_clauses and "GROUP BY ALL" not in select.clauses and flip_coin(0.1):
            part = f"unnest({scope.expand_template(self.random.choice(LISTS), 'text', 0)})"
            select.values.append(TypedExpr(self.random.choice([part, part, f"upper({part})"]), "text"))
            select.names.append(self.generate_name("c"))
        elif not data_type and not is_grouped and "SELECT" not in select.values[0].text and flip_coin(0.1):
            # A select item may reference the aliases of earlier items.
            first = TypedExpr(select.names[0], select.values[0].data_type)
            select.values.append(self.create_scope([first] * (first.data_type != "inexact"), 0).generate_value(depth=1))
            select.names.append(self.generate_name("c"))
        if select.is_ordered:
            self.add_order_by(select, scope)
        if has_limit:
            select.clauses += f" LIMIT {1 if one_row else self.random.choice([0, 1, 1, 2, 2, 3, 3, 5, 10, 20])}"
        if select.is_ordered and flip_coin(0.2):
            select.clauses += f" OFFSET {self.random.randint(0, 3)}"
        return select

    def add_group_by(self, select, keys, allow_group_by_all):
        def format_group_key(key):
            if key not in select.values or select.is_top_level and key.data_type == "instant":
                return key.text
            index = select.values.index(key)
            return self.random.choice([key.text, str(index + 1), select.names[index]])

        if (
            allow_group_by_all
            and select.values[: len(keys)] == keys
            and self.flip_coin(0.15)
            and all(key.data_type != "instant" for key in keys)
        ):
            select.values[len(keys) :] = [TypedExpr("count(*)", "integer")] * (len(select.values) - len(keys))
            select.clauses += " GROUP BY ALL"
        else:
            select.clauses += f" GROUP BY {', '.join(map(format_group_key, keys))}"

    def add_window(self, select, scope, allow_in_select):
        random = self.random
        name = random.choice(["row_number", "rank", "dense_rank"])
        partition = ", ".join(
            scope.without_subqueries().generate_key().text for _ in range(random.choice([0, 1, 1, 2]))
        )
        order = [
            scope.add_sort_direction(scope.without_subqueries().generate_key().text)
            for _ in range(random.choice([1, 1, 2]))
        ]
        ties = ""
        if name == "row_number":
            # A TSV line does not distinguish NULL from empty text.
            if all(value.data_type != "text" for value in select.values):
                ties = mark_duckdb_only(f", {build_line_expr(select.values)}")
            else:
                order += [f"({value.text} IS NULL), {value.text}" for value in select.values]
        over = f"{'PARTITION BY ' * bool(partition)}{partition} ORDER BY {', '.join(order)}{ties}"
        rank = f"{name}() OVER ({over.strip()})"
        is_selected = allow_in_select and self.flip_coin(0.6)
        if is_selected:
            select.values.append(TypedExpr(rank, "integer"))
            select.names.append(self.generate_name("c"))
            rank = select.names[-1]
        if not is_selected or self.flip_coin(0.7):
            bound = random.choice(["= 1", "= 1", "<= 2", "< 3", "= 2", "BETWEEN 2 AND 3", "> 1", "<= 0", "IN (1, 3)"])
            select.clauses += f" QUALIFY {rank} {bound}"
        select.has_window = True

    def add_order_by(self, select, scope):
        random = self.random
        if self.flip_coin(0.15):
            select.clauses += f" ORDER BY {scope.add_sort_direction('ALL')}"
            return
        keys = []
        for _ in range(random.choice([1, 1, 2])):
            index = random.randrange(len(select.values))
            allow_unselected_key = scope.values and not select.is_distinct and not select.has_window
            keys.append(
                scope.generate_key().text
                if allow_unselected_key and self.flip_coin(0.4)
                else random.choice([str(index + 1), f"({index + 1})", select.names[index]])
            )
        keys = ", ".join(map(scope.add_sort_direction, keys))
        named = [TypedExpr(name, data_type) for name, data_type in select.get_column_types().items()]
        # DuckDB does not allow an expression to reference the alias of a subquery.
        has_names = not select.is_distinct and not any(
            re.search("SELECT|unnest", value.text) for value in select.values
        )
        select.has_ties = has_names and (select.is_top_level or all(value.data_type != "text" for value in named))
        ties = mark_duckdb_only(f", {build_line_expr(named)}") if select.has_ties else f", {', '.join(select.names)}"
        select.clauses += f" ORDER BY {keys}{ties}"

    def generate_subquery(self, scope, data_type, depth):
        # In an aggregation, DuckDB allows a subquery to reference only the group keys that are columns.
        columns = [value for value in scope.values if value.text.replace(".", "").isalnum()]
        outer = columns if self.flip_coin(0.6) else []
        negation = self.random.choice(["", "NOT "])
        if data_type != "boolean" or self.flip_coin(0.05):
            return f"({self.generate_select(depth, data_type=data_type, outer=outer, one_row=True).to_sql()})"
        if self.flip_coin(0.4):
            return f"({negation}EXISTS ({self.generate_select(depth, outer=outer).to_sql()}))"
        operand = scope.generate_value()
        if self.flip_coin(0.25):
            return f"({operand.text} {self.random.choice('<=>')} {self.generate_subquery(scope, operand.data_type, depth)})"
        return f"({operand.text} {negation}IN ({self.generate_select(depth, data_type=operand.data_type, outer=outer).to_sql()}))"
