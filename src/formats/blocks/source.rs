//! Reads column blocks. Each partition is one split of the input.

use super::PartitionReader;
use super::encoding::ColumnDecoder;
use crate::error::diagnostics::{BadRowLimits, Diagnostics};
use crate::formats::ColumnSource;
use crate::formats::source::{Block, BlockDecoder, BlockSource, DataSource, ShuffleBlock};
use crate::io::stream::BoxedReader;
use crate::vector::string::{PaddedBuffer, ScratchArena, StringVector};
use crate::vector::{Column, ColumnValues, PhysicalType};
use anyhow::{Context, Result};
use std::io::{self, BufRead, BufReader, Read};
use std::sync::{Mutex, MutexGuard};

pub struct ColumnBlockInput<R> {
    partitions: R,
    diagnostics: Diagnostics,
}

impl<R: PartitionReader> ColumnBlockInput<R> {
    pub fn new(partitions: R) -> Self {
        Self { partitions, diagnostics: Diagnostics::default() }
    }
}

impl<R: PartitionReader> DataSource for ColumnBlockInput<R> {
    fn set_thread_count(&mut self, _: usize) {}

    fn open_next_split(&mut self) -> Result<Option<Box<dyn BlockSource>>> {
        let partition = self.partitions.open_next_partition()?;
        Ok(partition.map(|blocks| Box::new(PartitionSource(Mutex::new(BufReader::new(blocks)))) as _))
    }

    fn bad_row_limits(&self) -> BadRowLimits {
        BadRowLimits { rows: 0, values: None }
    }

    fn diagnostics_mut(&mut self) -> &mut Diagnostics {
        &mut self.diagnostics
    }
}

struct PartitionSource(Mutex<BufReader<BoxedReader>>);

impl PartitionSource {
    fn lock_reader(&self) -> MutexGuard<'_, BufReader<BoxedReader>> {
        self.0.lock().expect("no thread panics")
    }

    fn read_block(&self, bytes: &mut PaddedBuffer) -> io::Result<()> {
        let (mut reader, mut length) = (self.lock_reader(), [0; 4]);
        reader.read_exact(&mut length)?;
        let length = u32::from_le_bytes(length) as usize;
        bytes.clear();
        reader.read_exact(&mut bytes.append_bytes_mut(length)[..length])
    }
}

impl BlockSource for PartitionSource {
    fn display_name(&self) -> &str {
        super::SHUFFLE_NAME
    }

    fn skipped_line_count(&self) -> u64 {
        0
    }

    /// After a read error, the next claim reports it.
    fn is_exhausted(&self) -> bool {
        self.lock_reader().fill_buf().is_ok_and(<[u8]>::is_empty)
    }

    fn create_decoder(&self) -> Box<dyn BlockDecoder + '_> {
        Box::new(ColumnBlockDecoder { source: self, block: ColumnBlock::default(), read_error: None })
    }

    fn validate_end_of_input(&self, _: u64) -> Result<()> {
        Ok(())
    }
}

struct ColumnBlockDecoder<'a> {
    source: &'a PartitionSource,
    block: ColumnBlock,
    read_error: Option<io::Error>,
}

impl BlockDecoder for ColumnBlockDecoder<'_> {
    fn claim_block(&mut self, block_index: u64) {
        self.block.block_index = block_index;
        self.read_error = self.source.read_block(&mut self.block.bytes).err();
    }

    fn decode_block(&mut self, _: &mut Diagnostics) -> Result<&dyn Block> {
        self.read_error.take().map_or(Ok(()), Err).context("cannot read the shuffle")?;
        self.block.decode_columns().context("a block of the shuffle is corrupt")?;
        Ok(&self.block)
    }
}

#[derive(Default)]
struct ColumnBlock {
    bytes: PaddedBuffer,
    /// A text column has only its spans, which are offsets in `bytes`.
    columns: Vec<Column<'static>>,
    row_count: usize,
    block_index: u64,
}

/// Makes the spans of a text column refer to `text`.
fn replace_text_buffer<'a>(
    Column { values, nulls }: Column,
    text: &'a [u8],
    physical_type: PhysicalType,
) -> Column<'a> {
    let values = match values {
        ColumnValues::Text(StringVector { spans, .. }, _) => {
            ColumnValues::Text(StringVector { text, spans }, physical_type.get_content_guarantee())
        }
        ColumnValues::Number(decimals) => ColumnValues::Number(decimals),
        ColumnValues::Boolean(flags) => ColumnValues::Boolean(flags),
        ColumnValues::Fraction { .. } | ColumnValues::NumberOrDate { .. } => unreachable!("no block has a sort key"),
    };
    Column { values, nulls }
}

impl ColumnBlock {
    fn decode_columns(&mut self) -> Option<()> {
        self.row_count = u32::from_le_bytes(*self.bytes.as_bytes().first_chunk()?) as usize;
        let mut decoder = ColumnDecoder { block: &self.bytes, offset: size_of::<u32>(), row_count: self.row_count };
        self.columns.clear();
        while decoder.offset < self.bytes.len() {
            self.columns.push(replace_text_buffer(decoder.decode_column()?, &[], PhysicalType::Text));
        }
        Some(())
    }
}

impl Block for ColumnBlock {
    fn block_index(&self) -> u64 {
        self.block_index
    }

    fn row_count(&self) -> usize {
        self.row_count
    }

    fn line_count(&self) -> u64 {
        self.row_count as u64
    }

    fn read_column<'a>(
        &'a self,
        rows: &[u32],
        source: &ColumnSource,
        physical_type: PhysicalType,
        _: &'a ScratchArena,
    ) -> Column<'a> {
        let &ColumnSource::Typed(index) = source else { unreachable!("a column block has only typed columns") };
        replace_text_buffer(self.columns[index].take(rows), self.bytes.as_padded(), physical_type)
    }

    fn get_line_numbers(&self, rows: &[u32]) -> Vec<u32> {
        rows.iter().map(|row| row + 1).collect()
    }

    fn get_row_sizes(&self, rows: &[u32]) -> Vec<u32> {
        vec![(self.bytes.len() / self.row_count) as u32; rows.len()]
    }

    fn may_contain_spaces(&self) -> bool {
        true
    }

    fn as_shuffle_block(&self) -> Option<&dyn ShuffleBlock> {
        None
    }
}
