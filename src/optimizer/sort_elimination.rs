//! Removes a sort below a join or an aggregate, which do not preserve its order.

use super::RuleContext;
use crate::expr::ColumnSet;
use crate::logical::{LogicalOperator, LogicalPlan};
use anyhow::Result;

pub fn eliminate_sorts(plan: &mut LogicalPlan, context: &RuleContext) -> Result<()> {
    if let LogicalPlan::Operator {
        operator: operator @ (LogicalOperator::Join(_) | LogicalOperator::Aggregate(_)),
        ..
    } = plan
    {
        let required = operator.collect_required_input_columns(context.required);
        plan.inputs_mut().into_iter().for_each(|input| remove_unused_sorts(input, &required));
    }
    Ok(())
}

/// Removes the sorts that have no limit and whose rank is not `required`, down to the next operator that needs an order.
fn remove_unused_sorts(plan: &mut LogicalPlan, required: &ColumnSet) {
    let LogicalPlan::Operator { operator, input } = plan else { return };
    match operator {
        LogicalOperator::TopN(sort) if sort.limit.is_none() && !required.contains(&sort.rank) => {
            *plan = std::mem::take(input);
            remove_unused_sorts(plan, required);
        }
        LogicalOperator::Filter(_)
        | LogicalOperator::Project(..)
        | LogicalOperator::Unnest(_)
        | LogicalOperator::RecordKeys(_) => {
            remove_unused_sorts(input, &operator.collect_required_input_columns(required))
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::super::test_support::*;
    use super::*;
    use crate::logical::{Join, JoinKind};

    #[test]
    fn removes_a_sort_below_a_join_unless_its_rank_is_required() {
        let mut builder = PlanBuilder::default();
        let (probe, [x]) = builder.add_scan("p", 1, ["x"]);
        let (build, [y]) = builder.add_scan("b", 1, ["y"]);
        let (probe, _) = builder.add_sort(probe, &x);
        let (build, build_rank) = builder.add_sort(build, &y);
        let (plan, _) = builder.add_sort(probe.with_operator(Join::new(JoinKind::Inner, build, Vec::new()).into()), &x);
        let expected = "
            Sort by [p.x]
              Join Inner
                Scan p [p.x]
                Sort by [b.y]
                  Scan b [b.y]";
        builder.assert_rewrite(eliminate_sorts, plan, &[&build_rank], expected);
    }
}
