//! Replaces a query block with a chain of joins, and runs each predicate as soon as its columns are available.
//!
//! The largest input is the probe side of the whole chain. The other inputs are ordered greedily.

use super::RuleContext;
use super::predicates::{estimate_cost, match_comparison};
use super::unmatched_rows::build_must_match_error;
use crate::expr::{ColumnSet, Expr, ScalarOperator};
use crate::logical::{Join, JoinKind, LogicalOperator, LogicalPlan, QueryBlock};
use anyhow::Result;

pub fn order_joins(plan: &mut LogicalPlan, context: &RuleContext) -> Result<()> {
    while let LogicalPlan::QueryBlock(block) = plan {
        *plan = build_join_chain(std::mem::take(block), context)?;
    }
    Ok(())
}

/// An input other than the largest, with the operators and predicates that run while it is loaded.
struct BuildSide {
    block: QueryBlock,
    columns: ColumnSet,
    size: u64,
}

/// The parts of a query block that have no position in the plan yet.
struct UnassignedOperators {
    operators: Vec<LogicalOperator>,
    predicates: Vec<Expr>,
}

fn build_join_chain(block: QueryBlock, context: &RuleContext) -> Result<LogicalPlan> {
    let QueryBlock { mut inputs, operators, mut predicates } = block;
    predicates.sort_by_key(estimate_cost);
    let mut unassigned = UnassignedOperators { operators, predicates };

    let largest = (0..inputs.len()).rev().max_by_key(|&index| context.estimator.estimate_size(&inputs[index]));
    let mut plan = inputs.remove(largest.expect("a query block has an input"));
    let probe_columns = plan.output_columns();
    let mut build_sides = Vec::from_iter(inputs.into_iter().map(|input| BuildSide {
        size: context.estimator.estimate_size(&input),
        columns: input.output_columns(),
        block: QueryBlock::new(input),
    }));
    build_sides.iter_mut().for_each(|side| side.take_local_filters(&mut unassigned));
    // `--must-match` could not attribute a missing match within a build side to a probe row.
    while !context.must_match && merge_build_sides(&mut build_sides, &probe_columns, &mut unassigned) {}

    let mut available = probe_columns.clone();
    loop {
        let predicates = unassigned.take_predicates(&available);
        if !predicates.is_empty() {
            plan.push_operator(LogicalOperator::Filter(predicates));
        }
        let keyed_side = select_keyed_side(&build_sides, &unassigned.predicates, &probe_columns, &available);
        let ready =
            unassigned.operators.iter().position(|operator| operator.collect_dependencies().is_subset(&available));
        let operator = match (keyed_side, ready) {
            (None, Some(index)) => unassigned.operators.remove(index),
            _ if build_sides.is_empty() => break,
            _ => {
                let side = build_sides.remove(keyed_side.unwrap_or(0));
                // A predicate on a global aggregate, whose size is 0, is only a filter.
                if context.must_match
                    && keyed_side.is_none()
                    && side.size > 0
                    && unassigned.references_any_column(&side.columns)
                {
                    return Err(build_must_match_error("a join that is not on equal keys of a file or a result"));
                }
                let predicates = unassigned.take_predicates(&(&available | &side.columns));
                Join::new(JoinKind::Inner, side.block, predicates).into()
            }
        };
        available.extend(operator.collect_added_columns());
        plan.push_operator(operator);
    }
    assert!(
        unassigned.predicates.is_empty() && unassigned.operators.is_empty(),
        "a query block references only its own columns"
    );
    Ok(plan)
}

/// The index of the next build side that has an equijoin key in `available`. A key in the largest input is preferred,
/// because a key through another build side often multiplies rows. Then filtered sides come first, then small ones.
fn select_keyed_side(
    sides: &[BuildSide],
    predicates: &[Expr],
    probe_columns: &ColumnSet,
    available: &ColumnSet,
) -> Option<usize> {
    let keyed = sides.iter().enumerate().filter(|(_, side)| side.has_key_in(predicates, available));
    let best =
        keyed.min_by_key(|(_, side)| (!side.has_key_in(predicates, probe_columns), !side.is_filtered(), side.size));
    best.map(|(index, _)| index)
}

/// Joins a filtered build side to the one larger build side that it has a key for, which makes that hash table smaller.
/// Returns whether there was such a pair.
fn merge_build_sides(
    sides: &mut Vec<BuildSide>,
    probe_columns: &ColumnSet,
    unassigned: &mut UnassignedOperators,
) -> bool {
    let predicates = &unassigned.predicates;
    let find_target = |side: &BuildSide| {
        let targets =
            Vec::from_iter((0..sides.len()).filter(|&index| side.has_key_in(predicates, &sides[index].columns)));
        let [target] = targets[..] else { return None };
        (side.is_filtered() && side.size < sides[target].size && !side.has_key_in(predicates, probe_columns))
            .then_some(target)
    };
    let Some((index, target)) = (0..sides.len()).find_map(|index| Some((index, find_target(&sides[index])?))) else {
        return false;
    };
    let BuildSide { block, columns, .. } = sides.remove(index);
    let target = &mut sides[target - usize::from(target > index)];
    target.block.merge(block);
    target.columns.extend(columns);
    target.take_local_filters(unassigned);
    true
}

impl BuildSide {
    fn is_filtered(&self) -> bool {
        !self.block.predicates.is_empty() || !self.block.operators.is_empty()
    }

    /// Whether one of `predicates` equates an expression of this side with an expression of `other`.
    fn has_key_in(&self, predicates: &[Expr], other: &ColumnSet) -> bool {
        let mut keys =
            predicates.iter().filter_map(|predicate| match_comparison(predicate, ScalarOperator::Eq, &self.columns));
        keys.any(|key| key.probe.references_any_of_columns(other) && key.probe.references_only_columns(other))
    }

    /// Takes the predicates, semi joins and anti joins that reference only this side.
    fn take_local_filters(&mut self, unassigned: &mut UnassignedOperators) {
        let is_local = |columns: ColumnSet| !columns.is_empty() && columns.is_subset(&self.columns);
        self.block
            .predicates
            .extend(unassigned.predicates.extract_if(.., |predicate| is_local(predicate.collect_columns())));
        self.block.operators.extend(unassigned.operators.extract_if(.., |operator| {
            matches!(operator, LogicalOperator::Join(join) if matches!(join.kind, JoinKind::Semi | JoinKind::Anti))
                && is_local(operator.collect_dependencies())
        }));
    }
}

impl UnassignedOperators {
    fn take_predicates(&mut self, available: &ColumnSet) -> Vec<Expr> {
        self.predicates.extract_if(.., |predicate| predicate.references_only_columns(available)).collect()
    }

    /// Whether a predicate, a join or an unnest references any of `columns`.
    fn references_any_column(&self, columns: &ColumnSet) -> bool {
        let mut operators = self.operators.iter().filter(|operator| !matches!(operator, LogicalOperator::Project(..)));
        self.predicates.iter().any(|predicate| predicate.references_any_of_columns(columns))
            || operators.any(|operator| !operator.collect_dependencies().is_disjoint(columns))
    }
}

#[cfg(test)]
mod tests {
    use super::super::test_support::*;
    use super::*;

    #[test]
    fn probes_with_the_largest_input_and_joins_filtered_sides_first() {
        let mut builder = PlanBuilder::default();
        let (stores, [store_id]) = builder.add_scan("stores", 1, ["id"]);
        let (sales, [store, item, price]) = builder.add_scan("sales", 100, ["store", "item", "price"]);
        let (items, [item_id, size]) = builder.add_scan("items", 10, ["id", "size"]);
        let predicates = vec![
            build_binary_expr(&store, "=", &store_id),
            build_binary_expr(&item, "=", &item_id),
            build_integer_comparison(&price, "<>", 0),
            build_integer_comparison(&price, "<", 5),
            build_integer_comparison(&size, "=", 1),
        ];
        let expected = "
            Join Inner on [=(sales.store, stores.id)]
              Join Inner on [=(sales.item, items.id)]
                Filter [<(sales.price, 5), <>(sales.price, 0)]
                  Scan sales [sales.store, sales.item, sales.price]
                Filter [=(items.size, 1)]
                  Scan items [items.id, items.size]
              Scan stores [stores.id]";
        let block = QueryBlock { inputs: vec![stores, sales, items], operators: Vec::new(), predicates };
        builder.assert_rewrite(order_joins, block, &[], expected);
    }

    #[test]
    fn joins_a_filtered_dimension_within_the_build_side_that_references_it() {
        let mut builder = PlanBuilder::default();
        let (sales, [store]) = builder.add_scan("sales", 100, ["store"]);
        let (stores, [store_id, city]) = builder.add_scan("stores", 10, ["id", "city"]);
        let (cities, [city_id]) = builder.add_scan("cities", 1, ["id"]);
        let predicates = vec![
            build_binary_expr(&store, "=", &store_id),
            build_binary_expr(&city, "=", &city_id),
            build_integer_comparison(&city_id, "<", 3),
        ];
        let expected = "
            Join Inner on [=(sales.store, stores.id)]
              Scan sales [sales.store]
              Join Inner on [=(stores.city, cities.id)]
                Scan stores [stores.id, stores.city]
                Filter [<(cities.id, 3)]
                  Scan cities [cities.id]";
        let block = QueryBlock { inputs: vec![sales, stores, cities], operators: Vec::new(), predicates };
        builder.assert_rewrite(order_joins, block, &[], expected);
    }

    #[test]
    fn must_match_ignores_file_sizes_and_rejects_a_join_without_keys() {
        let order_by_operator = |operator| {
            let mut builder = PlanBuilder::default();
            builder.must_match = true;
            let (small, [x]) = builder.add_scan("small", 1, ["x"]);
            let (large, [y]) = builder.add_scan("large", 100, ["y"]);
            let predicates = vec![build_binary_expr(&x, operator, &y)];
            let block = QueryBlock { inputs: vec![small, large], operators: Vec::new(), predicates };
            builder.apply_rule(order_joins, block, &[]).map(|plan| (builder, plan))
        };
        let (builder, plan) = order_by_operator("=").unwrap();
        let expected = "
            Join Inner on [=(small.x, large.y)]
              Scan small [small.x]
              Scan large [large.y]";
        builder.assert_plan_eq(&plan, expected);
        assert!(order_by_operator("<").is_err());
    }
}
