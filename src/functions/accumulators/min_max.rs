//! The `min`, `max`, `arg_min` and `arg_max` aggregates.

use super::{Accumulator, AggregateFunction};
use crate::vector::sort_key::{self, SortOrder};
use crate::vector::string::{ScratchArena, Span, StringVector};
use crate::vector::value::sort_prefix::SortKeyPrefix;
use crate::vector::{Column, ColumnValues, DecimalVector, NullMask, PhysicalType, row_encoding, select_rows, take};
use std::cmp::Ordering;
use std::ops::Range;

/// Selects a group's first row, ordered by the first argument in `direction` and then by the optional second argument
/// ascending. The result is that row's last argument. Rows with a NULL argument are ignored.
pub struct MinMax {
    pub direction: SortOrder,
    pub argument_types: Vec<PhysicalType>,
}

impl AggregateFunction for MinMax {
    fn state_types(&self) -> &[PhysicalType] {
        &self.argument_types
    }

    fn convert_rows_to_states<'a>(&self, arguments: Vec<Column<'a>>, _: usize) -> Vec<Column<'a>> {
        arguments
    }

    fn create_accumulator(&self) -> Box<dyn Accumulator> {
        if self.argument_types == [PhysicalType::Number] {
            let replace_on = if self.direction == SortOrder::Ascending { Ordering::Less } else { Ordering::Greater };
            return Box::new(DecimalMinMaxAccumulator {
                replace_on,
                extrema: DecimalVector::default(),
                are_null: Vec::new(),
            });
        }
        let types = self.argument_types.clone();
        Box::new(RowMinMaxAccumulator {
            direction: self.direction,
            types,
            prefixes: Vec::new(),
            rows: Vec::new(),
            bytes: 0,
        })
    }
}

struct DecimalMinMaxAccumulator {
    replace_on: Ordering,
    extrema: DecimalVector,
    are_null: Vec<bool>,
}

impl Accumulator for DecimalMinMaxAccumulator {
    fn merge(&mut self, groups: &[u32], group_count: usize, mut states: Vec<Column>) {
        self.extrema.resize(group_count);
        self.are_null.resize(group_count, true);
        let values = states.remove(0);
        if !values.nulls.has_nulls() {
            return self.extrema.scatter_min_max(groups, values.into_decimals(), self.replace_on, &mut self.are_null);
        }
        let non_null_rows = select_rows(0..groups.len(), |row| !values.nulls.is_null(row));
        let values = values.into_decimals().take(&non_null_rows);
        self.extrema.scatter_min_max(&take(groups, &non_null_rows), values, self.replace_on, &mut self.are_null);
    }

    fn export_states<'a>(&'a self, groups: Range<usize>, _: &'a ScratchArena) -> Vec<Column<'a>> {
        let nulls = NullMask::from_flags(self.are_null[groups.clone()].iter().copied());
        vec![Column { values: ColumnValues::Number(self.extrema.slice(groups)), nulls }]
    }

    fn memory_size(&self) -> usize {
        self.extrema.memory_size() + self.are_null.len()
    }

    fn clear(&mut self) {
        self.extrema.resize(0);
        self.are_null.clear();
    }
}

/// Supports any argument types. The sort key prefix decides most comparisons.
struct RowMinMaxAccumulator {
    direction: SortOrder,
    types: Vec<PhysicalType>,
    prefixes: Vec<SortKeyPrefix>,
    rows: Vec<MinMaxCandidateRow>,
    bytes: usize,
}

/// A sort key suffix of `suffix_len` bytes, followed by the encoded row.
#[derive(Clone, Default)]
struct MinMaxCandidateRow {
    bytes: Box<[u8]>,
    suffix_len: usize,
}

impl Accumulator for RowMinMaxAccumulator {
    fn merge(&mut self, groups: &[u32], group_count: usize, states: Vec<Column>) {
        self.prefixes.resize(group_count, SortKeyPrefix::MAX);
        self.rows.resize(group_count, MinMaxCandidateRow::default());
        let prefixes = sort_key::encode_prefixes(states[0].clone(), self.direction);
        let candidates = select_rows(0..groups.len(), |row| {
            prefixes[row] <= self.prefixes[groups[row] as usize] && !states.iter().any(|state| state.nulls.is_null(row))
        });
        if candidates.is_empty() {
            return;
        }
        let scratch = ScratchArena::default();
        let prefixes = take(&prefixes, &candidates);
        let states = Vec::from_iter(states.iter().map(|state| state.take(&candidates)));
        let keys = Vec::from_iter(states.iter().cloned().zip([self.direction, SortOrder::Ascending]));
        let suffixes = sort_key::encode_suffixes(&keys, &prefixes, &scratch);
        let encoded = scratch.build_strings(|out| row_encoding::encode_rows(states, 0, out));
        for (index, group) in take(groups, &candidates).into_iter().enumerate() {
            let (prefix, stored) = (&mut self.prefixes[group as usize], &mut self.rows[group as usize]);
            if (prefixes[index], suffixes.get(index)) < (*prefix, &stored.bytes[..stored.suffix_len]) {
                let bytes: Box<[u8]> = [suffixes.get(index), encoded.get(index)].concat().into();
                self.bytes = self.bytes + bytes.len() - stored.bytes.len();
                *prefix = prefixes[index];
                *stored = MinMaxCandidateRow { bytes, suffix_len: suffixes.get(index).len() };
            }
        }
    }

    fn export_states<'a>(&'a self, groups: Range<usize>, scratch: &'a ScratchArena) -> Vec<Column<'a>> {
        let stored = &self.rows[groups];
        let rows: StringVector = scratch.build_strings_per_row(stored.len(), |row, out| match &stored[row] {
            MinMaxCandidateRow { bytes, .. } if bytes.is_empty() => {
                self.types.iter().for_each(|_| row_encoding::push_null(out))
            }
            MinMaxCandidateRow { bytes, suffix_len } => out.push(&bytes[*suffix_len..]),
        });
        row_encoding::decode_rows(rows.text, rows.spans.iter().map(|row: &Span| row.start).collect(), &self.types)
    }

    fn memory_size(&self) -> usize {
        size_of_val(&self.prefixes[..]) + size_of_val(&self.rows[..]) + self.bytes
    }

    fn clear(&mut self) {
        self.prefixes.clear();
        self.rows.clear();
        self.bytes = 0;
    }
}
