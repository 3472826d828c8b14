//! Binds the clauses of one `SELECT`, in their logical evaluation order.

use super::expressions::ExprBinder;
use super::from::create_unsupported_unnest_error;
use super::ranking::OrderByLimitClause;
use super::scope::is_same_name;
use super::{Binder, BoundSelect, SelectContext, expect_simple_name};
use crate::error::message::{quote_value, usage};
use crate::expr::{ColumnSet, Expr, collect_referenced_columns};
use crate::formats::OutputFormat;
use crate::frontend::sql::errors::{WithSpan, create_bind_error, create_unsupported_error, reject_unsupported_syntax};
use crate::functions::casts::cast_implicitly;
use crate::functions::{call_function, formatting};
use crate::logical::{LogicalOperator, QueryBlock};
use crate::types::DataType;
use anyhow::Result;
use sqlparser::ast::{
    self, Distinct, ExcludeSelectItem, Ident, LimitClause, OrderBy, SelectFlavor, SelectItem,
    SelectItemQualifiedWildcardKind, Spanned, WildcardAdditionalOptions,
};
use sqlparser::tokenizer::Span;

/// The bound clauses of a `SELECT` that are not yet planned. Grouping rewrites them in terms of the group keys.
#[derive(Default)]
pub struct SelectClauses {
    pub names: Vec<String>,
    pub values: Vec<Expr>,
    /// The indices of the `values` that reference no `FROM` column, even one that a derived table defines as a
    /// constant.
    pub constant_indices: Vec<usize>,
    pub having: Vec<Expr>,
    pub qualify: Vec<Expr>,
    pub order_limit: OrderByLimitClause,
    /// See `BoundSelect::correlated_predicates`.
    pub correlated_predicates: Vec<Expr>,
}

impl SelectClauses {
    pub fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        let order = self.order_limit.order.iter_mut().map(|(key, _)| key);
        self.values
            .iter_mut()
            .chain(&mut self.having)
            .chain(&mut self.qualify)
            .chain(order)
            .chain(&mut self.correlated_predicates)
    }
}

impl<'a> Binder<'a> {
    pub(super) fn bind_select(
        &mut self,
        select: &'a ast::Select,
        order: Option<&'a OrderBy>,
        limit: Option<&'a LimitClause>,
        context: SelectContext,
    ) -> Result<BoundSelect> {
        let ast::Select {
            select_token,
            // DuckDB treats hints as comments.
            optimizer_hints: _,
            distinct,
            select_modifiers,
            top,
            top_before_distinct: _,
            projection,
            exclude,
            into,
            from,
            lateral_views,
            prewhere,
            selection,
            connect_by,
            group_by,
            cluster_by,
            distribute_by,
            sort_by,
            having,
            named_window,
            qualify,
            window_before_qualify: _,
            value_table_mode,
            flavor,
        } = select;
        let span = select_token.0.span;
        reject_unsupported_syntax(
            span,
            &[
                (
                    matches!(distinct, Some(Distinct::On(_))),
                    "DISTINCT ON, as opposed to QUALIFY row_number() OVER (...) = 1,",
                ),
                (select_modifiers.is_some() || value_table_mode.is_some(), "a modifier after SELECT"),
                (top.is_some(), "TOP"),
                (exclude.is_some(), "EXCLUDE after the last column"),
                (into.is_some(), "INTO"),
                (from.is_empty(), "a SELECT without FROM"),
                (prewhere.is_some(), "PREWHERE"),
                (!connect_by.is_empty(), "CONNECT BY"),
                (!cluster_by.is_empty(), "CLUSTER BY"),
                (!distribute_by.is_empty(), "DISTRIBUTE BY"),
                (!sort_by.is_empty(), "SORT BY"),
                (!named_window.is_empty(), "WINDOW"),
            ],
        )?;
        if let Some(view) = lateral_views.first() {
            return Err(create_unsupported_unnest_error(view.span(), "LATERAL VIEW"));
        }
        let (mut block, scope) = self.bind_from_clause(from)?;
        let outer = if let SelectContext::Subquery(outer) = context { Some(outer) } else { None };
        let mut expr_binder = ExprBinder::new(self, &scope, outer);
        let mut clauses = SelectClauses::default();
        if *flavor == SelectFlavor::FromFirstNoSelect {
            expr_binder.expand_wildcard(None, &[], span, &mut clauses)?;
        }
        projection.iter().try_for_each(|item| expr_binder.bind_select_item(item, &mut clauses))?;
        reject_unsupported_syntax(span, &[(clauses.values.is_empty(), "a SELECT with no columns")])?;
        if let Some(condition) = selection {
            clauses.correlated_predicates = expr_binder.bind_where_clause(condition, &mut block)?;
        }
        let keys = expr_binder.bind_group_keys(group_by, &clauses)?;
        if !keys.is_empty() || having.is_some() || !expr_binder.aggregates.is_empty() {
            expr_binder.group_keys = Some(keys.clone());
        }
        if let Some(condition) = having {
            clauses.having.push(expr_binder.bind_predicate(condition)?);
            expr_binder.check_before_window(&clauses.having[0], "HAVING").with_span(condition.span())?;
        }
        if let Some(condition) = qualify {
            clauses.qualify.push(expr_binder.bind_predicate(condition)?);
            reject_unsupported_syntax(
                condition.span(),
                &[(expr_binder.window.is_none(), "QUALIFY without a window function")],
            )?;
            reject_unsupported_syntax(
                condition.span(),
                &[(
                    expr_binder.depends_on_any(&clauses.qualify[0], &expr_binder.get_unnest_columns()),
                    "unnest in QUALIFY",
                )],
            )?;
        }
        clauses.order_limit = expr_binder.bind_order_limit(order, limit, &clauses)?;

        let is_grouped = expr_binder.group_keys.is_some() || !expr_binder.aggregates.is_empty();
        let is_distinct = matches!(distinct, Some(Distinct::Distinct));
        let is_scalar_aggregate = is_grouped && keys.is_empty() && !clauses.correlated_predicates.is_empty();
        if is_grouped {
            block = expr_binder.plan_group_by(block, keys, &mut clauses, span)?;
        }
        if is_scalar_aggregate {
            let has_other_clauses = having.is_some()
                || expr_binder.window.is_some()
                || clauses.order_limit.has_limit_or_offset()
                || !expr_binder.pending_operators.is_empty();
            reject_unsupported_syntax(
                span,
                &[(has_other_clauses, "HAVING, LIMIT or a subquery in a correlated aggregate without GROUP BY")],
            )?;
        }
        expr_binder.add_predicates(std::mem::take(&mut clauses.having), &mut block);
        block = expr_binder.plan_window(block, &clauses, span)?;
        expr_binder.add_predicates(std::mem::take(&mut clauses.qualify), &mut block);
        block.operators.append(&mut expr_binder.pending_operators);
        if is_distinct && !is_scalar_aggregate {
            block = expr_binder.plan_distinct(block, &mut clauses, span)?;
        }
        if let SelectContext::Output(output_format) = context {
            clauses.values = clauses
                .values
                .iter()
                .map(|value| self.cast_to_output_type(value, output_format))
                .collect::<Result<_>>()
                .with_span(span)?;
            // A NULL in the only column would be written as a blank line, which a later query would skip.
            if let ([only], OutputFormat::Tsv, true) =
                (&mut clauses.values[..], output_format, self.options.writes_files)
            {
                *only = call_function(
                    "coalesce",
                    [formatting::format_as_string(only.clone())?, Expr::from_string(r"\N", DataType::Varchar)],
                )
                .with_span(span)?;
            }
        }
        if !is_scalar_aggregate {
            block = self.plan_order_limit(block, &mut clauses, context).with_span(span)?;
        }
        Ok(BoundSelect {
            rows: block,
            names: clauses.names,
            values: clauses.values,
            correlated_predicates: clauses.correlated_predicates,
            is_scalar_aggregate,
        })
    }

    /// Casts `value` to a type that `output_format` can write.
    pub(super) fn cast_to_output_type(&self, value: &Expr, output_format: OutputFormat) -> Result<Expr> {
        match output_format {
            // JSON has a native number type, so the source text is not used.
            OutputFormat::JsonLines if value.data_type().is_numeric() => {
                cast_implicitly(value.clone(), DataType::Decimal)
            }
            _ => formatting::convert_to_output_expr(self.to_source_text(value)),
        }
    }
}

impl<'a> ExprBinder<'_, 'a> {
    fn bind_select_item(&mut self, item: &'a SelectItem, clauses: &mut SelectClauses) -> Result<()> {
        let (expr, alias) = match item {
            SelectItem::UnnamedExpr(expr) => (expr, None),
            SelectItem::ExprWithAlias { expr, alias } => (expr, Some(alias)),
            SelectItem::ExprWithAliases { expr, aliases: _ } => {
                return Err(create_unsupported_error(expr.span(), "a list of aliases"));
            }
            SelectItem::Wildcard(options) => return self.bind_wildcard(None, options, clauses),
            SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(table), options) => {
                return self.bind_wildcard(Some(expect_simple_name(table)?), options, clauses);
            }
            SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::Expr(expr), _) => {
                return Err(create_unsupported_error(expr.span(), "* after an expression"));
            }
        };
        self.has_column_reference = false;
        let mut value = self.bind_expr(expr)?;
        let subquery_columns =
            ColumnSet::from_iter(self.pending_operators.iter().flat_map(LogicalOperator::collect_added_columns));
        if !self.has_column_reference && self.collect_dependencies(value.collect_columns()).is_subset(&subquery_columns)
        {
            clauses.constant_indices.push(clauses.values.len());
        }
        if value.data_type() == DataType::Unknown && value.as_constant_bytes().is_some() {
            value = value.with_data_type(DataType::Varchar);
        }
        self.aliases.extend(alias.map(|alias| (alias.value.clone(), value.clone())));
        let name_in_input = || self.scope.columns.iter().find(|field| field.value == value).map(|field| &field.name);
        clauses.names.push(match (alias, expr) {
            (Some(name), _) => name.value.clone(),
            (None, ast::Expr::Identifier(name)) => name_in_input()
                .filter(|input_name| is_same_name(input_name, &name.value))
                .unwrap_or(&name.value)
                .clone(),
            (None, ast::Expr::CompoundIdentifier(parts)) => parts[parts.len() - 1].value.clone(),
            (None, _) => expr.to_string().replace(" | ", " || "),
        });
        clauses.values.push(value);
        Ok(())
    }

    fn bind_wildcard(
        &mut self,
        table: Option<&Ident>,
        options: &WildcardAdditionalOptions,
        clauses: &mut SelectClauses,
    ) -> Result<()> {
        let WildcardAdditionalOptions {
            wildcard_token,
            opt_ilike,
            opt_exclude,
            opt_except,
            opt_replace,
            opt_rename,
            opt_alias,
        } = options;
        let span = wildcard_token.0.span;
        reject_unsupported_syntax(
            span,
            &[
                (opt_ilike.is_some(), "ILIKE after *"),
                (opt_except.is_some(), "EXCEPT after *, as opposed to EXCLUDE,"),
                (opt_replace.is_some(), "REPLACE after *"),
                (opt_rename.is_some(), "RENAME after *"),
                (opt_alias.is_some(), "an alias after *"),
            ],
        )?;
        let excluded = match opt_exclude {
            None => &[][..],
            Some(ExcludeSelectItem::Single(name)) => std::slice::from_ref(name),
            Some(ExcludeSelectItem::Multiple(names)) => names,
        };
        self.expand_wildcard(
            table,
            &excluded.iter().map(expect_simple_name).collect::<Result<Vec<_>>>()?,
            span,
            clauses,
        )
    }

    fn expand_wildcard(
        &mut self,
        table: Option<&Ident>,
        excluded: &[&Ident],
        span: Span,
        clauses: &mut SelectClauses,
    ) -> Result<()> {
        self.binder.has_wildcard = true;
        if let Some(table) = table.filter(|table| !self.scope.has_table(table)) {
            return Err(self.scope.create_unknown_table_error(table));
        }
        let fields = Vec::from_iter(self.scope.iter_visible_columns(table).map(|(_, field)| field));
        if let Some(name) =
            excluded.iter().find(|name| fields.iter().all(|field| !is_same_name(&field.name, &name.value)))
        {
            return Err(self.scope.create_unknown_column_error(table, name, [].into_iter()));
        }
        for field in fields.iter().filter(|field| excluded.iter().any(|name| is_same_name(&field.name, &name.value))) {
            self.binder.record_reference(&field.value);
        }
        for field in
            fields.into_iter().filter(|field| excluded.iter().all(|name| !is_same_name(&field.name, &name.value)))
        {
            for column in field.value.collect_columns() {
                self.first_references.entry(column).or_insert_with(|| Ident::with_span(span, &field.name));
            }
            clauses.names.push(field.name.clone());
            clauses.values.push(field.value.clone());
        }
        Ok(())
    }

    /// Adds the uncorrelated `WHERE` conjuncts to `block`, and returns the correlated ones.
    fn bind_where_clause(&mut self, condition: &'a ast::Expr, block: &mut QueryBlock) -> Result<Vec<Expr>> {
        self.allows_correlation = true;
        let terms = self.bind_row_predicate(condition, "WHERE")?.split_conjunction();
        self.allows_correlation = false;
        let values = self.outer.iter().flat_map(|outer| &outer.columns).map(|field| &field.value);
        let outer = collect_referenced_columns(&Vec::from_iter(
            values
                .flat_map(|value| [value, self.binder.get_source_field(value).map_or(value, |field| &field.text)])
                .cloned(),
        ));
        if self.pending_operators.iter().any(|operator| !operator.collect_dependencies().is_disjoint(&outer)) {
            return Err(create_unsupported_error(
                condition.span(),
                "a subquery that uses a column from two levels out",
            ));
        }
        let (correlated_predicates, local_predicates): (Vec<_>, Vec<_>) =
            terms.into_iter().partition(|term| term.references_any_of_columns(&outer));
        self.attach_dependencies(collect_referenced_columns(&correlated_predicates), block);
        self.add_predicates(local_predicates, block);
        Ok(correlated_predicates)
    }

    pub(super) fn add_predicates(&mut self, conditions: Vec<Expr>, block: &mut QueryBlock) {
        self.attach_dependencies(collect_referenced_columns(&conditions), block);
        block.predicates.extend(conditions.iter().flat_map(|condition| condition.split_conjunction()));
    }

    /// Moves the pending operators on which `columns` depend into `block`.
    pub(super) fn attach_dependencies(&mut self, columns: ColumnSet, block: &mut QueryBlock) {
        let required_columns = self.collect_dependencies(columns);
        block.operators.extend(
            self.pending_operators
                .extract_if(.., |operator| !operator.collect_added_columns().is_disjoint(&required_columns)),
        );
    }

    /// If `expr` is a literal, resolves it as a 1-based select-list position, as in `GROUP BY 2` or `ORDER BY 2`.
    pub(super) fn resolve_ordinal(expr: &ast::Expr, clauses: &SelectClauses) -> Result<Option<Expr>> {
        let ast::Expr::Value(value) = strip_parentheses(expr) else { return Ok(None) };
        let position = value.to_string().parse::<usize>().ok().and_then(|position| position.checked_sub(1));
        let found = position.and_then(|position| clauses.values.get(position));
        let make_error = || {
            usage!(
                "{} is not the position of one of the {} columns",
                quote_value(value.to_string()),
                clauses.values.len()
            )
        };
        found.cloned().map(Some).ok_or_else(|| create_bind_error(value.span, make_error()))
    }
}

pub(super) fn strip_parentheses(mut expr: &ast::Expr) -> &ast::Expr {
    while let ast::Expr::Nested(inner) = expr {
        expr = inner;
    }
    expr
}
