//! Hash-partitions batches into column blocks.
//!
//! The output is a sequence of frames. A frame is its partition and a block. A block is its length, its row count and its
//! columns. Those three integers are little-endian `u32`.

use super::{compute_buffer_bytes, compute_partition, encoding};
use crate::formats::writer::BatchWriter;
use crate::vector::ColumnBuilder;
use crate::vector::string::{PaddedBuffer, ScratchArena};
use crate::vector::{Column, PhysicalType, row_encoding};
use anyhow::Result;

#[derive(Clone)]
pub struct ColumnBlockFormat {
    pub column_types: Vec<PhysicalType>,
    /// The number of leading columns that form the partition key.
    pub key_columns: usize,
    pub partition_count: u32,
}

pub struct ColumnBlockWriter<'a> {
    format: &'a ColumnBlockFormat,
    columns: Vec<ColumnBuilder>,
    /// For each partition, the indices of its buffered rows.
    selections: Vec<Vec<u32>>,
    row_count: usize,
}

/// Splits the output of a `ColumnBlockWriter` into its blocks, each with its partition.
pub fn iter_column_blocks(mut frames: &[u8]) -> impl Iterator<Item = (u32, &[u8])> {
    std::iter::from_fn(move || {
        let (partition, rest) = frames.split_first_chunk()?;
        let block;
        (block, frames) = rest.split_at(u32::from_le_bytes(*rest.first_chunk()?) as usize + size_of::<u32>());
        Some((u32::from_le_bytes(*partition), block))
    })
}

impl<'a> ColumnBlockWriter<'a> {
    pub fn new(format: &'a ColumnBlockFormat) -> Self {
        Self {
            format,
            columns: format.column_types.iter().copied().map(ColumnBuilder::new).collect(),
            selections: vec![Vec::new(); format.partition_count as usize],
            row_count: 0,
        }
    }

    fn write_blocks(&mut self, out: &mut PaddedBuffer) {
        for (partition, selection) in (0u32..).zip(&mut self.selections).filter(|(_, selection)| !selection.is_empty())
        {
            let scratch = ScratchArena::default();
            out.push(&partition.to_le_bytes());
            let length_span = out.capture_span(|out| out.push(&0u32.to_le_bytes()));
            out.push(&(selection.len() as u32).to_le_bytes());
            for column in &self.columns {
                encoding::encode_column(&column.take(selection, &scratch), &scratch, out);
            }
            let length = out.len() as u32 - length_span.end;
            out.as_bytes_mut()[length_span.range()].copy_from_slice(&length.to_le_bytes());
            selection.clear();
        }
        self.columns.iter_mut().for_each(ColumnBuilder::clear);
        self.row_count = 0;
    }
}

impl BatchWriter for ColumnBlockWriter<'_> {
    fn write_batch<'a>(
        &mut self,
        mut columns: Vec<Column<'a>>,
        row_count: usize,
        scratch: &'a ScratchArena,
        out: &mut PaddedBuffer,
    ) -> Result<()> {
        let &ColumnBlockFormat { key_columns, partition_count, .. } = self.format;
        self.columns.iter_mut().zip(&mut columns).for_each(|(builder, column)| builder.extend(column, 0..row_count));
        let rows = self.row_count as u32..(self.row_count + row_count) as u32;
        self.row_count += row_count;
        if key_columns == 0 {
            self.selections[0].extend(rows);
        } else {
            columns.truncate(key_columns);
            let keys = row_encoding::encode_keys(columns, scratch);
            for (index, row) in rows.enumerate() {
                self.selections[compute_partition(keys.get(index), partition_count) as usize].push(row);
            }
        }
        if self.columns.iter().map(ColumnBuilder::memory_size).sum::<usize>() >= compute_buffer_bytes(partition_count) {
            self.write_blocks(out);
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut PaddedBuffer) -> Result<()> {
        self.write_blocks(out);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vector::ColumnValues;
    use crate::vector::DecimalVector;

    /// Returns the partition and the row count of each block for the keys `mantissas / 10^scale`.
    fn partition_keys(mantissas: Vec<i64>, scale: u32) -> Vec<(u32, u32)> {
        let format = ColumnBlockFormat { column_types: vec![PhysicalType::Number], key_columns: 1, partition_count: 8 };
        let (mut writer, mut out) = (ColumnBlockWriter::new(&format), PaddedBuffer::default());
        let row_count = mantissas.len();
        let keys = ColumnValues::Number(DecimalVector::from_mantissas(mantissas, scale)).into();
        writer.write_batch(vec![keys], row_count, &ScratchArena::default(), &mut out).unwrap();
        writer.finish(&mut out).unwrap();
        let get_row_count = |block: &[u8]| u32::from_le_bytes(block[4..8].try_into().unwrap());
        iter_column_blocks(out.as_bytes()).map(|(partition, block)| (partition, get_row_count(block))).collect()
    }

    #[test]
    fn equal_keys_of_different_scales_have_one_partition() {
        let blocks = partition_keys((0..800).collect(), 0);
        assert_eq!(blocks.len(), 8);
        assert_eq!(blocks.iter().map(|(_, row_count)| row_count).sum::<u32>(), 800);
        assert_eq!(partition_keys((0..800).map(|key| key * 100).collect(), 2), blocks);
    }
}
