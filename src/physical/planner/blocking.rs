//! Plans the blocking operators, each after the exchange that it requires.

use super::{ChainBuilder, PhysicalPlanner};
use crate::expr::{ColumnRef, ColumnSet, Expr};
use crate::functions::accumulators::{AggregateFunction, Count, MinMax, Sum};
use crate::functions::aggregates::{self, PrimitiveAggregate};
use crate::logical;
use crate::physical::{AggregateExpr, AggregateMode, PhysicalAggregate, PhysicalOperator, PhysicalTopN, SortKey};
use crate::vector::sort_key::SortOrder;
use std::sync::Arc;

impl PhysicalPlanner {
    pub(super) fn plan_aggregate(&mut self, builder: &mut ChainBuilder, aggregate: logical::Aggregate) {
        let logical::Aggregate { keys, mut aggregates, is_global, partition_key_count, .. } = aggregate;
        // A batch needs at least one column.
        if keys.is_empty() && aggregates.is_empty() {
            aggregates.push(aggregates::LogicalAggregateExpr::new(PrimitiveAggregate::Count, Vec::new()));
        }
        let key_columns = Vec::from_iter(keys.iter().map(|(column, _)| *column));
        builder.defer_columns(keys.into_iter().filter(|(column, key)| key.as_column() != Some(*column)));
        key_columns.iter().for_each(|&column| _ = builder.materialize_column(column));
        let aggregates =
            Vec::from_iter(aggregates.into_iter().map(|aggregate| plan_aggregate_call(builder, aggregate)));
        let states = aggregates.iter().flat_map(|aggregate| &aggregate.states);
        let exchanged = key_columns.iter().chain(states).copied().collect();
        builder.ensure_partitioning(&key_columns, exchanged, self.create_shuffle_encoding(partition_key_count));
        builder.add_blocking_operator(PhysicalOperator::Aggregate(PhysicalAggregate {
            keys: key_columns,
            aggregates,
            is_global,
            merges_states: false,
            mode: AggregateMode::Final,
        }));
    }

    /// `payload` has the input columns that later operators reference.
    pub(super) fn plan_top_n(&mut self, builder: &mut ChainBuilder, top_n: logical::TopN, payload: &ColumnSet) {
        let logical::TopN { partition, mut order, tie_break, rank_function, limit, rank } = top_n;
        order.retain(|(key, _)| key.as_literal().is_none());
        if order.is_empty() {
            order.push((tie_break.clone().unwrap_or(Expr::from_bool(true)), SortOrder::Ascending));
        }
        let partition = remove_duplicates(partition.iter().map(|key| builder.compute_column(key)));
        let order = Vec::from_iter(
            order.iter().map(|(key, direction)| SortKey { column: builder.compute_column(key), direction: *direction }),
        );
        let tie_break = tie_break.map(|line| builder.compute_column(&line));
        let keys = partition.iter().copied().chain(order.iter().map(|key| key.column)).chain(tie_break);
        let exchanged = remove_duplicates(keys.chain(payload.iter().map(|&column| builder.materialize_column(column))));
        builder.ensure_partitioning(&partition, exchanged, self.create_shuffle_encoding(partition.len()));
        builder.add_blocking_operator(PhysicalOperator::TopN(PhysicalTopN {
            partition,
            order,
            tie_break,
            rank_function,
            limit,
            rank,
            payload: Vec::new(),
            mode: AggregateMode::Final,
        }));
    }
}

fn plan_aggregate_call(builder: &mut ChainBuilder, call: aggregates::LogicalAggregateExpr) -> AggregateExpr {
    let arguments = Vec::from_iter(call.arguments.iter().map(|argument| builder.compute_column(argument)));
    let argument_types = arguments.iter().map(|argument| argument.physical_type).collect();
    let function: Arc<dyn AggregateFunction> = match call.primitive {
        PrimitiveAggregate::Count => Arc::new(Count),
        PrimitiveAggregate::Sum => Arc::new(Sum),
        PrimitiveAggregate::MinMax(direction) => Arc::new(MinMax { direction, argument_types }),
        PrimitiveAggregate::Collect(collect) => Arc::new(collect),
    };
    let states = function.state_types().iter().copied().map(ColumnRef::new).collect();
    AggregateExpr { function, arguments, result: call.result, states }
}

/// Keeps the first occurrence of each column.
fn remove_duplicates(columns: impl Iterator<Item = ColumnRef>) -> Vec<ColumnRef> {
    let mut seen = ColumnSet::new();
    columns.filter(|column| seen.insert(*column)).collect()
}
