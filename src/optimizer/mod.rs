//! Rewrites a logical plan with a fixed list of rules. Each file has one rule and its plan snapshots.

mod column_pruning;
mod disjunctions;
mod join_keys;
mod join_order;
mod join_predicates;
mod partition_pruning;
mod predicates;
mod rank_limit;
mod semi_join;
mod sort_elimination;
mod statistics;
#[cfg(test)]
mod test_support;
mod unmatched_rows;

use crate::expr::{ColumnSet, Expr};
use crate::logical::{LogicalPlan, LogicalQuery, RootPlan};
use crate::types::DataType;
use anyhow::Result;
use statistics::SizeEstimator;
use std::collections::BTreeSet;

/// Rewrites one node in place. It is applied to every node, parents first.
type OptimizerRule = fn(&mut LogicalPlan, &RuleContext) -> Result<()>;

const RULES: &[OptimizerRule] = &[
    disjunctions::factor_disjunctions,
    semi_join::convert_mark_joins,
    join_predicates::push_down_join_predicates,
    // Again, for the predicates that were pushed down.
    disjunctions::factor_disjunctions,
    join_order::order_joins,
    join_keys::extract_join_keys,
    rank_limit::push_down_rank_limit,
    partition_pruning::prune_partitions,
    unmatched_rows::select_unmatched_policy,
    column_pruning::prune_columns,
    sort_elimination::eliminate_sorts,
    // Again, for the keys of the eliminated sorts.
    column_pruning::prune_columns,
];

struct RuleContext<'a> {
    /// The columns that the node's ancestors reference.
    required: &'a ColumnSet,
    /// Whether a probe row with no match in an inner join is an error.
    must_match: bool,
    estimator: &'a SizeEstimator,
}

/// After this, the query has no `QueryBlock`, and every join has its keys and its `UnmatchedRowPolicy`.
pub fn optimize_query(query: &mut LogicalQuery, must_match: bool) -> Result<()> {
    let estimator = SizeEstimator::new(&query.ctes, must_match);
    apply_rules(RULES, &mut query.result, &estimator, must_match)?;
    let mut scanned = collect_cte_columns(&mut query.result);
    // Only later plans scan a CTE, so in reverse order the columns in use are known.
    for (cte, root) in query.ctes.iter_mut().enumerate().rev() {
        for (_, expr) in root.output.iter_mut().enumerate().filter(|&(index, _)| !scanned.contains(&(cte, index))) {
            *expr = Expr::new_null(DataType::Varchar);
        }
        apply_rules(RULES, root, &estimator, must_match)?;
        scanned.extend(collect_cte_columns(root));
    }
    Ok(())
}

fn apply_rules(
    rules: &[OptimizerRule],
    root: &mut RootPlan,
    estimator: &SizeEstimator,
    must_match: bool,
) -> Result<()> {
    let required = root.collect_required_columns();
    rules.iter().try_for_each(|rule| {
        root.input
            .rewrite_top_down(&required, &|plan, required| rule(plan, &RuleContext { required, must_match, estimator }))
    })
}

/// The index of the CTE and of the output column, for each CTE column that `root` scans.
fn collect_cte_columns(root: &mut RootPlan) -> BTreeSet<(usize, usize)> {
    let mut columns = BTreeSet::new();
    root.input.visit_mut(&mut |plan| {
        if let LogicalPlan::CteScan(scan) = plan {
            columns.extend(scan.columns.iter().map(|(index, _)| (scan.cte, *index)));
        }
    });
    columns
}

#[cfg(test)]
mod tests {
    use super::test_support::*;
    use super::*;
    use crate::logical::CteScan;

    #[test]
    fn a_cte_computes_only_the_columns_that_are_scanned() {
        let mut builder = PlanBuilder::default();
        let (scan, [a, b]) = builder.add_scan("t", 1, ["a", "b"]);
        let [(x, _), (y, y_expr)] = ["x", "y"].map(|name| builder.add_column(name, DataType::Decimal));
        let input = LogicalPlan::CteScan(CteScan { cte: 0, columns: vec![(0, x), (1, y)] });
        let ctes = vec![RootPlan { input: scan, output: vec![a, b] }];
        let mut query = LogicalQuery { ctes, result: RootPlan { input, output: vec![y_expr] } };
        optimize_query(&mut query, false).unwrap();
        builder.assert_plan_eq(&query.result.input, "CteScan 0 [y]");
        builder.assert_plan_eq(&query.ctes[0].input, "Scan t [t.b]");
    }
}
