//! A list of logical operators whose input is built later.

use crate::expr::{ColumnRef, Expr};
use crate::logical::{EvaluationMode, LogicalOperator, LogicalPlan};

/// The planners add a field to a scan when an operator first references it, so the operators come before their input.
#[derive(Default)]
pub struct OperatorList(Vec<LogicalOperator>);

impl OperatorList {
    pub fn push(&mut self, operator: LogicalOperator) {
        self.0.push(operator);
    }

    pub fn add_filter(&mut self, predicate: Expr) {
        self.push(LogicalOperator::Filter(vec![predicate]));
    }

    /// Returns a column with the value of `expr`, and appends an eager projection unless `expr` is a column.
    pub fn add_projection(&mut self, expr: Expr) -> ColumnRef {
        expr.as_column().unwrap_or_else(|| {
            let (column, _) = Expr::new_column(expr.data_type());
            self.push(LogicalOperator::Project(column, expr, EvaluationMode::Eager));
            column
        })
    }

    pub fn apply_to_plan(self, input: LogicalPlan) -> LogicalPlan {
        self.0.into_iter().fold(input, LogicalPlan::with_operator)
    }
}
