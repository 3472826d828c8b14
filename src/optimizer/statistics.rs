//! Size estimates, from which the probe side and the join order are selected.

use crate::logical::{LogicalOperator, LogicalPlan, RootPlan};

/// The assumed ratio of the input size to the output size, for an aggregate or a partitioned top N.
const REDUCTION_FACTOR: u64 = 8;

pub struct SizeEstimator {
    cte_sizes: Vec<u64>,
    /// With `--must-match`, the join order affects the exit status, so it must not depend on file sizes. A global
    /// aggregate then has size 0, stdin 2, and everything else 1.
    ignores_file_sizes: bool,
}

impl SizeEstimator {
    pub fn new(ctes: &[RootPlan], ignores_file_sizes: bool) -> Self {
        let mut estimator = Self { cte_sizes: Vec::new(), ignores_file_sizes };
        for cte in ctes {
            estimator.cte_sizes.push(estimator.estimate_size(&cte.input));
        }
        estimator
    }

    /// In bytes. Filters are ignored, and a join has the size of its largest input.
    pub fn estimate_size(&self, plan: &LogicalPlan) -> u64 {
        match plan {
            LogicalPlan::Scan(scan) if self.ignores_file_sizes => 1 + u64::from(scan.is_stdin),
            LogicalPlan::Scan(scan) => scan.size_bytes,
            LogicalPlan::CteScan(scan) => self.cte_sizes[scan.cte],
            LogicalPlan::QueryBlock(block) => {
                block.inputs.iter().map(|input| self.estimate_size(input)).max().unwrap_or(0)
            }
            LogicalPlan::Operator { operator, input } => match operator {
                LogicalOperator::Aggregate(aggregate) if aggregate.keys.is_empty() => 0,
                _ if self.ignores_file_sizes => self.estimate_size(input),
                LogicalOperator::Limit(_) => 0,
                LogicalOperator::TopN(top_n) if top_n.limit.is_some() && top_n.partition.is_empty() => 0,
                LogicalOperator::Aggregate(_) | LogicalOperator::TopN(_) => {
                    self.estimate_size(input) / REDUCTION_FACTOR
                }
                _ => self.estimate_size(input),
            },
        }
    }
}
