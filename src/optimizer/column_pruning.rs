//! Removes the scanned columns, lazy projections and aggregates that nothing references.

use super::RuleContext;
use crate::expr::collect_referenced_columns;
use crate::logical::{EvaluationMode, LogicalOperator, LogicalPlan};
use anyhow::Result;

pub fn prune_columns(plan: &mut LogicalPlan, context: &RuleContext) -> Result<()> {
    let required = context.required;
    while let LogicalPlan::Operator { operator: LogicalOperator::Project(column, _, EvaluationMode::Lazy), input } =
        plan
        && !required.contains(column)
    {
        *plan = std::mem::take(input);
    }
    match plan {
        LogicalPlan::Scan(scan) => {
            scan.columns.retain(|(column, _)| required.contains(column));
            let parsed = collect_referenced_columns(scan.columns.iter().map(|(_, parser)| parser));
            scan.fields.retain(|(field, _)| required.contains(field) || parsed.contains(field));
        }
        LogicalPlan::CteScan(scan) => scan.columns.retain(|(_, column)| required.contains(column)),
        // A tally stores the state of every aggregate.
        LogicalPlan::Operator { operator: LogicalOperator::Aggregate(aggregate), input }
            if !has_text_exchange(input) =>
        {
            aggregate.aggregates.retain(|aggregate| required.contains(&aggregate.result));
        }
        _ => {}
    }
    Ok(())
}

fn has_text_exchange(mut plan: &LogicalPlan) -> bool {
    while let LogicalPlan::Operator { operator, input } = plan {
        if let LogicalOperator::TextExchange(_) = operator {
            return true;
        }
        plan = input;
    }
    false
}

#[cfg(test)]
mod tests {
    use super::super::test_support::*;
    use super::*;
    use crate::functions::aggregates::{LogicalAggregateExpr, PrimitiveAggregate};
    use crate::logical::Aggregate;
    use crate::types::DataType;

    #[test]
    fn removes_an_unused_lazy_projection_and_keeps_an_eager_one() {
        let mut builder = PlanBuilder::default();
        let (mut plan, [a, b, c]) = builder.add_scan("t", 1, ["a", "b", "c"]);
        for (name, expr, evaluation) in [("eager", b, EvaluationMode::Eager), ("lazy", c, EvaluationMode::Lazy)] {
            plan.push_operator(LogicalOperator::Project(
                builder.add_column(name, DataType::Decimal).0,
                expr,
                evaluation,
            ));
        }
        builder.assert_rewrite(prune_columns, plan, &[&a], "Project eager := t.b Eager\n  Scan t [t.a, t.b]");
    }

    #[test]
    fn removes_an_unused_aggregate_and_its_argument() {
        let mut builder = PlanBuilder::default();
        let (scan, [key, a, b]) = builder.add_scan("t", 1, ["key", "a", "b"]);
        let [(used, used_expr), (unused, _)] =
            ["sum_a", "sum_b"].map(|name| builder.add_column(name, DataType::Decimal));
        let build_sum = |(result, argument)| LogicalAggregateExpr {
            result,
            ..LogicalAggregateExpr::new(PrimitiveAggregate::Sum, vec![argument])
        };
        let plan = scan.with_operator(LogicalOperator::Aggregate(Aggregate {
            keys: vec![(key.as_column().unwrap(), key)],
            aggregates: [(used, a), (unused, b)].map(build_sum).into(),
            is_global: false,
            shares_job_with_input: false,
            partition_key_count: 1,
        }));
        builder.assert_rewrite(
            prune_columns,
            plan,
            &[&used_expr],
            "Aggregate [sum_a] by [t.key]\n  Scan t [t.key, t.a]",
        );
    }
}
