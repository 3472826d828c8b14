//! Decides for each join whether the probe rows with no match are counted, are an error, or are ignored.
//!
//! A row is unmatched only if its key is absent from the build side's input. One whose match a filter removes is not.

use super::RuleContext;
use crate::error::message::usage;
use crate::expr::{Expr, collect_referenced_columns};
use crate::logical::{JoinKind, LogicalOperator, LogicalPlan, UnmatchedRowPolicy};
use anyhow::Result;

pub fn select_unmatched_policy(plan: &mut LogicalPlan, context: &RuleContext) -> Result<()> {
    let LogicalPlan::Operator { operator: LogicalOperator::Join(join), .. } = plan else { return Ok(()) };
    if join.unmatched.is_some() {
        return Ok(());
    }
    let keys = Vec::from_iter(join.keys.iter().map(|key| key.build.clone()));
    let (input, is_filtered) = find_pipeline_input(&mut join.build);
    let is_file = matches!(input, LogicalPlan::Scan(_));
    let is_required = context.must_match && join.kind == JoinKind::Inner && !keys.is_empty();
    let is_counted = is_file && matches!(join.kind, JoinKind::Inner | JoinKind::Left) && !keys.is_empty();
    // A fallible key must not be evaluated for a row that a filter removes.
    let has_all_keys = collect_referenced_columns(&keys).is_subset(&input.output_columns())
        && !(is_filtered && keys.iter().any(Expr::can_fail));
    let policy = match (is_required, has_all_keys) {
        (true, true) => UnmatchedRowPolicy::Error,
        (true, false) => {
            return Err(build_must_match_error("a join to a filtered table whose key can fail, as a CAST can"));
        }
        (false, true) if is_counted => UnmatchedRowPolicy::Count,
        (false, _) => UnmatchedRowPolicy::Ignore,
    };
    if is_filtered && policy != UnmatchedRowPolicy::Ignore {
        input.push_operator(LogicalOperator::RecordKeys(keys));
    }
    join.unmatched = Some(policy);
    Ok(())
}

pub fn build_must_match_error(join: &str) -> anyhow::Error {
    usage!("--must-match cannot check {join}; omit it, and find the rows with no match with an ANTI JOIN")
}

/// The node below all filters, projections, unnests and joins, and whether any of those can remove rows.
fn find_pipeline_input(plan: &mut LogicalPlan) -> (&mut LogicalPlan, bool) {
    use LogicalOperator::{Filter, Join, Project, Unnest};
    match plan {
        LogicalPlan::Operator { operator: Project(..), input } => find_pipeline_input(input),
        LogicalPlan::Operator { operator: Filter(_) | Join(_) | Unnest(_), input } => {
            (find_pipeline_input(input).0, true)
        }
        _ => (plan, false),
    }
}

#[cfg(test)]
mod tests {
    use super::super::test_support::*;
    use super::*;
    use crate::logical::{Join, JoinKey};

    #[test]
    fn records_the_keys_ahead_of_a_filter_if_unmatched_rows_are_reported() {
        let recorded = "RecordKeys [b.k]\n      Scan b [b.k]";
        let cases = [
            (JoinKind::Inner, false, "Count", recorded),
            (JoinKind::Inner, true, "Error", recorded),
            (JoinKind::Left, true, "Count", recorded),
            (JoinKind::Semi, true, "Ignore", "Scan b [b.k]"),
        ];
        for (kind, must_match, policy, filter_input) in cases {
            let mut builder = PlanBuilder::default();
            builder.must_match = must_match;
            let (probe, [probe_key]) = builder.add_scan("p", 1, ["k"]);
            let (build, [build_key]) = builder.add_scan("b", 1, ["k"]);
            let build =
                build.with_operator(LogicalOperator::Filter(vec![build_integer_comparison(&build_key, "<", 3)]));
            let keys = vec![JoinKey { build: build_key, probe: probe_key }];
            let plan = probe.with_operator(Join { keys, ..Join::new(kind, build, Vec::new()) }.into());
            let join = format!("Join {kind:?} keys [(p.k, b.k)] unmatched [{policy}]");
            let expected = format!("{join}\n  Scan p [p.k]\n  Filter [<(b.k, 3)]\n    {filter_input}");
            builder.assert_rewrite(select_unmatched_policy, plan, &[], &expected);
        }
    }
}
