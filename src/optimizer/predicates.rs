//! Analysis of predicates that several rules share.

use crate::expr::{ColumnSet, EvaluationCost, Expr, ScalarOperator};
use crate::logical::JoinKey;

/// Matches `predicate` against `build OPERATOR probe`, in either operand order. The build operand references only
/// `build_columns`, and the probe operand references none of them.
pub fn match_comparison(predicate: &Expr, operator: ScalarOperator, build_columns: &ColumnSet) -> Option<JoinKey> {
    let (actual, [left, right]) = predicate.as_operator()? else { return None };
    let (_, build, probe) = [(actual, left, right), (actual.swap_comparison()?, right, left)].into_iter().find(
        |(actual, build, probe)| {
            *actual == operator
                && build.references_any_of_columns(build_columns)
                && build.references_only_columns(build_columns)
                && !probe.references_any_of_columns(build_columns)
        },
    )?;
    Some(JoinKey { build: build.clone(), probe: probe.clone() })
}

/// Filters run in ascending order of this cost. A fallible predicate runs last, because another may guard it.
pub fn estimate_cost(predicate: &Expr) -> u8 {
    match predicate.as_call() {
        _ if predicate.can_fail() => 3,
        Some((function, _)) if function.cost() == EvaluationCost::High => 2,
        Some((function, arguments)) => arguments
            .iter()
            .map(estimate_cost)
            .fold(u8::from(function.operator() == Some(ScalarOperator::NotEq)), u8::max),
        None => 0,
    }
}
