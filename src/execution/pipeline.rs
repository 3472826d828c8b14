//! Splits an operator chain into pipelines.
//!
//! An aggregate or a top N is a pipeline breaker: it consumes all its input before it produces output. Within a
//! pipeline, each batch is pushed through all operators without buffering.

use super::join::table::JoinHashTable;
use super::layout::BatchLayout;
use super::operators::Operator;
use super::operators::count_rows::CountRows;
use super::operators::filter::Filter;
use super::operators::join_probe::JoinProbe;
use super::operators::project::Project;
use super::operators::record_keys::RecordKeys;
use super::operators::unnest::Unnest;
use crate::expr::ColumnRef;
use crate::formats::ColumnSource;
use crate::physical::KeyOrder;
use crate::physical::{AggregateMode, OperatorChain, PhysicalJoin, PhysicalOperator, ScanEncoding};
use crate::vector::sort_key::SortOrder;
use anyhow::Result;
use foldhash::HashSet;
use std::sync::Arc;

/// Executes the build side of a join.
pub type JoinTableFactory<'a, 'f> = dyn FnMut(&'a PhysicalJoin) -> Result<JoinHashTable<'a>> + 'f;

#[derive(Default)]
pub struct Pipeline<'a> {
    pub layout: BatchLayout<'a>,
    pub operators: Vec<Box<dyn Operator + 'a>>,
    /// The plan node of each of `operators`.
    pub plan_nodes: Vec<&'a PhysicalOperator>,
    /// The aggregate or top N that ends the pipeline. The last pipeline has none, and ends in the chain's sink.
    pub breaker: Option<&'a PhysicalOperator>,
    /// Whether the input is sorted by the group key, so that a group is complete as soon as the key changes.
    pub is_streaming: bool,
    /// Whether the input is partitioned by the group key, so that all groups are complete at the end of each split.
    pub is_partition_local: bool,
}

impl<'a> Pipeline<'a> {
    /// Splits `chain` into pipelines, and calls `build_table` for each join.
    pub fn build_pipelines(chain: &'a OperatorChain, build_table: &mut JoinTableFactory<'a, '_>) -> Result<Vec<Self>> {
        let mut pipeline = Self { layout: BatchLayout::from_scan(&chain.scan), ..Self::default() };
        let mut pipelines: Vec<Self> = Vec::new();
        let mut key_order = ShuffleKeyColumns::from_chain(chain);
        for operator in &chain.operators {
            let columns = match operator {
                PhysicalOperator::Aggregate(aggregate) => aggregate.output_columns(),
                PhysicalOperator::TopN(top_n) => top_n.output_columns(),
                _ => {
                    pipeline.add_operator(operator, build_table)?;
                    continue;
                }
            };
            key_order = key_order.filter(|keys| keys.is_preserved_by(operator));
            let order = key_order.as_ref().map(|keys| keys.order);
            pipeline.is_streaming = order == Some(KeyOrder::Sorted);
            pipeline.is_partition_local = order == Some(KeyOrder::Partitioned);
            pipeline.breaker = Some(operator);
            pipelines.push(std::mem::take(&mut pipeline));
            columns.into_iter().for_each(|column| pipeline.layout.add_assigned_column(column));
        }
        pipelines.push(pipeline);
        Ok(pipelines)
    }

    /// Appends the operator for `node`, and adds the columns that it produces to the layout.
    fn add_operator(&mut self, node: &'a PhysicalOperator, build_table: &mut JoinTableFactory<'a, '_>) -> Result<()> {
        let operator: Box<dyn Operator> = match node {
            PhysicalOperator::Filter(predicate) => Box::new(Filter { predicate }),
            PhysicalOperator::Project(projections) => {
                projections.iter().for_each(|(column, expr)| self.layout.add_projection(*column, expr));
                Box::new(Project::new(projections))
            }
            &PhysicalOperator::CountRows(counter) => Box::new(CountRows { counter }),
            PhysicalOperator::RecordKeys => Box::new(RecordKeys),
            PhysicalOperator::Unnest(plan) => {
                self.layout.add_assigned_column(plan.element);
                Box::new(Unnest { plan })
            }
            PhysicalOperator::Join(join) => {
                let table = Arc::new(build_table(join)?);
                self.layout.add_join_table(table.clone());
                Box::new(JoinProbe { table })
            }
            PhysicalOperator::Exchange(_) | PhysicalOperator::Aggregate(_) | PhysicalOperator::TopN(_) => {
                unreachable!("exchanges and breakers are not pipeline operators")
            }
        };
        self.operators.push(operator);
        self.plan_nodes.push(node);
        Ok(())
    }

    /// Whether the breaker runs as a combiner, whose output must preserve the input order.
    pub fn is_combiner(&self) -> bool {
        matches!(self.breaker.and_then(PhysicalOperator::mode), Some(AggregateMode::Combine))
    }
}

/// The columns that start with the key by which the input is sorted or partitioned.
struct ShuffleKeyColumns {
    order: KeyOrder,
    exact_key: HashSet<ColumnRef>,
    /// For each component of the key, the columns that start with it.
    key_prefixed: Vec<HashSet<ColumnRef>>,
}

impl ShuffleKeyColumns {
    fn from_chain(chain: &OperatorChain) -> Option<Self> {
        let filter_columns = |predicate: fn(&ColumnSource) -> bool| {
            chain.scan.columns.iter().filter(|(_, source)| predicate(source)).map(|(column, _)| *column).collect()
        };
        match chain.scan.encoding {
            ScanEncoding::TypedRows { ref keys, order } if !keys.is_empty() => {
                let key_prefixed = keys.iter().map(|&column| HashSet::from_iter([column])).collect();
                Some(Self { order, exact_key: HashSet::default(), key_prefixed })
            }
            ScanEncoding::TextExchange { order, .. } => Some(Self {
                order,
                exact_key: filter_columns(|source| {
                    [ColumnSource::Field(0), ColumnSource::Fields(0..1)].contains(source)
                }),
                key_prefixed: vec![filter_columns(|source| {
                    matches!(source, ColumnSource::Field(0) | ColumnSource::Fields(std::ops::Range { start: 0, .. }))
                })],
            }),
            ScanEncoding::TypedRows { .. } | ScanEncoding::File { .. } => None,
        }
    }

    /// Whether `operator` neither combines nor reorders rows that have different keys.
    fn is_preserved_by(&self, operator: &PhysicalOperator) -> bool {
        let has_key = |columns: &[ColumnRef]| {
            self.key_prefixed.iter().all(|part| columns.iter().any(|column| part.contains(column)))
        };
        match operator {
            PhysicalOperator::Aggregate(aggregate) => has_key(&aggregate.keys),
            PhysicalOperator::TopN(sort) if sort.partition.is_empty() && sort.limit.is_none() => {
                let first = &sort.order[0];
                self.order == KeyOrder::Sorted
                    && self.exact_key.contains(&first.column)
                    && first.direction == SortOrder::Ascending
            }
            PhysicalOperator::TopN(top_n) => has_key(&top_n.partition),
            _ => true,
        }
    }
}
