//! The state for binding the expressions of one `SELECT`, and the checks of what each clause may reference.

use super::Binder;
use super::ranking::WindowExpr;
use super::scope::Scope;
use crate::error::message::usage;
use crate::error::{Error, ErrorKind};
use crate::expr::{ColumnRef, ColumnSet, Expr, MAX_EXPR_DEPTH};
use crate::frontend::sql::errors::{attach_span, create_bind_error};
use crate::functions::aggregates::AggregateSet;
use crate::functions::casts::cast_implicitly;
use crate::logical::LogicalOperator;
use crate::types::DataType;
use anyhow::Result;
use foldhash::HashMap;
use sqlparser::ast::{self, Ident, Spanned};

/// Binds the expressions of one `SELECT`, and collects their aggregates, window function and dependent operators.
pub struct ExprBinder<'s, 'a> {
    pub binder: &'s mut Binder<'a>,
    pub scope: &'s Scope,
    /// The scope of the outer query, if this is an expression subquery.
    pub outer: Option<&'s Scope>,
    pub allows_correlation: bool,
    /// The aliased select-list items that are bound so far.
    pub aliases: Vec<(String, Expr)>,
    /// Set once the query is known to be grouped. An alias then takes precedence over a column that is not a group key.
    pub group_keys: Option<Vec<Expr>>,
    pub aggregates: AggregateSet,
    pub window: Option<WindowExpr>,
    /// The subquery joins and `unnest`s that are not yet attached to the query block.
    pub pending_operators: Vec<LogicalOperator>,
    /// The first identifier that referenced each column, for error messages.
    pub first_references: HashMap<ColumnRef, Ident>,
    /// Whether an identifier has been resolved since this flag was cleared.
    pub has_column_reference: bool,
    depth: usize,
}

impl<'s, 'a> ExprBinder<'s, 'a> {
    pub fn new(binder: &'s mut Binder<'a>, scope: &'s Scope, outer: Option<&'s Scope>) -> Self {
        Self {
            binder,
            scope,
            outer,
            allows_correlation: false,
            aliases: Vec::new(),
            group_keys: None,
            aggregates: AggregateSet::default(),
            window: None,
            pending_operators: Vec::new(),
            first_references: HashMap::default(),
            has_column_reference: false,
            depth: 0,
        }
    }

    pub fn bind_predicate(&mut self, expr: &'a ast::Expr) -> Result<Expr> {
        let value = self.bind_expr(expr)?;
        if value.data_type().find_common_type(DataType::Boolean).is_none() {
            return Err(create_bind_error(
                expr.span(),
                format_args!(
                    "expected a boolean condition, but this is {}; compare it, or write CAST(... AS BOOLEAN)",
                    value.data_type().to_noun_phrase()
                ),
            ));
        }
        cast_implicitly(value, DataType::Boolean).map_err(|error| create_bind_error(expr.span(), error))
    }

    /// Binds the predicate of a `clause` that is evaluated before aggregation.
    pub fn bind_row_predicate(&mut self, expr: &'a ast::Expr, clause: &str) -> Result<Expr> {
        let condition = self.bind_predicate(expr)?;
        self.check_before_aggregation(&condition, clause).map_err(|error| create_bind_error(expr.span(), error))?;
        Ok(condition)
    }

    pub fn check_before_aggregation(&self, value: &Expr, clause: &str) -> Result<()> {
        if self.depends_on_any(value, &self.aggregates.iter_results().collect()) {
            return Err(usage!("{clause} cannot use an aggregate"));
        }
        self.check_before_window(value, clause)
    }

    pub fn check_before_window(&self, value: &Expr, clause: &str) -> Result<()> {
        if self.depends_on_any(value, &self.window.iter().map(|window| window.rank).collect()) {
            return Err(usage!("{clause} cannot use a window function; QUALIFY can"));
        }
        if self.depends_on_any(value, &self.get_unnest_columns()) {
            return Err(usage!("{clause} cannot use unnest; put that in a subquery in FROM"));
        }
        Ok(())
    }

    pub fn get_unnest_columns(&self) -> ColumnSet {
        self.pending_operators
            .iter()
            .filter(|operator| matches!(operator, LogicalOperator::Unnest(_)))
            .flat_map(LogicalOperator::collect_added_columns)
            .collect()
    }

    /// Extends `columns` with their transitive dependencies through `pending_operators`.
    pub fn collect_dependencies(&self, mut columns: ColumnSet) -> ColumnSet {
        for operator in self.pending_operators.iter().rev() {
            if !operator.collect_added_columns().is_disjoint(&columns) {
                columns.extend(operator.collect_dependencies());
            }
        }
        columns
    }

    pub fn depends_on_any(&self, value: &Expr, columns: &ColumnSet) -> bool {
        !columns.is_empty() && !self.collect_dependencies(value.collect_columns()).is_disjoint(columns)
    }

    pub fn bind_expr(&mut self, expr: &'a ast::Expr) -> Result<Expr> {
        if self.depth == MAX_EXPR_DEPTH {
            return Err(create_bind_error(
                expr.span(),
                format_args!("an expression exceeds the limit of {MAX_EXPR_DEPTH} levels"),
            ));
        }
        self.depth += 1;
        let value = self.bind_expr_variant(expr);
        self.depth -= 1;
        // `expr.span()` traverses the whole expression, so it is computed only for an error without a location.
        value.map_err(|error| match error.downcast_ref() {
            Some(Error { kind: ErrorKind::Usage, location: None, .. }) => {
                attach_span(expr.span(), Error::from_error_chain(&error))
            }
            _ => error,
        })
    }

    pub fn bind_exprs(&mut self, exprs: impl IntoIterator<Item = &'a ast::Expr>) -> Result<Vec<Expr>> {
        exprs.into_iter().map(|expr| self.bind_expr(expr)).collect()
    }
}
