//! Turns a sort into a top N where a filter bounds its rank column.

use super::RuleContext;
use super::predicates::match_comparison;
use crate::expr::{ColumnSet, Expr, ScalarOperator};
use crate::logical::{LogicalOperator, LogicalPlan};
use anyhow::Result;

pub fn push_down_rank_limit(plan: &mut LogicalPlan, _: &RuleContext) -> Result<()> {
    if let LogicalPlan::Operator { operator: LogicalOperator::Filter(predicates), input } = plan
        && let LogicalPlan::Operator { operator: LogicalOperator::TopN(top_n), .. } = &mut **input
    {
        let rank = ColumnSet::from([top_n.rank]);
        let bounds = predicates.iter().filter_map(|predicate| find_upper_bound(predicate, &rank));
        top_n.limit = bounds.chain(top_n.limit).min();
    }
    Ok(())
}

/// The greatest value of the one column in `rank` that satisfies `predicate`.
fn find_upper_bound(predicate: &Expr, rank: &ColumnSet) -> Option<usize> {
    [(ScalarOperator::LtEq, 0), (ScalarOperator::Eq, 0), (ScalarOperator::Lt, 1)].into_iter().find_map(
        |(operator, offset)| {
            let operands = match_comparison(predicate, operator, rank)?;
            operands.build.as_column()?;
            Some(operands.probe.to_constant_integer()?.saturating_sub(offset).max(0) as usize)
        },
    )
}

#[cfg(test)]
mod tests {
    use super::super::test_support::*;
    use super::*;

    #[test]
    fn only_an_upper_bound_on_the_rank_sets_a_limit() {
        for (operator, expected) in [("<=", "Top 3"), ("=", "Top 3"), ("<", "Top 2"), (">", "Sort")] {
            let mut builder = PlanBuilder::default();
            let (scan, [x]) = builder.add_scan("t", 1, ["x"]);
            let (sort, rank) = builder.add_sort(scan, &x);
            let predicates = vec![build_integer_comparison(&rank, operator, 3), build_integer_comparison(&x, "<", 1)];
            let plan = sort.with_operator(LogicalOperator::Filter(predicates));
            let expected = format!("Filter [{operator}(rank, 3), <(t.x, 1)]\n  {expected} by [t.x]\n    Scan t [t.x]");
            builder.assert_rewrite(push_down_rank_limit, plan, &[], &expected);
        }
    }
}
