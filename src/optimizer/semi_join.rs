//! Replaces a mark join whose mark is only filtered on with a semi or anti join.

use super::RuleContext;
use crate::expr::{ColumnSet, ScalarOperator};
use crate::logical::{JoinKind, LogicalOperator, LogicalPlan, QueryBlock};
use anyhow::Result;

pub fn convert_mark_joins(plan: &mut LogicalPlan, context: &RuleContext) -> Result<()> {
    let LogicalPlan::QueryBlock(QueryBlock { operators, predicates, .. }) = plan else { return Ok(()) };
    let required =
        context.required | &ColumnSet::from_iter(operators.iter().flat_map(LogicalOperator::collect_dependencies));
    for operator in operators {
        let LogicalOperator::Join(join) = operator else { continue };
        let Some(mark) = join.kind.get_mark_column().filter(|mark| !required.contains(mark)) else { continue };
        let uses =
            Vec::from_iter((0..predicates.len()).filter(|&index| predicates[index].collect_columns().contains(&mark)));
        let [index] = uses[..] else { continue };
        join.kind = match (predicates[index].as_operator(), join.kind) {
            _ if predicates[index].as_column().is_some() => JoinKind::Semi,
            // `NOT IN` stays a mark join, because of NULL keys.
            (Some((ScalarOperator::Not, [operand])), JoinKind::Exists(_)) if operand.as_column().is_some() => {
                JoinKind::Anti
            }
            _ => continue,
        };
        predicates.remove(index);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::super::test_support::*;
    use super::*;
    use crate::expr::ColumnRef;
    use crate::functions::call_function;
    use crate::logical::Join;
    use crate::types::DataType;

    #[track_caller]
    fn assert_conversion(kind: fn(ColumnRef) -> JoinKind, is_negated: bool, outputs_mark: bool, expected: [&str; 2]) {
        let mut builder = PlanBuilder::default();
        let (probe, _) = builder.add_scan("p", 1, ["k"]);
        let (build, _) = builder.add_scan("b", 1, ["k"]);
        let (mark, mark_expr) = builder.add_column("mark", DataType::Boolean);
        let predicate = if is_negated { call_function("not", [mark_expr.clone()]).unwrap() } else { mark_expr.clone() };
        let operators = vec![Join::new(kind(mark), build, Vec::new()).into()];
        let block = QueryBlock { inputs: vec![probe], operators, predicates: vec![predicate] };
        let [predicates, join] = expected;
        let expected = format!("QueryBlock [{predicates}]\n  Scan p [p.k]\n  Join {join}\n    Scan b [b.k]");
        builder.assert_rewrite(
            convert_mark_joins,
            block,
            &Vec::from_iter(outputs_mark.then_some(&mark_expr)),
            &expected,
        );
    }

    #[test]
    fn exists_and_in_become_semi_joins_and_not_exists_an_anti_join() {
        assert_conversion(JoinKind::Exists, false, false, ["", "Semi"]);
        assert_conversion(JoinKind::In, false, false, ["", "Semi"]);
        assert_conversion(JoinKind::Exists, true, false, ["", "Anti"]);
    }

    #[test]
    fn not_in_and_a_selected_mark_stay_mark_joins() {
        assert_conversion(JoinKind::In, true, false, ["not(mark)", "Mark(mark)"]);
        assert_conversion(JoinKind::Exists, false, true, ["mark", "Mark(mark)"]);
    }
}
