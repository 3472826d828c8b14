//! The columnar buffer of a top N's rows, and the comparisons between them.

use crate::vector::string::ScratchArena;
use crate::vector::value::sort_prefix::SortKeyPrefix;
use crate::vector::{BATCH_BYTES, BATCH_ROWS, Column, ColumnBuilder, PhysicalType, StringBuilder};
use anyhow::{Context, Result};
use std::cmp::Ordering;

/// A row index in a `RowBuffer`, with the row's sort key prefix.
#[derive(Clone, Copy)]
pub struct SortEntry {
    pub prefix: SortKeyPrefix,
    pub row: u32,
}

/// Column 0 is the sort key suffix.
pub struct RowBuffer {
    columns: Vec<ColumnBuilder>,
    /// The index of the column that orders rows with equal sort keys.
    tie_break: Option<usize>,
    len: usize,
}

impl RowBuffer {
    pub fn new(types: &[PhysicalType], tie_break: Option<usize>) -> Self {
        Self {
            columns: types.iter().map(|&physical_type| ColumnBuilder::new(physical_type)).collect(),
            tie_break,
            len: 0,
        }
    }

    pub fn column_types(&self) -> impl Iterator<Item = PhysicalType> {
        self.columns.iter().map(ColumnBuilder::physical_type)
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn memory_size(&self) -> usize {
        self.columns.iter().map(ColumnBuilder::memory_size).sum()
    }

    pub fn clear(&mut self) {
        self.columns.iter_mut().for_each(ColumnBuilder::clear);
        self.len = 0;
    }

    /// Appends `columns`, and returns the index of the first new row.
    pub fn append(&mut self, mut columns: Vec<Column>) -> Result<u32> {
        let rows = columns[0].len();
        u32::try_from(self.len + rows).ok().context("the top-N row count exceeds the limit of 2^32 for one process")?;
        self.columns.iter_mut().zip(&mut columns).for_each(|(builder, column)| builder.extend(column, 0..rows));
        self.len += rows;
        Ok((self.len - rows) as u32)
    }

    /// The maximum row count for one `take`, if each row is output with `other_bytes` additional bytes.
    pub fn compute_max_batch_rows(&self, other_bytes: usize) -> usize {
        let longest_row: usize = self.columns.iter().flat_map(ColumnBuilder::strings).map(StringBuilder::max_len).sum();
        (4 * BATCH_BYTES / (longest_row + other_bytes + 1)).clamp(1, BATCH_ROWS)
    }

    pub fn take<'a>(&'a self, rows: &[u32], scratch: &'a ScratchArena) -> Vec<Column<'a>> {
        self.columns.iter().map(|column| column.take(rows, scratch)).collect()
    }

    pub fn last_column(&self) -> Column<'_> {
        self.columns[self.columns.len() - 1].slice(0..self.len)
    }

    /// Keeps only `rows`, in the given order.
    pub fn retain_rows(&mut self, rows: &[u32]) -> Result<()> {
        let mut retained = Self::new(&Vec::from_iter(self.column_types()), self.tie_break);
        for batch in rows.chunks(self.compute_max_batch_rows(0)) {
            retained.append(self.take(batch, &ScratchArena::default()))?;
        }
        *self = retained;
        Ok(())
    }

    /// The string columns that order rows with equal prefixes, most significant first.
    pub fn tie_break_columns(&self) -> impl Iterator<Item = &StringBuilder> {
        [0].into_iter().chain(self.tie_break).flat_map(|column| self.columns[column].strings())
    }

    #[inline]
    pub fn compare_keys(&self, left: &SortEntry, right: &SortEntry) -> Ordering {
        left.prefix.cmp(&right.prefix).then_with(|| self.compare_strings(0, left, right))
    }

    /// A total order: rows that are otherwise equal are ordered by row index.
    #[inline]
    pub fn compare_entries(&self, left: &SortEntry, right: &SortEntry) -> Ordering {
        left.prefix.cmp(&right.prefix).then_with(|| self.compare_tied_entries(left, right))
    }

    /// Compares `row` of `columns` with `entry`, which has the same prefix. Returns the orderings by sort key and by
    /// tie-break column.
    pub fn compare_candidate(&self, columns: &[Column], row: usize, entry: &SortEntry) -> (Ordering, Ordering) {
        let compare_by = |column: usize| match self.columns[column].strings() {
            Some(texts) => compare_bytes(columns[column].as_strings().get(row), texts.get(entry.row)),
            None => Ordering::Equal,
        };
        (compare_by(0), self.tie_break.map_or(Ordering::Equal, compare_by))
    }

    pub fn compare_tied_entries(&self, left: &SortEntry, right: &SortEntry) -> Ordering {
        self.compare_strings(0, left, right)
            .then_with(|| self.tie_break.map_or(Ordering::Equal, |column| self.compare_strings(column, left, right)))
            .then(left.row.cmp(&right.row))
    }

    #[inline]
    fn compare_strings(&self, column: usize, left: &SortEntry, right: &SortEntry) -> Ordering {
        match self.columns[column].strings() {
            Some(texts) => compare_bytes(texts.get(left.row), texts.get(right.row)),
            _ => Ordering::Equal,
        }
    }
}

/// Most suffixes are empty, and skip the call to `memcmp`.
#[inline]
fn compare_bytes(left: &[u8], right: &[u8]) -> Ordering {
    if left.is_empty() && right.is_empty() { Ordering::Equal } else { left.cmp(right) }
}
