//! Drops the rows that cannot enter a top N, before any operator processes them.
//!
//! A row for which an operator would report an error is kept. So errors never depend on the threshold, which differs
//! between threads.

use super::batch::Batch;
use super::driver::WorkerState;
use super::layout::ColumnLocation;
use super::pipeline::Pipeline;
use crate::expr::{BatchDiagnostics, ColumnRef, PhysicalExpr};
use crate::formats::source::Block;
use crate::physical::{PhysicalOperator, SortKey};
use crate::vector::string::ScratchArena;
use crate::vector::value::sort_prefix::SortKeyPrefix;
use crate::vector::{NullMask, select_rows, sort_key};

/// The first sort key of a top N, and the fallible expressions to evaluate before a row may be dropped.
#[derive(Clone)]
pub struct TopNThresholdFilter<'a> {
    key: &'a SortKey,
    /// The columns and conditions upstream of the top N that can produce diagnostics.
    checked_columns: Vec<ColumnRef>,
    checked_conditions: Vec<&'a PhysicalExpr>,
}

/// The first sort key of some rows, and the diagnostics from evaluating the checked expressions.
struct EvaluatedSortKeys {
    prefixes: Vec<SortKeyPrefix>,
    nulls: NullMask,
    batch_diagnostics: BatchDiagnostics,
}

impl<'a> TopNThresholdFilter<'a> {
    /// Returns `None` unless the first sort key and all checked expressions depend only on scanned columns.
    pub fn new(pipeline: &Pipeline<'a>) -> Option<Self> {
        let PhysicalOperator::TopN(top_n) = pipeline.breaker? else { return None };
        let mut filter = Self { key: &top_n.order[0], checked_columns: Vec::new(), checked_conditions: Vec::new() };
        for operator in &pipeline.plan_nodes {
            match operator {
                PhysicalOperator::Filter(condition) if condition.reports_diagnostics() => {
                    filter.checked_conditions.push(condition)
                }
                PhysicalOperator::Project(columns) => {
                    let checked = columns.iter().filter(|(_, expr)| expr.reports_diagnostics());
                    filter.checked_columns.extend(checked.map(|(column, _)| *column));
                }
                PhysicalOperator::Join(join) if join.can_fail() => return None,
                _ => {}
            }
        }
        let in_conditions = filter.checked_conditions.iter().flat_map(|condition| condition.collect_columns());
        let needed = in_conditions.chain(filter.checked_columns.iter().copied()).chain([filter.key.column]);
        let is_scanned = |column| matches!(pipeline.layout.locate_column(column), ColumnLocation::Scanned(_));
        pipeline.layout.find_source_columns(needed.collect(), &[]).into_iter().all(is_scanned).then_some(filter)
    }

    fn evaluate_sort_keys(&self, worker: &WorkerState, block: &dyn Block, rows: Vec<u32>) -> EvaluatedSortKeys {
        let scratch = ScratchArena::default();
        let mut batch = Batch::new(&worker.pipelines[0].layout, &scratch, Some(block), rows);
        let mut batch_diagnostics =
            BatchDiagnostics { sort_key_class: worker.batch_diagnostics.sort_key_class, ..BatchDiagnostics::default() };
        self.checked_columns.iter().for_each(|&column| batch.materialize_column(column, &mut batch_diagnostics));
        self.checked_conditions
            .iter()
            .for_each(|condition| drop(batch.evaluate_expr(condition, &mut batch_diagnostics)));
        let key = batch.into_column(self.key.column);
        EvaluatedSortKeys {
            nulls: key.nulls.clone(),
            prefixes: sort_key::encode_prefixes(key, self.key.direction),
            batch_diagnostics,
        }
    }

    /// Whether the last row of `block` sorts before its first. A forward scan could then improve the threshold on every
    /// row, whereas a backward scan rejects nearly all rows.
    pub fn should_scan_backward(&self, worker: &WorkerState, block: &dyn Block) -> bool {
        if block.row_count() == 0 || worker.local_states[0].groups.get_threshold().is_none() {
            return false;
        }
        let ends = self.evaluate_sort_keys(worker, block, vec![0, block.row_count() as u32 - 1]).prefixes;
        ends[1] < ends[0]
    }

    pub fn filter_rows(&self, worker: &WorkerState, block: &dyn Block, rows: Vec<u32>) -> Vec<u32> {
        let Some(threshold) = worker.local_states[0].groups.get_threshold() else { return rows };
        let first = rows[0];
        let EvaluatedSortKeys { mut prefixes, nulls, batch_diagnostics } = self.evaluate_sort_keys(worker, block, rows);
        // The counters count missing keys, so those rows must reach the operators that report them.
        if !batch_diagnostics.counts.is_empty() && !nulls.has_nulls() {
            prefixes.fill(threshold);
        }
        if nulls.has_nulls() {
            (0..prefixes.len()).filter(|&row| nulls.is_null(row)).for_each(|row| prefixes[row] = threshold);
        }
        batch_diagnostics.errors.iter().for_each(|&(row, _)| prefixes[row] = threshold);
        if SortKeyPrefix::find_min(&prefixes) > threshold {
            return Vec::new();
        }
        select_rows(0..prefixes.len(), |row| prefixes[row] <= threshold).into_iter().map(|row| first + row).collect()
    }
}
