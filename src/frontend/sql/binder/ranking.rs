//! Binds `ORDER BY`, `LIMIT` and the ranking window functions. Each is planned as a top N.

use super::expressions::ExprBinder;
use super::grouping::extract_correlation_keys;
use super::scope::is_same_name;
use super::select::{SelectClauses, strip_parentheses};
use super::{Binder, SelectContext};
use crate::error::message::usage;
use crate::expr::{ColumnRef, ColumnSet, Expr, collect_referenced_columns};
use crate::formats::OutputFormat;
use crate::frontend::sql::errors::{WithSpan, create_bind_error, create_unsupported_error, reject_unsupported_syntax};
use crate::functions::casts::check_comparable_type;
use crate::functions::{call_function, formatting};
use crate::logical::{EvaluationMode, LogicalOperator, LogicalPlan, QueryBlock, RankFunction, TopN};
use crate::types::DataType;
use crate::vector::sort_key::SortOrder;
use anyhow::Result;
use sqlparser::ast::{
    self, LimitClause, Offset, OrderBy, OrderByExpr, OrderByKind, OrderByOptions, OrderBySort, Spanned, WindowSpec,
    WindowType,
};
use sqlparser::tokenizer::Span;

type SortExpr = (Expr, SortOrder);

pub struct WindowExpr {
    rank_function: RankFunction,
    partition: Vec<Expr>,
    order: Vec<SortExpr>,
    pub rank: ColumnRef,
}

#[derive(Default)]
pub struct OrderByLimitClause {
    pub order: Vec<SortExpr>,
    limit: Option<usize>,
    offset: usize,
}

impl WindowExpr {
    pub fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        self.partition.iter_mut().chain(self.order.iter_mut().map(|(key, _)| key))
    }
}

impl OrderByLimitClause {
    pub fn has_limit_or_offset(&self) -> bool {
        self.limit.is_some() || self.offset > 0
    }
}

fn bind_sort_direction(OrderByOptions { sort, nulls_first }: &OrderByOptions) -> Result<SortOrder> {
    Ok(match (sort, nulls_first.unwrap_or(false)) {
        (None | Some(OrderBySort::Asc), false) => SortOrder::Ascending,
        (None | Some(OrderBySort::Asc), true) => SortOrder::AscendingNullsFirst,
        (Some(OrderBySort::Desc), false) => SortOrder::Descending,
        (Some(OrderBySort::Desc), true) => SortOrder::DescendingNullsFirst,
        (Some(OrderBySort::Using(operator)), _) => {
            return Err(create_unsupported_error(operator.span(), "ORDER BY with USING"));
        }
    })
}

/// The sort order of a sorted derived table. It applies if the enclosing query has no order of its own.
fn get_inherited_order(block: &QueryBlock) -> Option<SortExpr> {
    let [LogicalPlan::Operator { operator: LogicalOperator::TopN(sorted), .. }] = &block.inputs[..] else {
        return None;
    };
    sorted.partition.is_empty().then(|| (Expr::from_column(sorted.rank, DataType::Decimal), SortOrder::Ascending))
}

impl<'a> ExprBinder<'_, 'a> {
    pub(super) fn bind_sort_key(
        &mut self,
        key: &'a OrderByExpr,
        bind: impl FnOnce(&mut Self, &'a ast::Expr) -> Result<Expr>,
    ) -> Result<SortExpr> {
        let OrderByExpr { expr, options, with_fill } = key;
        if with_fill.is_some() {
            return Err(create_unsupported_error(expr.span(), "WITH FILL"));
        }
        let value = bind(self, expr)?;
        Ok((self.binder.check_sort_key(value).with_span(expr.span())?, bind_sort_direction(options)?))
    }

    pub(super) fn bind_window(
        &mut self,
        rank_function: RankFunction,
        over: &'a WindowType,
        span: Span,
    ) -> Result<Expr> {
        let WindowType::WindowSpec(WindowSpec { window_name: None, partition_by, order_by, window_frame }) = over
        else {
            return Err(create_unsupported_error(span, "a named window"));
        };
        reject_unsupported_syntax(span, &[(window_frame.is_some(), "a window's frame")])?;
        let partition = self
            .bind_exprs(partition_by)?
            .into_iter()
            .map(|key| check_comparable_type(key, "PARTITION BY"))
            .collect::<Result<Vec<_>>>()?;
        let order = order_by.iter().map(|key| self.bind_sort_key(key, Self::bind_expr)).collect::<Result<Vec<_>>>()?;
        partition
            .iter()
            .chain(order.iter().map(|(key, _)| key))
            .try_for_each(|key| self.check_before_window(key, "OVER"))?;
        let rank = Expr::new_column(DataType::Decimal).0;
        let window = self.window.get_or_insert_with(|| WindowExpr {
            rank_function,
            partition: partition.clone(),
            order: order.clone(),
            rank,
        });
        if (window.rank_function, &window.partition, &window.order) != (rank_function, &partition, &order) {
            return Err(usage!("two window functions in one SELECT are not supported; put one in a subquery in FROM"));
        }
        Ok(Expr::from_column(window.rank, DataType::Decimal))
    }

    pub(super) fn bind_order_limit(
        &mut self,
        order: Option<&'a OrderBy>,
        limit: Option<&'a LimitClause>,
        clauses: &SelectClauses,
    ) -> Result<OrderByLimitClause> {
        let mut order_limit = OrderByLimitClause::default();
        if let Some(order_by @ OrderBy { kind, interpolate }) = order {
            if interpolate.is_some() {
                return Err(create_unsupported_error(order_by.span(), "INTERPOLATE"));
            }
            order_limit.order = match kind {
                OrderByKind::All(options) => clauses
                    .values
                    .iter()
                    .map(|value| {
                        Ok((
                            self.binder.check_sort_key(value.clone()).with_span(order_by.span())?,
                            bind_sort_direction(options)?,
                        ))
                    })
                    .collect::<Result<_>>()?,
                OrderByKind::Expressions(keys) => keys
                    .iter()
                    .map(|key| self.bind_sort_key(key, |binder, expr| binder.bind_order_by_expr(expr, clauses)))
                    .collect::<Result<_>>()?,
            };
        }
        match limit {
            None => {}
            Some(LimitClause::LimitOffset { limit, offset, limit_by }) => {
                reject_unsupported_syntax(
                    limit_by.first().map_or(Span::empty(), Spanned::span),
                    &[(!limit_by.is_empty(), "LIMIT BY")],
                )?;
                order_limit.limit = limit.as_ref().map(|limit| self.bind_row_count(limit)).transpose()?;
                order_limit.offset =
                    offset.as_ref().map_or(Ok(0), |Offset { value, rows: _ }| self.bind_row_count(value))?;
            }
            Some(LimitClause::OffsetCommaLimit { offset, limit: _ }) => {
                return Err(create_unsupported_error(offset.span(), "LIMIT with a comma, as opposed to OFFSET,"));
            }
        }
        Ok(order_limit)
    }

    /// In `ORDER BY`, an unqualified name or an ordinal resolves against the select list first.
    fn bind_order_by_expr(&mut self, expr: &'a ast::Expr, clauses: &SelectClauses) -> Result<Expr> {
        if let ast::Expr::Identifier(name) = strip_parentheses(expr) {
            let alias =
                self.aliases.iter().rfind(|(alias, _)| is_same_name(alias, &name.value)).map(|(_, value)| value);
            let named = Vec::from_iter(
                clauses
                    .names
                    .iter()
                    .zip(&clauses.values)
                    .filter(|(output_name, _)| is_same_name(output_name, &name.value)),
            );
            if let Some(value) = alias.or(named
                .first()
                .map(|(_, first)| *first)
                .filter(|first| named.iter().all(|(_, value)| value == first)))
            {
                self.binder.record_reference(value);
                return Ok(value.clone());
            }
        }
        Self::resolve_ordinal(expr, clauses)?.map_or_else(|| self.bind_expr(expr), Ok)
    }

    fn bind_row_count(&mut self, expr: &'a ast::Expr) -> Result<usize> {
        let count = self.bind_expr(expr)?.to_constant_integer().and_then(|count| count.try_into().ok());
        count.ok_or_else(|| create_bind_error(expr.span(), "LIMIT and OFFSET take a non-negative integer constant"))
    }

    pub(super) fn plan_window(
        &mut self,
        mut block: QueryBlock,
        clauses: &SelectClauses,
        span: Span,
    ) -> Result<QueryBlock> {
        let Some(WindowExpr { rank_function, mut partition, mut order, rank }) = self.window.take() else {
            return Ok(block);
        };
        order.extend(
            get_inherited_order(&block).filter(|_| order.is_empty() && rank_function == RankFunction::RowNumber),
        );
        let post_window_columns = ColumnSet::from_iter(self.get_unnest_columns().into_iter().chain([rank]));
        let projected = Vec::from_iter(
            clauses.values.iter().filter(|value| !self.depends_on_any(value, &post_window_columns)).cloned(),
        );
        self.attach_dependencies(
            collect_referenced_columns(partition.iter().chain(order.iter().map(|(key, _)| key)).chain(&projected)),
            &mut block,
        );
        let input_columns = block.output_columns();
        partition.extend(extract_correlation_keys(&clauses.correlated_predicates, &input_columns).with_span(span)?);

        // Rows with equal output may still differ in a column that a later clause references.
        let post_window_exprs =
            clauses.values.iter().filter(|value| !projected.contains(value)).chain(&clauses.qualify);
        let mut hidden =
            collect_referenced_columns(post_window_exprs.chain(clauses.order_limit.order.iter().map(|(key, _)| key)));
        hidden.extend(self.pending_operators.iter().flat_map(LogicalOperator::collect_dependencies));
        let hidden = hidden
            .intersection(&input_columns)
            .map(|&column| Expr::from_column(column, DataType::from_physical_type(column.physical_type)));
        let tie_break = (rank_function == RankFunction::RowNumber)
            .then(|| self.binder.build_tie_breaker(&projected, hidden.collect()))
            .transpose()
            .with_span(span)?;
        let top_n = TopN { partition, order, tie_break, rank_function, limit: None, rank };
        Ok(block.with_operator(LogicalOperator::TopN(top_n)))
    }
}

impl Binder<'_> {
    /// Builds a key that orders rows by the serialized `values`, and then by `extra_keys`.
    fn build_tie_breaker(&self, values: &[Expr], mut extra_keys: Vec<Expr>) -> Result<Expr> {
        let projected = values.iter().map(|value| match value.data_type().is_interval() {
            true => Ok(value.with_data_type(DataType::Decimal)),
            false => self.cast_to_output_type(value, OutputFormat::Tsv),
        });
        let mut projected = projected.collect::<Result<Vec<_>>>()?;
        projected.resize(projected.len().max(1), Expr::from_string("", DataType::Varchar));
        // The serialized row does not distinguish NULL from an empty string.
        extra_keys.extend(
            values
                .iter()
                .filter(|value| value.data_type().to_physical_type() == crate::vector::PhysicalType::Text)
                .cloned(),
        );
        formatting::encode_row_key(formatting::encode_row(projected)?, extra_keys)
    }

    pub(super) fn plan_order_limit(
        &self,
        mut block: QueryBlock,
        clauses: &mut SelectClauses,
        context: SelectContext,
    ) -> Result<QueryBlock> {
        let order_limit = std::mem::take(&mut clauses.order_limit);
        if !order_limit.has_limit_or_offset()
            && (order_limit.order.is_empty() || matches!(context, SelectContext::Subquery(_)))
        {
            return Ok(block);
        }
        let is_plain_scan = matches!(block.inputs[..], [LogicalPlan::Scan(_)])
            && block.operators.is_empty()
            && clauses.correlated_predicates.is_empty();
        if let Some(limit) = order_limit
            .limit
            .filter(|_| is_plain_scan && order_limit.order.is_empty() && self.options.knows_input_order)
        {
            return Ok(block
                .with_operator(LogicalOperator::Limit(order_limit.offset..order_limit.offset.saturating_add(limit))));
        }
        // For TSV output, the row is serialized once, and that line is both the tie-breaker and the only payload.
        let tie_break = if let SelectContext::Output(OutputFormat::Tsv) = context {
            let (column, line) = Expr::new_column(DataType::EncodedRow);
            block.operators.push(LogicalOperator::Project(
                column,
                formatting::encode_row(std::mem::replace(&mut clauses.values, vec![line.clone()]))?,
                EvaluationMode::Lazy,
            ));
            line
        } else {
            self.build_tie_breaker(&clauses.values, Vec::new())?
        };
        let OrderByLimitClause { mut order, limit, offset } = order_limit;
        order.extend(get_inherited_order(&block).filter(|_| order.is_empty()));
        let partition = extract_correlation_keys(&clauses.correlated_predicates, &block.output_columns())?;
        let (rank, rank_value) = Expr::new_column(DataType::Decimal);
        let limit = limit.map(|limit| limit.saturating_add(offset));
        let top_n =
            TopN { partition, order, tie_break: Some(tie_break), rank_function: RankFunction::RowNumber, limit, rank };
        let mut block = block.with_operator(LogicalOperator::TopN(top_n));
        if offset > 0 {
            block.predicates.push(call_function(">", [rank_value, Expr::from_integer(offset as i64)])?);
        }
        Ok(block)
    }
}
