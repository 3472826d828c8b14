//! Extracts a join's hash keys, or else its range condition, from its predicates.

use super::RuleContext;
use super::predicates::match_comparison;
use crate::expr::ScalarOperator;
use crate::logical::{JoinKind, LogicalOperator, LogicalPlan, RangeCondition};
use anyhow::Result;

pub fn extract_join_keys(plan: &mut LogicalPlan, _: &RuleContext) -> Result<()> {
    let LogicalPlan::Operator { operator: LogicalOperator::Join(join), .. } = plan else { return Ok(()) };
    let build_columns = join.build.output_columns();
    for predicate in std::mem::take(&mut join.predicates) {
        match match_comparison(&predicate, ScalarOperator::Eq, &build_columns) {
            Some(key) => join.keys.push(key),
            None => join.predicates.push(predicate),
        }
    }
    if join.keys.is_empty() {
        let find_bound = |operators: [ScalarOperator; 2]| {
            join.predicates.iter().find_map(|predicate| {
                operators.into_iter().find_map(|operator| match_comparison(predicate, operator, &build_columns))
            })
        };
        let bounds = find_bound([ScalarOperator::LtEq, ScalarOperator::Lt])
            .zip(find_bound([ScalarOperator::GtEq, ScalarOperator::Gt]));
        join.range = bounds.map(|(lower, upper)| RangeCondition { lower, upper });
    } else if join.kind == JoinKind::Inner && !join.predicates.is_empty() {
        // A vectorised filter of the joined rows is faster than a test of pairs within the join.
        let residual = std::mem::take(&mut join.predicates);
        plan.push_operator(LogicalOperator::Filter(residual));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::super::test_support::*;
    use super::*;
    use crate::logical::Join;

    #[track_caller]
    fn assert_extraction(kind: JoinKind, operators: [&str; 2], expected: &str) {
        let mut builder = PlanBuilder::default();
        let (probe, [x]) = builder.add_scan("p", 1, ["x"]);
        let (build, [a, b]) = builder.add_scan("b", 1, ["a", "b"]);
        let predicates = vec![build_binary_expr(&x, operators[0], &a), build_binary_expr(&x, operators[1], &b)];
        let plan = probe.with_operator(Join::new(kind, build, predicates).into());
        builder.assert_rewrite(extract_join_keys, plan, &[], expected);
    }

    #[test]
    fn the_residual_predicate_of_an_inner_join_becomes_a_filter() {
        let expected = "
            Filter [<(p.x, b.b)]
              Join Inner keys [(p.x, b.a)]
                Scan p [p.x]
                Scan b [b.a, b.b]";
        assert_extraction(JoinKind::Inner, ["=", "<"], expected);
    }

    #[test]
    fn the_residual_predicate_of_a_left_join_stays_in_the_join() {
        let expected = "
            Join Left keys [(p.x, b.a)] on [<(p.x, b.b)]
              Scan p [p.x]
              Scan b [b.a, b.b]";
        assert_extraction(JoinKind::Left, ["=", "<"], expected);
    }

    #[test]
    fn two_bounds_become_a_range_condition() {
        let expected = "
            Join Inner range [(p.x, b.a), (p.x, b.b)] on [>=(p.x, b.a), <(p.x, b.b)]
              Scan p [p.x]
              Scan b [b.a, b.b]";
        assert_extraction(JoinKind::Inner, [">=", "<"], expected);
    }
}
