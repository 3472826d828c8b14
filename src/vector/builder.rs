//! Append-only columns that own their values, and so outlive a batch.

use super::selection::prefetch_spare_capacity;
use super::string::{PaddedBuffer, ScratchArena, Span, StringVector, copy_padded};
use super::{Column, ColumnValues, DecimalVector, NullMask, PREFETCH_ROWS, PhysicalType, take};
use prefetch_index::prefetch_index;
use std::ops::Range;

/// Strings stored contiguously in one buffer.
#[derive(Default)]
pub struct StringBuilder {
    bytes: PaddedBuffer,
    /// The start offset of each value, then the end of the last. Empty while all values are empty.
    starts: Vec<usize>,
    row_count: usize,
    max_len: usize,
}

impl StringBuilder {
    pub fn len(&self) -> usize {
        self.row_count
    }

    pub fn max_len(&self) -> usize {
        self.max_len
    }

    pub fn memory_size(&self) -> usize {
        self.bytes.len() + size_of_val(&self.starts[..])
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.starts.clear();
        self.row_count = 0;
        self.max_len = 0;
    }

    pub fn extend(&mut self, strings: &StringVector, rows: Range<usize>) {
        let spans = &strings.spans[rows];
        self.max_len = self.max_len.max(spans.iter().map(|span| span.end - span.start).max().unwrap_or(0) as usize);
        if self.max_len > 0 {
            self.starts.resize(self.row_count + 1 + spans.len(), 0);
            let ends = &mut self.starts[self.row_count + 1..];
            self.bytes.push_spans(strings.text, spans, |index, end| ends[index] = end);
            prefetch_spare_capacity(self.bytes.as_bytes(), spans.len() * self.max_len.min(48));
            prefetch_spare_capacity(&self.starts, spans.len());
        }
        self.row_count += spans.len();
    }

    #[inline]
    pub fn get(&self, row: u32) -> &[u8] {
        match self.starts.get(row as usize..row as usize + 2) {
            Some(&[start, end]) => &self.bytes.as_padded()[start..end],
            _ => &[],
        }
    }

    pub fn slice(&self, rows: Range<usize>) -> StringVector<'_> {
        let Some(starts) = self.starts.get(rows.start..=rows.end) else { return StringVector::new_empty(rows.len()) };
        let spans = starts.array_windows().map(|[start, end]| Span::new(start - starts[0], end - starts[0]));
        StringVector { text: &self.bytes.as_padded()[starts[0]..], spans: spans.collect() }
    }

    /// Copies the selected values into `scratch`, since a 32-bit span cannot address a large builder.
    pub fn take<'a>(&self, selection: &[u32], scratch: &'a ScratchArena) -> StringVector<'a> {
        if self.starts.is_empty() {
            return StringVector::new_empty(selection.len());
        }
        let bounds = |&row: &u32| (self.starts[row as usize], self.starts[row as usize + 1]);
        let bounds = Vec::from_iter(selection.iter().map(bounds));
        let stored = self.bytes.as_padded();
        scratch.build_strings(|out| {
            let mut spans = vec![Span::default(); selection.len()];
            let output = out.append_bytes_mut(bounds.iter().map(|(start, end)| end - start).sum());
            let mut written = 0;
            for (index, span) in spans.iter_mut().enumerate() {
                if let Some(&(ahead, _)) = bounds.get(index + PREFETCH_ROWS) {
                    prefetch_index(stored, ahead);
                }
                let (start, end) = bounds[index];
                copy_padded(&stored[start..], Span::new(0, end - start), 0, output, written);
                *span = Span::new(written, written + end - start);
                written += end - start;
            }
            spans
        })
    }
}

/// An append-only column of one type.
pub struct ColumnBuilder {
    physical_type: PhysicalType,
    values: ColumnBuilderStorage,
    /// Rows past the last flag are not NULL.
    nulls: Vec<bool>,
}

enum ColumnBuilderStorage {
    Text(StringBuilder),
    Number(DecimalVector),
    Boolean(Vec<bool>),
}

impl ColumnBuilder {
    pub fn new(physical_type: PhysicalType) -> Self {
        let values = match physical_type {
            PhysicalType::Text | PhysicalType::Fields => ColumnBuilderStorage::Text(StringBuilder::default()),
            PhysicalType::Number => ColumnBuilderStorage::Number(DecimalVector::default()),
            PhysicalType::Boolean => ColumnBuilderStorage::Boolean(Vec::new()),
            PhysicalType::Fraction | PhysicalType::NumberOrDate => {
                unreachable!("{physical_type:?} is valid only as a sort key")
            }
        };
        Self { physical_type, values, nulls: Vec::new() }
    }

    pub fn physical_type(&self) -> PhysicalType {
        self.physical_type
    }

    pub fn strings(&self) -> Option<&StringBuilder> {
        if let ColumnBuilderStorage::Text(strings) = &self.values { Some(strings) } else { None }
    }

    fn len(&self) -> usize {
        match &self.values {
            ColumnBuilderStorage::Text(strings) => strings.len(),
            ColumnBuilderStorage::Number(decimals) => decimals.len(),
            ColumnBuilderStorage::Boolean(flags) => flags.len(),
        }
    }

    pub fn memory_size(&self) -> usize {
        let values = match &self.values {
            ColumnBuilderStorage::Text(strings) => strings.memory_size(),
            ColumnBuilderStorage::Number(decimals) => decimals.memory_size(),
            ColumnBuilderStorage::Boolean(flags) => flags.len(),
        };
        values + self.nulls.len()
    }

    /// Keeps the capacity, because the allocator might not reuse freed memory.
    pub fn clear(&mut self) {
        match &mut self.values {
            ColumnBuilderStorage::Text(strings) => strings.clear(),
            ColumnBuilderStorage::Number(decimals) => decimals.resize(0),
            ColumnBuilderStorage::Boolean(flags) => flags.clear(),
        }
        self.nulls.clear();
    }

    /// Appends `rows` of `column`. May change the scale or mantissa width of `column`, but not its values.
    pub fn extend(&mut self, column: &mut Column, rows: Range<usize>) {
        if column.nulls.has_nulls() {
            self.nulls.resize(self.len(), false);
            self.nulls.extend(rows.clone().map(|row| column.nulls.is_null(row)));
        }
        match (&mut self.values, &mut column.values) {
            (ColumnBuilderStorage::Text(stored), ColumnValues::Text(strings, _)) => stored.extend(strings, rows),
            (ColumnBuilderStorage::Number(stored), ColumnValues::Number(decimals)) => stored.extend(decimals, rows),
            (ColumnBuilderStorage::Boolean(stored), ColumnValues::Boolean(flags)) => stored.extend(&flags[rows]),
            _ => unreachable!("expected a column of {:?}", self.physical_type),
        }
    }

    pub fn slice(&self, rows: Range<usize>) -> Column<'_> {
        let values = match &self.values {
            ColumnBuilderStorage::Text(strings) => {
                ColumnValues::Text(strings.slice(rows.clone()), self.physical_type.get_content_guarantee())
            }
            ColumnBuilderStorage::Number(decimals) => ColumnValues::Number(decimals.slice(rows.clone())),
            ColumnBuilderStorage::Boolean(flags) => ColumnValues::Boolean(flags[rows.clone()].to_vec()),
        };
        Column { values, nulls: self.gather_null_mask(rows) }
    }

    pub fn take<'a>(&'a self, selection: &[u32], scratch: &'a ScratchArena) -> Column<'a> {
        if let [first, .., last] = *selection
            && selection.array_windows().all(|[row, next]| row + 1 == *next)
        {
            return self.slice(first as usize..last as usize + 1);
        }
        let values = match &self.values {
            ColumnBuilderStorage::Text(strings) => {
                ColumnValues::Text(strings.take(selection, scratch), self.physical_type.get_content_guarantee())
            }
            ColumnBuilderStorage::Number(decimals) => ColumnValues::Number(decimals.take(selection)),
            ColumnBuilderStorage::Boolean(flags) => ColumnValues::Boolean(take(flags, selection)),
        };
        Column { values, nulls: self.gather_null_mask(selection.iter().map(|&row| row as usize)) }
    }

    fn gather_null_mask(&self, rows: impl Iterator<Item = usize>) -> NullMask {
        if self.nulls.is_empty() {
            return NullMask::NONE;
        }
        NullMask::from_flags(rows.map(|row| self.nulls.get(row) == Some(&true)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vector::testing::{assert_column_eq, build_column};

    #[test]
    fn appended_batches_are_readable_by_range_and_by_selection() {
        let (scratch, long) = (ScratchArena::default(), "x".repeat(200));
        // The first batch has no NULLs and no string bytes, so the builder allocates flags and offsets late.
        let cases = [
            (PhysicalType::Text, [Some(""), Some(""), None, Some("ab"), Some(&*long), Some("")]),
            (
                PhysicalType::Number,
                [Some("1"), Some("2"), None, Some("0.5"), Some("100000000000000000000"), Some("-3")],
            ),
            (PhysicalType::Boolean, [Some("true"), Some("false"), None, Some("true"), Some("false"), Some("true")]),
        ];
        for (physical_type, rows) in cases {
            let mut builder = ColumnBuilder::new(physical_type);
            for end in [2, 4, 6] {
                builder.extend(&mut build_column(physical_type, &rows[end - 2..end], &scratch), 0..2);
                assert_column_eq(&builder.slice(0..end), &rows[..end]);
            }
            for selection in [&[][..], &[4], &[2, 3, 4], &[5, 2, 4, 4, 0]] {
                let expected = Vec::from_iter(selection.iter().map(|&row| rows[row as usize]));
                assert_column_eq(&builder.take(selection, &scratch), &expected);
            }
            builder.clear();
            builder.extend(&mut build_column(physical_type, &rows, &scratch), 3..6);
            assert_column_eq(&builder.slice(0..3), &rows[3..]);
        }
    }
}
