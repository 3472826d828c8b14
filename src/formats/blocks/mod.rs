//! Shuffle blocks: the rows of one hash partition, as binary columns or as lines.
//!
//! Blocks pass only between the tasks of one job, which run the same executable, so this is not a storage format.

mod encoding;
mod lines;
mod source;
mod writer;

pub use lines::{LineBlockProvider, LinePartitioner};
pub use source::ColumnBlockInput;
pub use writer::{ColumnBlockFormat, iter_column_blocks};

pub(super) use writer::ColumnBlockWriter;

use crate::io::stream::BoxedReader;
use anyhow::Result;
use foldhash::quality::FixedState;
use std::hash::{BuildHasher, Hasher};

const SHUFFLE_NAME: &str = "the shuffle";

/// Yields the partitions that one reduce task has received.
pub trait PartitionReader: Send {
    /// Returns the concatenated blocks of the next partition. The previous one must have been read to its end.
    fn open_next_partition(&mut self) -> Result<Option<BoxedReader>>;
}

/// Every process computes the same partition for `key`, unlike with the randomly seeded hash of a `HashTable`.
#[inline]
fn compute_partition(key: &[u8], partition_count: u32) -> u32 {
    let mut hasher = FixedState::default().build_hasher();
    hasher.write(key);
    (((hasher.finish() >> 32) * u64::from(partition_count)) >> 32) as u32
}

/// The bytes that a map task buffers before it writes a block for each partition. Hadoop's cost is per block.
fn compute_buffer_bytes(partition_count: u32) -> usize {
    (partition_count as usize * (32 << 10)).clamp(1 << 20, 32 << 20)
}
