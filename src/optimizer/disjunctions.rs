//! Derives predicates from an `OR` that can run earlier than the `OR` itself.

use super::RuleContext;
use crate::expr::{ColumnSet, Expr};
use crate::functions::{build_conjunction, build_disjunction};
use crate::logical::LogicalPlan;
use anyhow::Result;
use foldhash::HashSet;

pub fn factor_disjunctions(plan: &mut LogicalPlan, _: &RuleContext) -> Result<()> {
    if let LogicalPlan::QueryBlock(block) = plan {
        let inputs = Vec::from_iter(block.inputs.iter().map(LogicalPlan::output_columns));
        block.predicates = factor_predicates(&block.predicates, &inputs)?;
    }
    Ok(())
}

/// Returns equivalent, distinct conjuncts. Terms that occur in every branch of an `OR` move out of it. For each of
/// `inputs`, the predicate that the `OR` implies for that input alone is added.
pub fn factor_predicates(predicates: &[Expr], inputs: &[ColumnSet]) -> Result<Vec<Expr>> {
    let mut conjuncts = Vec::new();
    for predicate in predicates.iter().flat_map(|predicate| predicate.split_conjunction()) {
        let mut branches =
            Vec::from_iter(predicate.split_disjunction().iter().map(|branch| branch.split_conjunction()));
        if branches.len() == 1 {
            conjuncts.push(predicate);
            continue;
        }
        let is_common = |term: &&Expr| !term.can_fail() && branches.iter().all(|branch| branch.contains(term));
        let common = Vec::from_iter(branches[0].iter().filter(is_common).cloned());
        branches.iter_mut().for_each(|branch| branch.retain(|term| !common.contains(term)));
        conjuncts.extend(common);
        let residual = build_dnf(branches.clone())?;
        for columns in inputs
            .iter()
            .filter(|columns| !residual.references_only_columns(columns) && residual.references_any_of_columns(columns))
        {
            let select_terms = |branch: &Vec<Expr>| {
                Vec::from_iter(
                    branch.iter().filter(|term| term.references_only_columns(columns) && !term.can_fail()).cloned(),
                )
            };
            let implied = Vec::from_iter(branches.iter().map(select_terms));
            if implied.iter().all(|branch| !branch.is_empty()) {
                conjuncts.push(build_dnf(implied)?);
            }
        }
        conjuncts.push(residual);
    }
    let mut seen = HashSet::from_iter([Expr::from_bool(true)]);
    conjuncts.retain(|conjunct| seen.insert(conjunct.clone()));
    Ok(conjuncts)
}

fn build_dnf(branches: Vec<Vec<Expr>>) -> Result<Expr> {
    build_disjunction(branches.into_iter().map(build_conjunction).collect::<Result<_>>()?)
}

#[cfg(test)]
mod tests {
    use super::super::test_support::*;
    use super::*;
    use crate::logical::QueryBlock;

    #[test]
    fn extracts_common_terms_and_implied_predicates_once() {
        let mut builder = PlanBuilder::default();
        let (left, [left_key, x]) = builder.add_scan("l", 1, ["k", "x"]);
        let (right, [right_key, y]) = builder.add_scan("r", 1, ["k", "y"]);
        let key = build_binary_expr(&left_key, "=", &right_key);
        let branches = [1, 2]
            .map(|n| vec![key.clone(), build_integer_comparison(&x, "<", n), build_integer_comparison(&y, ">", n)]);
        let predicates = vec![build_dnf(branches.into()).unwrap()];
        let block = QueryBlock { inputs: vec![left, right], operators: Vec::new(), predicates };
        let factored = builder.apply_rule(factor_disjunctions, block, &[]).unwrap();
        let expected = "
            QueryBlock [=(l.k, r.k), or(<(l.x, 1), <(l.x, 2)), or(>(r.y, 1), >(r.y, 2)), \
                        or(and(<(l.x, 1), >(r.y, 1)), and(<(l.x, 2), >(r.y, 2)))]
              Scan l [l.k, l.x]
              Scan r [r.k, r.y]";
        builder.assert_plan_eq(&factored, expected);
        builder.assert_rewrite(factor_disjunctions, factored, &[], expected);
    }
}
