//! The rules that apply to one task's plan. They depend on where the plan was split, so they cannot be logical rules.

use super::{AggregateMode, OperatorChain, PhysicalOperator, PhysicalPlan, ScanEncoding};
use crate::expr::{ColumnRef, PhysicalExpr};
use crate::formats::{BatchEncoder, ColumnSource};
use crate::functions::flags::records::build_join_fields_function;
use foldhash::{HashMap, HashSet};

const RULES: [fn(&mut PhysicalPlan); 3] = [fuse_adjacent_outputs, precompute_on_build_sides, prune_columns];

pub(super) fn apply_rules(plan: &mut PhysicalPlan) {
    RULES.iter().for_each(|rule| rule(plan));
}

/// All the columns that a build side can supply.
fn collect_build_columns(chain: &OperatorChain) -> Vec<ColumnRef> {
    let mut columns = Vec::from_iter(chain.scan.columns.iter().map(|(column, _)| *column));
    for operator in &chain.operators {
        match operator {
            PhysicalOperator::Project(projections) => columns.extend(projections.iter().map(|(column, _)| *column)),
            PhysicalOperator::Unnest(unnest) => columns.push(unnest.element),
            PhysicalOperator::Join(join) => {
                columns.extend(collect_build_columns(&join.build).into_iter().chain(join.kind.get_mark_column()))
            }
            _ => {}
        }
    }
    columns
}

/// Maps each build column to the index of the join operator that supplies it.
struct BuildColumnMap(HashMap<ColumnRef, usize>);

impl BuildColumnMap {
    fn new(operators: &[PhysicalOperator]) -> Self {
        let mut joins = HashMap::default();
        for (index, operator) in operators.iter().enumerate() {
            if let PhysicalOperator::Join(join) = operator {
                joins.extend(collect_build_columns(&join.build).into_iter().map(|column| (column, index)));
            }
        }
        Self(joins)
    }

    /// The index of the join whose build side has all the columns of `expr`.
    fn find_join(&self, expr: &PhysicalExpr) -> Option<usize> {
        let columns = expr.collect_columns();
        let join = *self.0.get(columns.first()?)?;
        columns.iter().all(|column| self.0.get(column) == Some(&join)).then_some(join)
    }
}

/// Makes one output expression of adjacent fields of a tab-separated input, or of adjacent columns of one build side,
/// so that they are written with one copy.
fn fuse_adjacent_outputs(plan: &mut PhysicalPlan) {
    let OperatorChain { scan, operators, .. } = &mut plan.chain;
    if !matches!(plan.format, BatchEncoder::Tsv) || operators.iter().any(PhysicalOperator::is_blocking) {
        return;
    }
    let build_columns = BuildColumnMap::new(operators);
    let mut field_indexes = HashMap::default();
    if let ScanEncoding::File { is_tab_separated: true } = scan.encoding {
        for (column, source) in &scan.columns {
            if let ColumnSource::Field(index) = source {
                field_indexes.insert(*column, *index);
            }
        }
    }
    let find_field = |expr: &PhysicalExpr| {
        if let PhysicalExpr::Column(column) = expr { field_indexes.get(column).copied() } else { None }
    };
    let are_adjacent =
        |left: &PhysicalExpr, right: &PhysicalExpr| match (find_field(left), build_columns.find_join(left)) {
            (Some(index), _) => find_field(right) == Some(index + 1),
            (None, join) => join.is_some() && join == build_columns.find_join(right),
        };
    let fused = plan.output.chunk_by(are_adjacent).map(|run| match (find_field(&run[0]), run) {
        (Some(first), [_, _, ..]) => scan.add_column(ColumnSource::Fields(first..first + run.len())).into(),
        (None, _) if build_columns.find_join(&run[0]).is_some() => {
            PhysicalExpr::new_call(build_join_fields_function(), run.to_vec())
        }
        _ => run[0].clone(),
    });
    plan.output = fused.collect();
}

/// Evaluates an infallible expression of one build side's columns once for each build row, not for each joined row.
fn precompute_on_build_sides(plan: &mut PhysicalPlan) {
    let operators = &mut plan.chain.operators;
    let build_columns = BuildColumnMap::new(operators);
    let mut hoisted = Vec::new();
    let mut hoist = |expr: &mut PhysicalExpr| hoist_build_exprs(expr, &build_columns, &mut hoisted);
    if !operators.iter().any(PhysicalOperator::is_blocking) {
        plan.output.iter_mut().for_each(&mut hoist);
    }
    for operator in operators.iter_mut().take_while(|operator| !operator.is_blocking()) {
        match operator {
            PhysicalOperator::Filter(predicate) => hoist(predicate),
            PhysicalOperator::Project(projections) => projections.iter_mut().for_each(|(_, expr)| hoist(expr)),
            _ => {}
        }
    }
    for (index, column, expr) in hoisted {
        let PhysicalOperator::Join(join) = &mut operators[index] else { unreachable!("operator {index} is a join") };
        join.build_projections.push((column, expr));
    }
}

/// Replaces the largest such subexpressions with new columns, and adds each to `hoisted` with the index of its join.
fn hoist_build_exprs(
    expr: &mut PhysicalExpr,
    build_columns: &BuildColumnMap,
    hoisted: &mut Vec<(usize, ColumnRef, PhysicalExpr)>,
) {
    let join = build_columns.find_join(expr).filter(|_| !expr.reports_diagnostics());
    match (&mut *expr, join) {
        (PhysicalExpr::Call(..), Some(join)) => {
            let column = ColumnRef::new(expr.physical_type());
            hoisted.push((join, column, std::mem::replace(expr, column.into())));
        }
        (PhysicalExpr::Call(_, arguments), None) => {
            arguments.iter_mut().for_each(|argument| hoist_build_exprs(argument, build_columns, hoisted))
        }
        _ => {}
    }
}

/// Removes what this task's output does not need, and lists the columns that each join and top N stores.
fn prune_columns(plan: &mut PhysicalPlan) {
    prune_chain(&mut plan.chain, plan.output.iter().flat_map(PhysicalExpr::collect_columns).collect());
}

/// Visits the operators from last to first. `required` has the columns that later operators reference.
fn prune_chain(chain: &mut OperatorChain, mut required: HashSet<ColumnRef>) {
    for operator in chain.operators.iter_mut().rev() {
        match operator {
            PhysicalOperator::Filter(predicate) => required.extend(predicate.collect_columns()),
            PhysicalOperator::Project(projections) => {
                projections.reverse();
                projections.retain(|(column, expr)| {
                    let is_kept = required.remove(column) || expr.reports_diagnostics();
                    required.extend(expr.collect_columns().into_iter().filter(|_| is_kept));
                    is_kept
                });
                projections.reverse();
            }
            PhysicalOperator::CountRows(_) | PhysicalOperator::RecordKeys => {}
            PhysicalOperator::Unnest(unnest) => {
                required.remove(&unnest.element);
                required.insert(unnest.list);
            }
            PhysicalOperator::Join(join) => {
                required.extend(join.residual.iter().flat_map(PhysicalExpr::collect_columns));
                required.extend(
                    join.range.iter().flat_map(|key| [key.low, key.high, key.probe_above_low, key.probe_below_high]),
                );
                join.kind.get_mark_column().inspect(|mark| _ = required.remove(mark));
                join.build_projections.retain(|(column, _)| required.remove(column));
                let stored = collect_build_columns(&join.build).into_iter().filter(|column| required.remove(column));
                join.build_projections.extend(stored.map(|column| (column, column.into())));
                let referenced = join.build_projections.iter().flat_map(|(_, expr)| expr.collect_columns());
                prune_chain(&mut join.build, referenced.chain(join.build_keys.iter().copied()).collect());
                required.extend(&join.probe_keys);
            }
            PhysicalOperator::Exchange(_) => unreachable!("split_plan removes the exchanges"),
            PhysicalOperator::Aggregate(aggregate) => {
                // Partial results have every state, and a batch needs at least one column.
                let keeps_all = !matches!(aggregate.mode, AggregateMode::Final) || aggregate.keys.is_empty();
                aggregate.aggregates.retain(|function| keeps_all || required.contains(&function.result));
                let takes_states = aggregate.merges_states;
                let functions = aggregate.aggregates.iter();
                let inputs =
                    functions.flat_map(|function| if takes_states { &function.states } else { &function.arguments });
                required = aggregate.keys.iter().chain(inputs).copied().collect();
            }
            PhysicalOperator::TopN(top_n) => {
                required.extend(top_n.tie_break);
                required.retain(|column| *column != top_n.rank && !top_n.partition.contains(column));
                top_n.payload = required.iter().copied().collect();
                required.extend(top_n.partition.iter().chain(top_n.order.iter().map(|key| &key.column)));
            }
        }
        if let Some(AggregateMode::Partial { bypass_output: Some(fields) }) = operator.mode() {
            required.extend(fields.iter().flat_map(PhysicalExpr::collect_columns));
        }
    }
}
