//! The probe side of a hash join or a range join.

use super::filter::evaluate_predicate;
use super::{Operator, OperatorContext};
use crate::error::diagnostics::{Counter, Diagnostics, RowError};
use crate::error::message::quote_value;
use crate::execution::batch::{Batch, JoinMatches};
use crate::execution::groups::encode_group_keys;
use crate::execution::join::table::{JoinHashTable, is_membership_test};
use crate::execution::layout::ColumnLocation;
use crate::logical::{JoinKind, KeyNormalization, UnmatchedRowPolicy};
use crate::vector::hash_table::{NO_RECORD, RecordId};
use crate::vector::sort_key::{self, SortOrder};
use crate::vector::string::ScratchArena;
use crate::vector::{BATCH_BYTES, Column, ColumnValues, NullMask, select_rows};
use anyhow::Result;
use prefetch_index::prefetch_index;
use std::cell::Cell;
use std::sync::Arc;

pub struct JoinProbe<'a> {
    pub table: Arc<JoinHashTable<'a>>,
}

impl Operator for JoinProbe<'_> {
    fn process_batch<'a>(
        &'a self,
        mut batch: Batch<'a>,
        context: &mut dyn OperatorContext,
    ) -> Result<Option<Batch<'a>>> {
        if self.needs_pair_evaluation() {
            return self.probe_pairs(batch, context);
        }
        self.probe_batch(&mut batch, context.diagnostics_mut().1);
        if self.needs_expansion(&batch) {
            return self.expand_matches(batch, |expanded| context.emit_batch(expanded)).map(|()| None);
        }
        Ok(Some(batch))
    }
}

impl JoinProbe<'_> {
    /// Probes the table with `batch`, and keeps the rows that the join type selects.
    fn probe_batch(&self, batch: &mut Batch, diagnostics: &mut Diagnostics) {
        let matches = self.find_matches(batch, diagnostics);
        let rows = 0..batch.len();
        let is_matched = |row: usize| matches.records[row] != NO_RECORD;
        let selection = match self.table.plan.kind {
            JoinKind::Anti => Some(select_rows(rows, |row| !is_matched(row))),
            JoinKind::Inner | JoinKind::Semi if matches.records.contains(&NO_RECORD) => {
                Some(select_rows(rows, is_matched))
            }
            JoinKind::Exists(mark) => {
                batch.set_boolean_column(mark, rows.map(is_matched).collect(), NullMask::NONE);
                None
            }
            JoinKind::In(mark) => {
                let key = batch.get_column(self.table.plan.probe_keys[0]);
                let is_unknown = |row| {
                    !is_matched(row) && (self.table.has_null_key || key.nulls.is_null(row) && !self.table.is_empty)
                };
                batch.set_boolean_column(
                    mark,
                    rows.clone().map(is_matched).collect(),
                    NullMask::from_flags(rows.map(is_unknown)),
                );
                None
            }
            _ => None,
        };
        batch.matches.push(matches);
        if let Some(selection) = selection {
            batch.retain_rows(&selection);
        }
    }

    fn find_matches(&self, batch: &mut Batch, diagnostics: &mut Diagnostics) -> JoinMatches {
        let matches = match self.table.plan.normalization {
            Some(normalization) => self.probe_normalized_keys(batch, normalization),
            None => JoinMatches { records: self.probe_typed_keys(batch), are_exact: true },
        };
        if self.table.plan.unmatched != UnmatchedRowPolicy::Ignore && matches.records.contains(&NO_RECORD) {
            self.report_unmatched_rows(batch, &matches.records, diagnostics);
        }
        matches
    }

    fn probe_typed_keys(&self, batch: &mut Batch) -> Vec<RecordId> {
        let columns = batch.get_columns(&self.table.plan.probe_keys);
        if let Some(known_keys) = self.table.known_keys.as_ref().filter(|_| is_membership_test(self.table.plan)) {
            // No build-side column is read, so any record ID other than the sentinel can represent a match.
            return known_keys.contains(&columns).into_iter().map(RecordId::from).collect();
        }
        match (&self.table.direct, &columns[..]) {
            (Some(direct), [Column { values: ColumnValues::Number(keys), nulls }]) => {
                direct.find_batch(&self.table.records, keys.to_u32_indices(nulls))
            }
            _ => self
                .table
                .index
                .find_batch(&self.table.records, &encode_group_keys(columns, batch.len(), batch.scratch)),
        }
    }

    fn probe_normalized_keys(&self, batch: &mut Batch, normalization: KeyNormalization) -> JoinMatches {
        let keys = &self.table.plan.probe_keys;
        let fields = Vec::from_iter(batch.get_columns(keys).into_iter().map(Column::into_strings));
        let are_scanned = keys.iter().all(|&key| matches!(batch.layout.locate_column(key), ColumnLocation::Scanned(_)));
        let may_have_spaces = !are_scanned || batch.block.is_none_or(|block| block.may_contain_spaces());
        let (records, are_exact) = self.table.probe_string_keys(fields, normalization, may_have_spaces, batch.scratch);
        JoinMatches { records, are_exact }
    }

    fn report_unmatched_rows(&self, batch: &mut Batch, records: &[RecordId], diagnostics: &mut Diagnostics) {
        let mut are_unmatched = Vec::from_iter(records.iter().map(|&record| record == NO_RECORD));
        if let Some(known_keys) = &self.table.known_keys {
            let are_known = known_keys.contains(&batch.get_columns(&self.table.plan.probe_keys));
            are_unmatched.iter_mut().zip(are_known).for_each(|(is_unmatched, is_known)| *is_unmatched &= !is_known);
        }
        let Some(first) = are_unmatched.iter().position(|&is_unmatched| is_unmatched) else { return };
        let unmatched = are_unmatched.iter().filter(|&&is_unmatched| is_unmatched).count();
        let line = batch.get_line_number(first);
        let key = || {
            let scratch = ScratchArena::default();
            let mut row = Batch { scratch: &scratch, ..batch.take(&[first as u32]) };
            let format_key =
                |key| quote_value(row.evaluate_infallible(key).into_formatted(&scratch).as_strings().get(0));
            self.table.plan.display_keys.iter().map(format_key).collect::<Vec<_>>().join(", ")
        };
        match self.table.plan.unmatched {
            UnmatchedRowPolicy::Ignore => {}
            UnmatchedRowPolicy::Count => diagnostics.increment_counter(
                Counter::Unmatched(self.table.plan.build.scan.input),
                unmatched,
                line,
                || format!("key {}", key()),
            ),
            UnmatchedRowPolicy::Error => {
                let message =
                    format!("the key {} has no match in {}, and --must-match is given", key(), self.table.plan.name);
                diagnostics.record_error(line, RowError::new_fatal(message));
            }
        }
    }

    /// Whether `batch` must go through `expand_matches`, for duplicate keys or to stay within `BATCH_BYTES`.
    fn needs_expansion(&self, batch: &Batch) -> bool {
        self.table.has_duplicate_keys || self.table.max_record_bytes * batch.len() > BATCH_BYTES
    }

    /// Emits one row for each record in the chain of each row's match, in batches of bounded size.
    fn expand_matches(&self, mut batch: Batch, mut emit: impl FnMut(Batch) -> Result<()>) -> Result<()> {
        let JoinMatches { records: chain_tails, are_exact } = batch.matches.pop().expect("the table has been probed");
        batch.expand_rows(
            |row| self.table.iter_chain_with_prefetch(&chain_tails, row),
            |selection, records| {
                let scratch = ScratchArena::default();
                let mut expanded = Batch { scratch: &scratch, ..batch.take(selection) };
                expanded.matches.push(JoinMatches { records, are_exact });
                emit(expanded)
            },
        )
    }

    /// Whether the join has a residual condition, or must detect a second match.
    fn needs_pair_evaluation(&self) -> bool {
        self.table.plan.residual.is_some() || self.table.plan.kind == JoinKind::Single && self.table.has_duplicate_keys
    }

    /// Emits the matching pairs, and returns the rows that the join type outputs without a build-side record.
    fn probe_pairs<'a>(&self, mut batch: Batch<'a>, context: &mut dyn OperatorContext) -> Result<Option<Batch<'a>>> {
        let are_matched = match (&self.table.intervals, &self.table.plan.range) {
            (Some(intervals), Some(range)) => {
                let [above_low, below_high] =
                    [range.probe_above_low, range.probe_below_high].map(|column| batch.get_column(column));
                let nulls = NullMask::union_all([&above_low.nulls, &below_high.nulls]);
                let mut prefixes = sort_key::encode_prefixes(above_low, SortOrder::Ascending);
                let mut counts = intervals.count_lower_bounds_at_most(&prefixes);
                nulls.iter_null_rows().for_each(|row| counts[row] = 0);
                if range.probe_below_high != range.probe_above_low {
                    prefixes = sort_key::encode_prefixes(below_high, SortOrder::Ascending);
                }
                self.evaluate_pairs(
                    &batch,
                    |row| intervals.find_overlapping_records(counts[row], prefixes[row]),
                    context,
                )?
            }
            _ => {
                let chain_tails = self.find_matches(&mut batch, context.diagnostics_mut().1).records;
                let candidates = |row: usize| {
                    self.table.iter_chain_with_prefetch(&chain_tails, row).filter(|&record| record != NO_RECORD)
                };
                self.evaluate_pairs(&batch, candidates, context)?
            }
        };
        batch.matches.push(JoinMatches { records: vec![NO_RECORD; batch.len()], are_exact: false });
        match self.table.plan.kind {
            JoinKind::Inner => return Ok(None),
            JoinKind::Semi => batch.filter_rows(&are_matched),
            JoinKind::Left | JoinKind::Single | JoinKind::Anti => {
                batch.retain_rows(&select_rows(0..batch.len(), |row| !are_matched[row]));
            }
            JoinKind::Exists(mark) | JoinKind::In(mark) => batch.set_boolean_column(mark, are_matched, NullMask::NONE),
        }
        Ok(Some(batch))
    }

    /// Returns the mask of the rows of `batch` that have a match. Emits the matching pairs if the join type outputs
    /// them.
    fn evaluate_pairs<Candidates: Iterator<Item = RecordId>>(
        &self,
        batch: &Batch,
        candidates: impl Fn(usize) -> Candidates,
        context: &mut dyn OperatorContext,
    ) -> Result<Vec<bool>> {
        let emits_pairs = self.table.plan.kind.outputs_build_columns();
        let are_matched = vec![Cell::new(false); batch.len()];
        let open_candidates = |row: usize| {
            let is_matched = &are_matched[row];
            candidates(row).take_while(move |_| emits_pairs || !is_matched.get())
        };
        batch.expand_rows(open_candidates, |selection, records| {
            let scratch = ScratchArena::default();
            let mut pairs = Batch { scratch: &scratch, ..batch.take(selection) };
            records.iter().for_each(|&record| prefetch_index(self.table.records.buffer.as_padded(), record as usize));
            pairs.matches.push(JoinMatches { records, are_exact: true });
            let mask = match &self.table.plan.residual {
                Some(condition) if !selection.is_empty() => evaluate_predicate(condition, &mut pairs, context)?,
                _ => vec![true; selection.len()],
            };
            for index in (0..selection.len()).filter(|&index| mask[index]) {
                if are_matched[selection[index] as usize].replace(true) && self.table.plan.kind == JoinKind::Single {
                    let message =
                        format!("{} returns more than one row where a single value is required", self.table.plan.name);
                    let (_, diagnostics) = context.diagnostics_mut();
                    diagnostics.record_error(pairs.get_line_number(index), RowError::new_fatal(message));
                }
            }
            if !emits_pairs {
                return Ok(());
            }
            pairs.filter_rows(&mask);
            context.emit_batch(pairs)
        })?;
        Ok(are_matched.into_iter().map(Cell::into_inner).collect())
    }
}
