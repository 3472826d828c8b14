//! `GROUP BY` and `DISTINCT`.

use super::expressions::ExprBinder;
use super::select::SelectClauses;
use crate::error::message::{quote_value, usage};
use crate::expr::{ColumnRef, ColumnSet, Expr, ScalarOperator, collect_referenced_columns};
use crate::frontend::sql::errors::{WithSpan, create_bind_error, reject_unsupported_syntax};
use crate::functions::aggregates::{AggregateSet, LogicalAggregateExpr, PrimitiveAggregate};
use crate::functions::casts::check_comparable_type;
use crate::functions::lists::ListFormat;
use crate::functions::{build_value_or_null, call_function};
use crate::logical::{Aggregate, LogicalOperator, QueryBlock, Unnest};
use crate::types::DataType;
use anyhow::Result;
use sqlparser::ast::{GroupByExpr, Spanned};
use sqlparser::tokenizer::Span;

type GroupKeys = Vec<(ColumnRef, Expr)>;

/// Returns the inner operand of each correlated predicate that references `inner`. Each such predicate must be an
/// equality between an inner and an outer expression.
pub(super) fn extract_correlation_keys(correlated_predicates: &[Expr], inner: &ColumnSet) -> Result<Vec<Expr>> {
    let inner_side = |predicate: &Expr| match predicate.as_operator() {
        Some((ScalarOperator::Eq, [inner_expr, outer] | [outer, inner_expr]))
            if inner_expr.references_only_columns(inner) && !outer.references_any_of_columns(inner) =>
        {
            Ok(inner_expr.clone())
        }
        _ => Err(usage!("a subquery that groups or ranks can be correlated only by equality predicates")),
    };
    correlated_predicates
        .iter()
        .filter(|predicate| predicate.references_any_of_columns(inner))
        .map(inner_side)
        .collect()
}

impl<'a> ExprBinder<'_, 'a> {
    pub(super) fn bind_group_keys(&mut self, group_by: &'a GroupByExpr, clauses: &SelectClauses) -> Result<Vec<Expr>> {
        let (GroupByExpr::All(modifiers) | GroupByExpr::Expressions(_, modifiers)) = group_by;
        reject_unsupported_syntax(
            group_by.span(),
            &[(!modifiers.is_empty(), "ROLLUP, CUBE, TOTALS or GROUPING SETS")],
        )?;
        let GroupByExpr::Expressions(exprs, _) = group_by else {
            let is_key = |(index, value): &(_, &Expr)| {
                !clauses.constant_indices.contains(index) && self.check_before_aggregation(value, "").is_ok()
            };
            return Ok(clauses.values.iter().enumerate().filter(is_key).map(|(_, key)| key.clone()).collect());
        };
        let key = |expr| {
            let key = Self::resolve_ordinal(expr, clauses)?.map_or_else(|| self.bind_expr(expr), Ok)?;
            self.check_before_aggregation(&key, "GROUP BY").map_err(|error| create_bind_error(expr.span(), error))?;
            Ok(key)
        };
        exprs.iter().map(key).collect()
    }

    pub(super) fn plan_group_by(
        &mut self,
        mut block: QueryBlock,
        keys: Vec<Expr>,
        clauses: &mut SelectClauses,
        span: Span,
    ) -> Result<QueryBlock> {
        let aggregates = std::mem::take(&mut self.aggregates);
        self.attach_dependencies(
            collect_referenced_columns(keys.iter().chain(aggregates.iter_arguments())),
            &mut block,
        );
        let keys = self.rewrite_over_group_keys(
            &block,
            keys,
            clauses,
            span,
            "is neither in GROUP BY nor within an aggregate",
        )?;
        if aggregates.distinct.is_empty() {
            return Ok(build_aggregate(block, keys, aggregates.over_rows, false));
        }
        plan_distinct_aggregates(block, keys, aggregates).with_span(span)
    }

    pub(super) fn plan_distinct(
        &mut self,
        block: QueryBlock,
        clauses: &mut SelectClauses,
        span: Span,
    ) -> Result<QueryBlock> {
        let keys = self.rewrite_over_group_keys(
            &block,
            clauses.values.clone(),
            clauses,
            span,
            "is in ORDER BY but not in the SELECT DISTINCT list",
        )?;
        Ok(build_aggregate(block, keys, Vec::new(), self.group_keys.is_some()))
    }

    /// Assigns a column to each group key, and rewrites `clauses`, the window and the pending operators to reference
    /// those columns. A remaining reference to an input column is an error, whose message ends with `error_suffix`.
    fn rewrite_over_group_keys(
        &mut self,
        block: &QueryBlock,
        values: Vec<Expr>,
        clauses: &mut SelectClauses,
        span: Span,
        error_suffix: &str,
    ) -> Result<GroupKeys> {
        let input_columns = block.output_columns();
        let mut keys = GroupKeys::new();
        for value in values
            .into_iter()
            .chain(extract_correlation_keys(&clauses.correlated_predicates, &input_columns).with_span(span)?)
        {
            if keys.iter().all(|(_, key)| *key != value) {
                let (column, key) = Expr::new_column(value.data_type());
                self.binder.propagate_metadata(&value, &key);
                keys.push((column, value));
            }
        }
        // A typed column is grouped by value, so a reference to its source text becomes the formatted key.
        let key_texts = Vec::from_iter(keys.iter().filter_map(|(column, key)| {
            Some((self.binder.get_source_field(key)?.text.clone(), Expr::from_column(*column, key.data_type())))
        }));
        let format_key = |subexpr: &Expr| {
            key_texts
                .iter()
                .find(|(text, _)| text == subexpr)
                .and_then(|(_, key)| crate::functions::formatting::format_as_string(key.clone()).ok())
        };

        let in_window = self.window.iter_mut().flat_map(|window| window.exprs_mut());
        for expr in clauses
            .exprs_mut()
            .chain(in_window)
            .chain(self.pending_operators.iter_mut().flat_map(LogicalOperator::dependent_exprs_mut))
        {
            *expr =
                expr.substitute_columns(&keys).and_then(|expr| expr.replace_subexprs(&format_key)).with_span(span)?;
            if let Some(&column) = expr.collect_columns().intersection(&input_columns).next() {
                let typed_column =
                    self.binder.source_fields.iter().find(|(_, field)| field.text.as_column() == Some(column));
                return Err(
                    match self.first_references.get(typed_column.map_or(&column, |(typed_column, _)| typed_column)) {
                        Some(name) => {
                            create_bind_error(name.span, format_args!("{} {error_suffix}", quote_value(&name.value)))
                        }
                        None => create_bind_error(span, format_args!("a value {error_suffix}")),
                    },
                );
            }
        }
        keys.into_iter()
            .map(|(column, key)| Ok((column, check_comparable_type(key, "a grouping").with_span(span)?)))
            .collect()
    }
}

fn build_aggregate(
    block: QueryBlock,
    keys: GroupKeys,
    aggregates: Vec<LogicalAggregateExpr>,
    continues: bool,
) -> QueryBlock {
    let (is_global, partition_key_count) = (keys.is_empty(), keys.len());
    let aggregate = Aggregate { keys, aggregates, is_global, shares_job_with_input: continues, partition_key_count };
    block.with_operator(LogicalOperator::Aggregate(aggregate))
}

/// Plans `DISTINCT` aggregates as two aggregations: by `keys` and the distinct arguments, then by `keys` alone. With
/// several distinct argument lists, each input row is replicated once for each list.
fn plan_distinct_aggregates(mut block: QueryBlock, keys: GroupKeys, aggregates: AggregateSet) -> Result<QueryBlock> {
    let AggregateSet { over_rows: of_rows, distinct, over_distinct: mut of_distinct } = aggregates;
    let (part, copy) = Expr::new_column(DataType::Varchar);
    let copy_count = distinct.len();
    if copy_count > 1 {
        let numbers = Vec::from_iter((0..copy_count).map(|index| index.to_string())).join(",");
        block.operators.push(LogicalOperator::Unnest(Unnest {
            list: Expr::from_string(numbers, DataType::Varchar),
            format: ListFormat::Delimited(",".into()),
            element: part,
            keeps_null_lists: false,
        }));
    }
    let in_copy = |index: usize, value: &Expr| match copy_count {
        1 => Ok(value.clone()),
        _ => build_value_or_null(
            &call_function("=", [copy.clone(), Expr::from_string(index.to_string(), DataType::Varchar)])?,
            value,
        ),
    };
    let mut inner_keys = keys.clone();
    for (index, distinct) in distinct.iter().enumerate() {
        for (column, value) in &distinct.values {
            inner_keys.push((*column, in_copy(index, value)?));
        }
    }

    let mut inner_aggregates = Vec::new();
    for LogicalAggregateExpr { primitive, mut arguments, result } in of_rows {
        if copy_count > 1 {
            arguments.resize(arguments.len().max(1), Expr::from_bool(true));
            arguments[0] = in_copy(0, &arguments[0])?;
        }
        let mut inner_calls = vec![LogicalAggregateExpr::new(primitive, arguments.clone())];
        if let [by, value] = &arguments[..] {
            let has_value = call_function("not", [call_function("is null", [value.clone()])?])?;
            inner_calls.insert(0, LogicalAggregateExpr::new(primitive, vec![build_value_or_null(&has_value, by)?]));
        }
        let primitive = if primitive == PrimitiveAggregate::Count { PrimitiveAggregate::Sum } else { primitive };
        of_distinct.push(LogicalAggregateExpr {
            primitive,
            arguments: inner_calls.iter().map(LogicalAggregateExpr::to_result_expr).collect(),
            result,
        });
        inner_aggregates.extend(inner_calls);
    }
    // Without group keys, partition by the distinct arguments, so that all reducers get work.
    let partition_key_count = if keys.is_empty() { inner_keys.len() } else { keys.len() };
    let inner_aggregate = Aggregate {
        is_global: inner_keys.is_empty(),
        keys: inner_keys,
        aggregates: inner_aggregates,
        shares_job_with_input: false,
        partition_key_count,
    };
    let keys = keys.into_iter().map(|(column, key)| (column, Expr::from_column(column, key.data_type()))).collect();
    Ok(build_aggregate(block.with_operator(LogicalOperator::Aggregate(inner_aggregate)), keys, of_distinct, true))
}
