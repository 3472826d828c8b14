//! Gives a scan the predicates that its files' paths can decide.

use super::RuleContext;
use crate::logical::{FileFilter, LogicalOperator, LogicalPlan};
use anyhow::Result;

/// The filter stays in the plan, because a file whose partition value fails to parse is still read.
pub fn prune_partitions(plan: &mut LogicalPlan, _: &RuleContext) -> Result<()> {
    if let LogicalPlan::Operator { operator: LogicalOperator::Filter(predicates), input } = plan
        && let LogicalPlan::Scan(scan) = &mut **input
    {
        scan.file_filter = FileFilter::new(scan, predicates)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::super::test_support::*;
    use super::*;

    #[test]
    fn only_a_predicate_on_partition_columns_alone_filters_files() {
        let cases = [(0, "Filter [<(t.day, t.day)]", " with file filter"), (1, "Filter [<(t.day, t.x)]", "")];
        for (right_index, filter, file_filter) in cases {
            let mut builder = PlanBuilder::default();
            let (scan, columns) = builder.add_scan("t", 1, ["day", "x"]);
            let predicate = build_binary_expr(&columns[0], "<", &columns[right_index]);
            let plan = scan.with_operator(LogicalOperator::Filter(vec![predicate]));
            builder.assert_rewrite(
                prune_partitions,
                plan,
                &[],
                &format!("{filter}\n  Scan t [t.day, t.x]{file_filter}"),
            );
        }
    }
}
