//! Binds expression subqueries. Each becomes a join that adds a column, and stays in `pending_operators` until a clause
//! depends on that column.

use super::expressions::ExprBinder;
use super::scope::{Scope, ScopeColumn, is_same_name};
use super::{BoundSelect, SelectContext};
use crate::error::message::usage;
use crate::expr::Expr;
use crate::functions::{build_value_or_null, call_function};
use crate::logical::{Join, JoinKind};
use crate::types::DataType;
use anyhow::Result;
use sqlparser::ast::{self, Query};

impl<'a> ExprBinder<'_, 'a> {
    fn bind_subquery(&mut self, query: &'a Query) -> Result<BoundSelect> {
        // Columns two levels up must resolve, so that a reference to one is reported as unsupported, not as unknown.
        let mut fields = self.scope.columns.clone();
        for outer_column in self.outer.iter().filter(|_| self.allows_correlation).flat_map(|outer| &outer.columns) {
            let same_named = || {
                self.scope.columns.iter().filter(|inner_column| is_same_name(&inner_column.name, &outer_column.name))
            };
            if same_named().all(|inner_column| inner_column.table != outer_column.table) {
                fields.push(ScopeColumn {
                    is_shadowed: outer_column.is_shadowed || same_named().next().is_some(),
                    ..outer_column.clone()
                });
            }
        }
        self.binder.bind_query(query, SelectContext::Subquery(&Scope { columns: fields }))
    }

    fn bind_single_column_subquery(&mut self, query: &'a Query) -> Result<(BoundSelect, Expr)> {
        let mut bound_select = self.bind_subquery(query)?;
        match bound_select.values.pop() {
            Some(value) if bound_select.values.is_empty() => Ok((bound_select, value)),
            _ => Err(usage!("this subquery must return one column, but returns {}", bound_select.names.len())),
        }
    }

    pub(super) fn bind_scalar_subquery(&mut self, query: &'a Query) -> Result<Expr> {
        let (bound_select, value) = self.bind_single_column_subquery(query)?;
        Ok(self.add_single_join(bound_select, value))
    }

    fn add_single_join(
        &mut self,
        BoundSelect { rows, correlated_predicates, is_scalar_aggregate, .. }: BoundSelect,
        value: Expr,
    ) -> Expr {
        let mut join = Join::new(JoinKind::Single, rows, correlated_predicates);
        // A scalar aggregate has a value even without a match: `value` evaluated with NULL aggregates, after the join.
        let value = if is_scalar_aggregate { value } else { join.add_build_column(&value) };
        self.pending_operators.push(join.into());
        value
    }

    pub(super) fn bind_exists(&mut self, query: &'a Query) -> Result<Expr> {
        let bound_select = self.bind_subquery(query)?;
        Ok(if bound_select.is_scalar_aggregate {
            Expr::from_bool(true)
        } else {
            self.add_mark_join(bound_select, None)
        })
    }

    fn add_mark_join(
        &mut self,
        BoundSelect { rows, mut correlated_predicates, .. }: BoundSelect,
        condition: Option<Expr>,
    ) -> Expr {
        let (mark, has_row) = Expr::new_column(DataType::Boolean);
        correlated_predicates.extend(condition);
        self.pending_operators.push(Join::new(JoinKind::Exists(mark), rows, correlated_predicates).into());
        has_row
    }

    pub(super) fn bind_in_subquery(&mut self, expr: &'a ast::Expr, query: &'a Query) -> Result<Expr> {
        let needle = self.bind_expr(expr)?;
        let (bound_select, value) = self.bind_single_column_subquery(query)?;
        if bound_select.is_scalar_aggregate {
            return call_function("=", [needle, self.add_single_join(bound_select, value)]);
        }
        if bound_select.correlated_predicates.is_empty() {
            let (mark, is_in) = Expr::new_column(DataType::Boolean);
            let mut join = Join::new(JoinKind::In(mark), bound_select.rows, Vec::new());
            join.predicates = vec![call_function("=", [needle, join.add_build_column(&value)])?];
            self.pending_operators.push(join.into());
            return Ok(is_in);
        }
        // Whether the result is NULL or false depends on the outer row, so a second mark join tests for NULL.
        let is_in = self.add_mark_join(bound_select, Some(call_function("=", [needle.clone(), value])?));
        let (bound_select, value) = self.bind_single_column_subquery(query)?;
        let may_be_in =
            self.add_mark_join(bound_select, Some(call_function("is null", [call_function("=", [needle, value])?])?));
        call_function("or", [is_in, build_value_or_null(&call_function("not", [may_be_in])?, &Expr::from_bool(false))?])
    }
}
