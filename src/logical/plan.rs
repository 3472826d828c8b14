//! The plan tree and its traversal. A command can have thousands of filters, so traversals do not recurse on operators.

use super::{CteScan, LogicalOperator, QueryBlock, Scan};
use crate::expr::{ColumnSet, Expr, collect_referenced_columns};
use anyhow::Result;

pub enum LogicalPlan {
    Scan(Scan),
    CteScan(CteScan),
    /// Inner joins and predicates in no particular order. The optimizer replaces each with a chain of operators.
    QueryBlock(QueryBlock),
    /// The input of a join is its probe side. The operator holds the build side.
    Operator {
        operator: LogicalOperator,
        input: Box<LogicalPlan>,
    },
}

/// A plan, and the expressions that are written for each of its rows.
#[derive(Default)]
pub struct RootPlan {
    pub input: LogicalPlan,
    pub output: Vec<Expr>,
}

pub struct LogicalQuery {
    /// The common table expressions that are scanned more than once. Each scans only earlier ones.
    pub ctes: Vec<RootPlan>,
    pub result: RootPlan,
}

impl Default for LogicalPlan {
    fn default() -> Self {
        Self::QueryBlock(QueryBlock::default())
    }
}

impl From<QueryBlock> for LogicalPlan {
    fn from(block: QueryBlock) -> Self {
        Self::QueryBlock(block)
    }
}

impl LogicalPlan {
    pub fn with_operator(self, operator: LogicalOperator) -> Self {
        Self::Operator { operator, input: Box::new(self) }
    }

    /// Makes `operator` the root, with the former root as its input.
    pub fn push_operator(&mut self, operator: LogicalOperator) {
        *self = std::mem::take(self).with_operator(operator);
    }

    /// Wraps the plan in a query block, unless it is one.
    pub fn ensure_query_block(&mut self) -> &mut QueryBlock {
        if !matches!(self, Self::QueryBlock(_)) {
            *self = QueryBlock::new(std::mem::take(self)).into();
        }
        let Self::QueryBlock(block) = self else { unreachable!("the plan was just wrapped in a query block") };
        block
    }

    pub fn output_columns(&self) -> ColumnSet {
        let (mut plan, mut added) = (self, ColumnSet::new());
        let mut columns = loop {
            match plan {
                Self::Scan(scan) => break scan.output_columns(),
                Self::CteScan(scan) => break scan.columns.iter().map(|(_, column)| *column).collect(),
                Self::QueryBlock(block) => break block.output_columns(),
                Self::Operator { operator, .. } if operator.replaces_columns() => {
                    break operator.collect_added_columns();
                }
                Self::Operator { operator, input } => {
                    added.extend(operator.collect_added_columns());
                    plan = input;
                }
            }
        };
        columns.append(&mut added);
        columns
    }

    /// The direct children, build sides included.
    pub fn inputs_mut(&mut self) -> Vec<&mut Self> {
        match self {
            Self::Scan(_) | Self::CteScan(_) => Vec::new(),
            Self::QueryBlock(block) => {
                let build_sides = block.operators.iter_mut().filter_map(LogicalOperator::build_side_mut);
                block.inputs.iter_mut().chain(build_sides).collect()
            }
            Self::Operator { operator, input } => [&mut **input].into_iter().chain(operator.build_side_mut()).collect(),
        }
    }

    /// Calls `visit` on each node, parents first.
    pub fn visit_mut(&mut self, visit: &mut impl FnMut(&mut Self)) {
        let mut stack = vec![self];
        while let Some(plan) = stack.pop() {
            visit(plan);
            stack.extend(plan.inputs_mut());
        }
    }

    /// Calls `rewrite` on each node, parents first, with the columns that the node's ancestors reference.
    pub fn rewrite_top_down(
        &mut self,
        required: &ColumnSet,
        rewrite: &impl Fn(&mut Self, &ColumnSet) -> Result<()>,
    ) -> Result<()> {
        let mut stack = vec![(self, required.clone())];
        while let Some((plan, required)) = stack.pop() {
            rewrite(plan, &required)?;
            let required = match &*plan {
                Self::Scan(_) | Self::CteScan(_) => continue,
                Self::QueryBlock(block) => &required | &block.referenced_columns(),
                Self::Operator { operator, .. } => operator.collect_required_input_columns(&required),
            };
            stack.extend(plan.inputs_mut().into_iter().rev().map(|input| (input, required.clone())));
        }
        Ok(())
    }
}

impl RootPlan {
    pub fn collect_required_columns(&self) -> ColumnSet {
        collect_referenced_columns(&self.output)
    }
}
