//! Encoded keys and payloads, stored contiguously in one buffer.

use crate::vector::row_encoding::{self, read_encoded_field};
use crate::vector::string::{PaddedBuffer, Span, StringVector};
use crate::vector::{BATCH_BYTES, BATCH_ROWS, Column, PhysicalType};

/// A record's byte offset. The record at `NO_RECORD` is a sentinel that no lookup matches.
pub type RecordId = u32;
pub const NO_RECORD: RecordId = 0;

/// Offsets are 32 bits wide.
pub const MAX_RECORD_BYTES: usize = 4000 << 20;

pub(super) const TAG_BYTES: usize = 4;

/// Whether each record ends in a tag: a `u32` whose meaning the buffer's owner defines.
#[derive(Clone, Copy, PartialEq)]
pub enum TagMode {
    Tagged,
    Untagged,
}

/// Each record is `cell_count` cells, of which the first is the key.
pub struct RecordBuffer {
    pub buffer: PaddedBuffer,
    cell_count: usize,
    pub(super) tag_mode: TagMode,
}

impl RecordBuffer {
    pub fn new(cell_count: usize, tag_mode: TagMode) -> Self {
        Self { buffer: PaddedBuffer::default(), cell_count, tag_mode }
    }

    /// Appends one tagged record to `out` for each row of `columns`.
    pub fn encode_records(columns: Vec<Column>, tags: impl Iterator<Item = u32>, out: &mut PaddedBuffer) {
        for (cells, tag) in row_encoding::encode_rows(columns, TAG_BYTES, out).into_iter().zip(tags) {
            out.as_bytes_mut()[cells.end as usize..][..TAG_BYTES].copy_from_slice(&tag.to_le_bytes());
        }
    }

    /// Returns the offset of the cell at index `cell`, or of the tag if `cell` equals `cell_count`.
    #[inline(always)]
    fn find_field_offset(&self, record: RecordId, cell: usize) -> usize {
        (0..cell).fold(record as usize, |offset, _| read_encoded_field(self.buffer.as_padded(), offset).0.end as usize)
    }

    #[inline(always)]
    pub(super) fn read_tag_at(&self, offset: usize) -> u32 {
        u32::from_le_bytes(self.buffer.as_padded()[offset..offset + TAG_BYTES].try_into().expect("4 bytes"))
    }

    #[inline]
    pub fn get_tag(&self, record: RecordId) -> u32 {
        self.read_tag_at(self.find_field_offset(record, self.cell_count))
    }

    pub fn set_tag(&mut self, record: RecordId, tag: u32) {
        let offset = self.find_field_offset(record, self.cell_count);
        self.buffer.as_bytes_mut()[offset..][..TAG_BYTES].copy_from_slice(&tag.to_le_bytes());
    }

    #[inline(always)]
    pub fn get_key_span(&self, record: RecordId) -> Span {
        read_encoded_field(self.buffer.as_padded(), record as usize).0
    }

    pub fn get_keys(&self, records: &[RecordId]) -> StringVector<'_> {
        StringVector::new(&self.buffer, records.iter().map(|&record| self.get_key_span(record)).collect())
    }

    /// Decodes the cell at index `cell` of each record. The key has index 0.
    pub fn decode_column(&self, records: &[RecordId], cell: usize, physical_type: PhysicalType) -> Column<'_> {
        let stored = self.buffer.as_padded();
        let cells = match cell {
            // The common case avoids the inner loop of `find_field_offset`.
            1 => row_encoding::read_encoded_fields(
                stored,
                records.iter().map(|&record| read_encoded_field(stored, record as usize).0.end),
            ),
            _ => row_encoding::read_encoded_fields(
                stored,
                records.iter().map(|&record| self.find_field_offset(record, cell) as u32),
            ),
        };
        row_encoding::decode_column(cells, physical_type)
    }

    #[inline]
    pub fn find_next_record(&self, record: RecordId) -> RecordId {
        (self.find_field_offset(record, self.cell_count) + TAG_BYTES * usize::from(self.tag_mode == TagMode::Tagged))
            as RecordId
    }

    /// Returns a batch of records that starts at `next`, and advances `next` past it.
    pub fn read_record_batch(&self, next: &mut RecordId) -> Option<Vec<RecordId>> {
        let end = self.buffer.len().min(*next as usize + BATCH_BYTES);
        let mut batch = Vec::with_capacity(BATCH_ROWS);
        while (*next as usize) < end && batch.len() < BATCH_ROWS {
            batch.push(*next);
            *next = self.find_next_record(*next);
        }
        (!batch.is_empty()).then_some(batch)
    }

    /// Iterates over batches of all records except the sentinel.
    pub fn iter_batches(&self) -> impl Iterator<Item = Vec<RecordId>> {
        let mut next = self.find_next_record(NO_RECORD);
        std::iter::from_fn(move || self.read_record_batch(&mut next))
    }
}
