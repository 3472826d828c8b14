//! Splits a job's plan at its exchanges into the part that one task runs.
//!
//! A task starts at the scan or at an exchange. If it ends at an exchange, it also runs the blocking operator after that
//! exchange in a partial mode, so that fewer rows are shuffled.

use super::KeyOrder;
use super::rewrite::apply_rules;
use super::{
    AggregateMode, Exchange, ExchangeEncoding, OperatorChain, PhysicalOperator, PhysicalPlan, PhysicalTopN,
    ScanEncoding,
};
use crate::expr::PhysicalExpr;
use crate::formats::BatchEncoder;
use crate::formats::ColumnSource;
use crate::formats::blocks::ColumnBlockFormat;
use crate::formats::shuffle::ShuffleEncoding;

/// The part of a job that one process runs.
#[derive(Clone, Copy)]
pub enum TaskPhase {
    Whole,
    /// The whole job, but with partial results as its output. Only a text exchange has a public format for those.
    MapAndCombine,
    Map,
    /// One of several reducers, whose partial results `Merge` completes.
    Combine(KeyOrder),
    Reduce(KeyOrder),
    Merge(KeyOrder),
}

/// Returns the executable plan of `phase`. A plan with no exchange runs entirely in the map phase.
pub fn split_plan(mut plan: PhysicalPlan, phase: TaskPhase) -> PhysicalPlan {
    let operators = &plan.chain.operators;
    let mut exchanges = (0..operators.len()).filter(|&index| matches!(operators[index], PhysicalOperator::Exchange(_)));
    let first = exchanges.next();
    // Partial results can pass through a text exchange any number of times.
    let is_text = |&index: &usize| matches!(get_encoding(&operators[index]), ExchangeEncoding::Text(_));
    let second = first.filter(is_text).or(exchanges.next());
    let (start, end, order) = match phase {
        TaskPhase::Whole => (None, None, KeyOrder::Unordered),
        TaskPhase::Map | TaskPhase::MapAndCombine => (None, first, KeyOrder::Unordered),
        TaskPhase::Combine(order) => (first, second, order),
        TaskPhase::Reduce(order) => (first, None, order),
        TaskPhase::Merge(order) => (second, None, order),
    };
    if let Some(end) = end {
        end_at_exchange(&mut plan, end, phase);
    }
    if let Some(start) = start {
        start_at_exchange(&mut plan.chain, start, order);
    }
    remove_exchanges(&mut plan.chain);
    apply_rules(&mut plan);
    plan
}

impl PhysicalPlan {
    /// Makes the plan of a map phase write column blocks. Returns false, and changes nothing, if its exchange is text.
    pub fn partition_into_blocks(&mut self, partition_count: u32) -> bool {
        let BatchEncoder::Shuffle(ShuffleEncoding { key_columns, .. }) = self.format else { return false };
        let column_types = self.output.iter().map(PhysicalExpr::physical_type).collect();
        self.format = BatchEncoder::ColumnBlocks(ColumnBlockFormat { column_types, key_columns, partition_count });
        true
    }
}

fn get_encoding(operator: &PhysicalOperator) -> &ExchangeEncoding {
    let PhysicalOperator::Exchange(exchange) = operator else { unreachable!("the operator is an exchange") };
    &exchange.encoding
}

/// Ends the plan at the first blocking operator after the exchange at `index`, and writes that operator's partial results
/// in the exchange's encoding.
fn end_at_exchange(plan: &mut PhysicalPlan, index: usize, phase: TaskPhase) {
    let operators = &mut plan.chain.operators;
    let encoding = get_encoding(&operators[index]).clone();
    let blocking = (index..operators.len()).find(|&later| operators[later].is_blocking());
    let blocking = blocking.expect("a blocking operator follows each exchange");
    operators.truncate(blocking + 1);
    let is_combining = matches!(encoding, ExchangeEncoding::Text(_)) && !matches!(phase, TaskPhase::Map);
    operators[blocking].set_mode(if is_combining {
        AggregateMode::Combine
    } else {
        AggregateMode::Partial { bypass_output: None }
    });
    let (columns, format) = match (encoding, &operators[blocking]) {
        (ExchangeEncoding::Typed { columns, encoding }, _) => {
            // A partial sort would remove no rows.
            operators.pop_if(|operator| matches!(operator, PhysicalOperator::TopN(PhysicalTopN { limit: None, .. })));
            (columns, BatchEncoder::Shuffle(encoding))
        }
        (ExchangeEncoding::Text(text), PhysicalOperator::Aggregate(aggregate)) => (
            aggregate.output_columns(),
            BatchEncoder::Tallies(text.signature.expect("an aggregate's exchange has a signature")),
        ),
        (ExchangeEncoding::Text(_), PhysicalOperator::TopN(PhysicalTopN { tie_break: Some(line), .. })) => {
            (vec![*line], BatchEncoder::Tsv)
        }
        (ExchangeEncoding::Text(_), _) => unreachable!("a top N after a text exchange breaks ties by the line"),
    };
    plan.output = columns.into_iter().map(PhysicalExpr::from).collect();
    plan.format = format;
}

/// Replaces the exchange at `index`, and all before it, with a scan of its output.
fn start_at_exchange(chain: &mut OperatorChain, index: usize, order: KeyOrder) {
    let mut operators = chain.operators.split_off(index + 1);
    match get_encoding(&chain.operators[index]).clone() {
        ExchangeEncoding::Text(text) => {
            *chain = OperatorChain::new(0, ScanEncoding::TextExchange { signature: text.signature, order });
            chain.scan.columns = text.columns;
        }
        ExchangeEncoding::Typed { columns, encoding } => {
            if let Some(PhysicalOperator::Aggregate(aggregate)) = operators.first_mut() {
                aggregate.merges_states = true;
            }
            let indexed = Vec::from_iter((0..).zip(columns.iter().copied()));
            *chain = OperatorChain::from_typed_rows(0, &encoding, &indexed, columns.len());
            if order == KeyOrder::Partitioned {
                // A column block has only the columns, and no signature to check.
                chain.scan.columns =
                    indexed.iter().map(|&(index, column)| (column, ColumnSource::Typed(index))).collect();
                chain.operators.clear();
            }
            chain.scan.encoding = ScanEncoding::TypedRows { keys: columns[..encoding.key_columns].to_vec(), order };
        }
    }
    chain.operators.extend(operators);
}

/// Removes the exchanges that have this process on both sides.
fn remove_exchanges(chain: &mut OperatorChain) {
    let mut encoded_fields = None;
    for mut operator in std::mem::take(&mut chain.operators) {
        match operator {
            PhysicalOperator::Exchange(Exchange { encoding: ExchangeEncoding::Text(text), .. }) => {
                encoded_fields = Some(text.append_round_trip_projections(chain));
            }
            PhysicalOperator::Exchange(_) => {}
            _ => {
                // A reducer accepts plain lines among the partial results.
                if let Some(AggregateMode::Partial { .. }) = operator.mode() {
                    operator.set_mode(AggregateMode::Partial { bypass_output: encoded_fields.take() });
                }
                chain.operators.push(operator);
            }
        }
    }
}
