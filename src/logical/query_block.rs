//! The select-project-join block that the SQL binder builds before a join order is selected.

use super::{LogicalOperator, LogicalPlan};
use crate::expr::{ColumnSet, Expr, collect_referenced_columns};

/// The rows of the cross product of `inputs`, extended by `operators`, that satisfy all `predicates`.
///
/// Inner joins, filters and subqueries with no aggregate or top N all merge into one block.
#[derive(Default)]
pub struct QueryBlock {
    pub inputs: Vec<LogicalPlan>,
    /// Projections, unnests, and joins whose sides cannot be swapped. Each references `inputs` and earlier operators.
    pub operators: Vec<LogicalOperator>,
    pub predicates: Vec<Expr>,
}

impl QueryBlock {
    pub fn new(input: LogicalPlan) -> Self {
        Self { inputs: vec![input], ..Self::default() }
    }

    /// A block whose one input is `operator` applied to this block.
    pub fn with_operator(self, operator: LogicalOperator) -> Self {
        Self::new(LogicalPlan::from(self).with_operator(operator))
    }

    /// Forms the inner join of both blocks.
    pub fn merge(&mut self, other: Self) {
        self.inputs.extend(other.inputs);
        self.operators.extend(other.operators);
        self.predicates.extend(other.predicates);
    }

    pub fn output_columns(&self) -> ColumnSet {
        let added = self.operators.iter().flat_map(LogicalOperator::collect_added_columns);
        self.inputs.iter().flat_map(LogicalPlan::output_columns).chain(added).collect()
    }

    pub fn referenced_columns(&self) -> ColumnSet {
        let in_operators = self.operators.iter().flat_map(LogicalOperator::referenced_columns);
        collect_referenced_columns(&self.predicates).into_iter().chain(in_operators).collect()
    }
}
