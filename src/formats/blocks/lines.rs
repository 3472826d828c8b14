//! Blocks of lines, for a text exchange. The partition key is a line's first field, as in Hadoop's own shuffle.

use super::{PartitionReader, SHUFFLE_NAME, compute_buffer_bytes, compute_partition};
use crate::formats::delimited::input::SourceProvider;
use crate::formats::delimited::layout::{FileExtent, ReadOptions};
use crate::formats::delimited::source::BlockReader;
use anyhow::Result;

/// Buffers lines by partition.
pub struct LinePartitioner {
    blocks: Vec<Vec<u8>>,
    buffered_bytes: usize,
}

impl LinePartitioner {
    pub fn new(partition_count: u32) -> Self {
        Self { blocks: vec![Vec::new(); partition_count as usize], buffered_bytes: 0 }
    }

    /// Each of `lines` must end with LF.
    pub fn add_lines(&mut self, lines: &[u8]) {
        let (partition_count, mut start) = (self.blocks.len() as u32, 0);
        for end in memchr::memchr_iter(b'\n', lines) {
            let key = &lines[start..memchr::memchr(b'\t', &lines[start..end]).map_or(end, |tab| start + tab)];
            self.blocks[compute_partition(key, partition_count) as usize].extend_from_slice(&lines[start..=end]);
            start = end + 1;
        }
        self.buffered_bytes += lines.len();
    }

    pub fn is_full(&self) -> bool {
        self.buffered_bytes >= compute_buffer_bytes(self.blocks.len() as u32)
    }

    /// Removes each non-empty block, and yields it with its partition.
    pub fn drain_blocks(&mut self) -> impl Iterator<Item = (u32, Vec<u8>)> {
        self.buffered_bytes = 0;
        (0..).zip(self.blocks.iter_mut().map(std::mem::take)).filter(|(_, block)| !block.is_empty())
    }
}

/// Provides each partition's lines as one source.
pub struct LineBlockProvider<R> {
    pub partitions: R,
    pub block_bytes: usize,
}

impl<R: PartitionReader> SourceProvider for LineBlockProvider<R> {
    fn open_next(&mut self, _: &ReadOptions) -> Result<Option<(BlockReader, FileExtent)>> {
        let open =
            |lines| (BlockReader::from_lines(lines, SHUFFLE_NAME.into(), self.block_bytes), FileExtent::WholeFile);
        Ok(self.partitions.open_next_partition()?.map(open))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_with_one_first_field_are_in_one_block() {
        let mut partitioner = LinePartitioner::new(1 << 16);
        partitioner.add_lines(b"k\nother\tk\nk\t\n\nk\t1\t2\n");
        let mut blocks = Vec::from_iter(partitioner.drain_blocks().map(|(_, block)| block));
        blocks.sort();
        assert_eq!(blocks, [&b"\n"[..], b"k\nk\t\nk\t1\t2\n", b"other\tk\n"]);
        assert_eq!(partitioner.drain_blocks().count(), 0);
    }
}
