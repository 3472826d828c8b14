//! Pushes the `ON` predicates that reference only the build side into that side.

use super::RuleContext;
use super::disjunctions::factor_predicates;
use crate::logical::{JoinKind, LogicalOperator, LogicalPlan};
use anyhow::Result;

/// Applies to a query block's outer, semi, anti and mark joins. `order_joins` assigns the predicates of inner joins.
pub fn push_down_join_predicates(plan: &mut LogicalPlan, _: &RuleContext) -> Result<()> {
    let LogicalPlan::QueryBlock(block) = plan else { return Ok(()) };
    for operator in &mut block.operators {
        let LogicalOperator::Join(join) = operator else { continue };
        let build_columns = join.build.output_columns();
        join.predicates = factor_predicates(&join.predicates, std::slice::from_ref(&build_columns))?;
        // A null-aware join must see the NULL keys that a filter would remove.
        if !matches!(join.kind, JoinKind::In(_)) {
            let pushed = join.predicates.extract_if(.., |predicate| predicate.references_only_columns(&build_columns));
            join.build.ensure_query_block().predicates.extend(pushed);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::super::test_support::*;
    use super::*;
    use crate::logical::{Join, QueryBlock};

    #[test]
    fn a_left_join_keeps_the_predicates_that_reference_the_probe_side() {
        let mut builder = PlanBuilder::default();
        let (probe, [x]) = builder.add_scan("p", 1, ["x"]);
        let (build, [y]) = builder.add_scan("b", 1, ["y"]);
        let predicates = vec![
            build_binary_expr(&x, "=", &y),
            build_integer_comparison(&x, ">", 1),
            build_integer_comparison(&y, "<", 9),
        ];
        let operators = vec![Join::new(JoinKind::Left, build, predicates).into()];
        let expected = "
            QueryBlock []
              Scan p [p.x]
              Join Left on [=(p.x, b.y), >(p.x, 1)]
                QueryBlock [<(b.y, 9)]
                  Scan b [b.y]";
        let block = QueryBlock { operators, ..QueryBlock::new(probe) };
        builder.assert_rewrite(push_down_join_predicates, block, &[], expected);
    }
}
