//! The in-memory build side of a join.

use super::integer_keys::IntegerKeyIndex;
use super::interval_index::IntervalIndex;
use super::key_membership::KeyMembershipSet;
use super::keys::{self, JoinKeyIndexView};
use crate::logical::KeyNormalization;
use crate::physical::PhysicalJoin;
use crate::vector::hash_table::{DirectIndex, HashTable, NO_RECORD, RecordBuffer, RecordId};
use crate::vector::string::{ScratchArena, StringVector};
use crate::vector::{Column, ColumnValues, PREFETCH_ROWS, PhysicalType, StringContentGuarantee};
use prefetch_index::prefetch_index;
use std::sync::OnceLock;

/// The maximum range of dense record IDs, which bounds the size of an array indexed by them.
const MAX_DENSE_IDS: usize = 1 << 20;

/// Whether `plan` only tests typed keys for membership, so that a `KeyMembershipSet` is its entire build side.
pub fn is_membership_test(plan: &PhysicalJoin) -> bool {
    plan.normalization.is_none()
        && !plan.kind.outputs_build_columns()
        && plan.residual.is_none()
        && !plan.probe_keys.is_empty()
}

/// The records of a join's build side, and the index on their keys.
pub struct JoinHashTable<'a> {
    pub plan: &'a PhysicalJoin,
    /// The first record is the sentinel for no match. Each record's tag is the next record with the same key. They form
    /// a circular chain in build order, and `index` points to its tail.
    pub records: RecordBuffer,
    pub index: HashTable,
    /// If present, `direct` or `intervals` replaces `index`.
    pub direct: Option<DirectIndex>,
    pub intervals: Option<IntervalIndex>,
    /// All build-side keys, if rows may have been filtered out or the join only tests membership.
    pub known_keys: Option<KeyMembershipSet>,
    pub is_empty: bool,
    pub has_null_key: bool,
    /// Whether any string contains a tab or a line break.
    pub(super) has_separators: bool,
    /// Whether one probe key can produce several output rows.
    pub has_duplicate_keys: bool,
    pub(super) min_record_bytes: usize,
    pub max_record_bytes: usize,
    /// Built lazily, on the first probe miss.
    pub(super) integer_keys: OnceLock<Option<IntegerKeyIndex>>,
}

impl JoinHashTable<'_> {
    /// Returns the record that each row of `fields` matches after `normalization`, and whether all keys were matched
    /// unchanged. The fields are trimmed only if `may_have_spaces`.
    pub fn probe_string_keys<'a>(
        &self,
        mut fields: Vec<StringVector<'a>>,
        normalization: KeyNormalization,
        may_have_spaces: bool,
        scratch: &'a ScratchArena,
    ) -> (Vec<RecordId>, bool) {
        let is_trimmed = may_have_spaces && keys::trim_fields(&mut fields);
        let is_normalized = keys::normalize_fields(&mut fields, normalization, scratch);
        let lookup = JoinKeyIndexView { records: &self.records, index: &self.index, field_count: fields.len() };
        let mut records = lookup.probe_fields(fields.clone(), scratch);
        let is_integer_match = records.contains(&NO_RECORD) && {
            let integer_keys = self.integer_keys.get_or_init(|| IntegerKeyIndex::from_table(lookup));
            integer_keys
                .as_ref()
                .is_some_and(|index| index.probe_unmatched_rows(lookup, &fields, &mut records, scratch))
        };
        (records, !(is_trimmed || is_normalized || is_integer_match))
    }

    pub fn gather_column(&self, records: &[RecordId], cell: usize, physical_type: PhysicalType) -> Column<'_> {
        let mut column = self.records.decode_column(records, cell, physical_type);
        if let (ColumnValues::Text(_, content @ StringContentGuarantee::Arbitrary), false) =
            (&mut column.values, self.has_separators)
        {
            *content = StringContentGuarantee::NoSeparators;
        }
        column
    }

    /// The chain of `chain_tails[row]`, for callers that visit the rows in order. Prefetches `PREFETCH_ROWS` chains at
    /// a time, since more would be evicted before use.
    pub fn iter_chain_with_prefetch(
        &self,
        chain_tails: &[RecordId],
        row: usize,
    ) -> impl Iterator<Item = RecordId> + use<'_> {
        if self.has_duplicate_keys && row.is_multiple_of(PREFETCH_ROWS) {
            self.prefetch_chains(&chain_tails[row..chain_tails.len().min(row + PREFETCH_ROWS)]);
        }
        self.iter_chain(chain_tails[row])
    }

    /// Prefetches the first records of each chain. The traversals are interleaved, so that their cache misses overlap.
    fn prefetch_chains(&self, chain_tails: &[RecordId]) {
        const MAX_PREFETCH_DEPTH: usize = 64;
        let mut cursors = Vec::from_iter(chain_tails.iter().map(|&last| (last, last)));
        for _ in 0..MAX_PREFETCH_DEPTH {
            cursors.retain_mut(|(record, last)| {
                *record = self.records.get_tag(*record);
                prefetch_index(self.records.buffer.as_padded(), *record as usize);
                record != last
            });
        }
    }

    /// Iterates in build order over the chain whose tail is `last`.
    fn iter_chain(&self, last: RecordId) -> impl Iterator<Item = RecordId> {
        let first = if self.has_duplicate_keys { self.records.get_tag(last) } else { last };
        std::iter::successors(Some(first), move |&record| (record != last).then(|| self.records.get_tag(record)))
    }

    /// Maps `records` to small unique IDs, with 0 only for the sentinel. `None` if the IDs could exceed
    /// `MAX_DENSE_IDS`.
    pub fn compute_dense_ids(&self, records: &[RecordId]) -> Option<Vec<u32>> {
        // Record offsets differ by at least `min_record_bytes`.
        let shift = self.min_record_bytes.ilog2().min(31);
        let fits = self.records.buffer.len() >> shift <= MAX_DENSE_IDS;
        fits.then(|| records.iter().map(|record| (record + (1 << shift) - 1) >> shift).collect())
    }
}
