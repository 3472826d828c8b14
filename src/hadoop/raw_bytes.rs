//! Passes shuffle blocks through Hadoop's shuffle, as one `rawbytes` record each.
//!
//! A record is a key and a value, each after its length as a big-endian `u32`. The key identifies the partition, so
//! Hadoop's sort brings a partition's blocks together.

use crate::execution::OutputStream;
use crate::formats::blocks::{LinePartitioner, PartitionReader, iter_column_blocks};
use crate::io::stream::BoxedReader;
use anyhow::{Context, Result, ensure};
use foldhash::HashSet;
use std::io::{self, BufRead, BufReader, Read};
use std::sync::{Arc, Mutex, MutexGuard};

/// The partition as a big-endian `u32`, and a salt that selects the reducer.
type PartitionKey = [u8; 8];

/// The multiplier of `BytesWritable.hashCode`.
const HASH_BASE: u32 = 31;

/// The reducer that Hadoop's `HashPartitioner` assigns to `key`.
fn compute_reducer_index(key: PartitionKey, reducer_count: u32) -> u32 {
    let hash = key
        .iter()
        .fold(1u32, |hash, &byte| hash.wrapping_mul(HASH_BASE).wrapping_add_signed(byte.cast_signed().into()));
    (hash & i32::MAX as u32) % reducer_count
}

/// Returns a key that Hadoop assigns to the reducer `partition % reducer_count`, so that the reducers have equal shares.
fn create_key(partition: u32, reducer_count: u32) -> PartitionKey {
    // In base `HASH_BASE`, the salt is added to the hash.
    let add_salt = |salt: u32| {
        let digits = [3, 2, 1, 0].map(|exponent| (salt / HASH_BASE.pow(exponent) % HASH_BASE) as u8);
        (u64::from(partition) << 32 | u64::from(u32::from_be_bytes(digits))).to_be_bytes()
    };
    let reducer = partition % reducer_count;
    add_salt((reducer + reducer_count - compute_reducer_index(add_salt(0), reducer_count)) % reducer_count)
}

/// Converts the output of a map phase to records.
pub struct BlockShuffleWriter<'a> {
    stdout: &'a mut dyn OutputStream,
    reducer_count: u32,
    /// Set if the map phase writes lines. Otherwise it writes column blocks.
    partitioner: Option<LinePartitioner>,
    records: Vec<u8>,
}

fn append_record(partition: u32, reducer_count: u32, block: &[u8], records: &mut Vec<u8>) {
    for part in [&create_key(partition, reducer_count), block] {
        records.extend((part.len() as u32).to_be_bytes());
        records.extend_from_slice(part);
    }
}

impl<'a> BlockShuffleWriter<'a> {
    pub fn new(stdout: &'a mut dyn OutputStream, reducer_count: u32, partitioner: Option<LinePartitioner>) -> Self {
        Self { stdout, reducer_count, partitioner, records: Vec::new() }
    }

    fn append_line_blocks(&mut self) {
        for (partition, block) in self.partitioner.iter_mut().flat_map(LinePartitioner::drain_blocks) {
            append_record(partition, self.reducer_count, &block, &mut self.records);
        }
    }

    pub fn finish(mut self) -> Result<()> {
        self.append_line_blocks();
        // Hadoop discards the output of a reducer with no input, but a global aggregate over no rows has a result.
        append_record(0, self.reducer_count, &[], &mut self.records);
        self.stdout.write(&self.records)
    }
}

impl OutputStream for BlockShuffleWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        match &mut self.partitioner {
            Some(partitioner) => partitioner.add_lines(bytes),
            None => iter_column_blocks(bytes)
                .for_each(|(partition, block)| append_record(partition, self.reducer_count, block, &mut self.records)),
        }
        if self.partitioner.as_ref().is_some_and(LinePartitioner::is_full) {
            self.append_line_blocks();
        }
        self.stdout.write(&self.records)?;
        self.records.clear();
        Ok(())
    }

    fn add_lines_read(&mut self, lines_read: u64) {
        self.stdout.add_lines_read(lines_read);
    }
}

/// Reads the records on a reduce task's stdin.
pub struct BlockShuffleReader {
    cursor: Arc<Mutex<RecordCursor>>,
    opened_keys: HashSet<PartitionKey>,
}

struct RecordCursor {
    stdin: BufReader<BoxedReader>,
    /// The key of the current record. `None` at the end of the input.
    key: Option<PartitionKey>,
    unread_value_bytes: usize,
}

impl RecordCursor {
    fn read_array<const LEN: usize>(&mut self) -> io::Result<[u8; LEN]> {
        let mut bytes = [0; LEN];
        self.stdin.read_exact(&mut bytes).map(|()| bytes)
    }

    fn read_record_header(&mut self) -> io::Result<()> {
        self.key = None;
        if !self.stdin.fill_buf()?.is_empty() {
            if u32::from_be_bytes(self.read_array()?) as usize != size_of::<PartitionKey>() {
                return Err(io::Error::other("it does not consist of shuffle blocks"));
            }
            self.key = Some(self.read_array()?);
            self.unread_value_bytes = u32::from_be_bytes(self.read_array()?) as usize;
        }
        Ok(())
    }
}

fn lock_cursor(cursor: &Mutex<RecordCursor>) -> MutexGuard<'_, RecordCursor> {
    cursor.lock().expect("no thread panics")
}

impl BlockShuffleReader {
    pub fn new(stdin: BoxedReader) -> Result<Self> {
        let mut cursor =
            RecordCursor { stdin: BufReader::with_capacity(64 << 10, stdin), key: None, unread_value_bytes: 0 };
        cursor.read_record_header().context("cannot read stdin")?;
        Ok(Self { cursor: Arc::new(Mutex::new(cursor)), opened_keys: HashSet::default() })
    }
}

impl PartitionReader for BlockShuffleReader {
    fn open_next_partition(&mut self) -> Result<Option<BoxedReader>> {
        let Some(key) = lock_cursor(&self.cursor).key else { return Ok(None) };
        ensure!(
            self.opened_keys.insert(key),
            "the shuffle has not grouped its records by key; remove any custom comparator"
        );
        Ok(Some(Box::new(PartitionValueReader { cursor: self.cursor.clone(), key })))
    }
}

/// The concatenated values of the consecutive records with `key`.
struct PartitionValueReader {
    cursor: Arc<Mutex<RecordCursor>>,
    key: PartitionKey,
}

impl Read for PartitionValueReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let cursor = &mut *lock_cursor(&self.cursor);
        while cursor.key == Some(self.key) && cursor.unread_value_bytes == 0 {
            cursor.read_record_header()?;
        }
        let len = if cursor.key == Some(self.key) { buffer.len().min(cursor.unread_value_bytes) } else { 0 };
        cursor.stdin.read_exact(&mut buffer[..len])?;
        cursor.unread_value_bytes -= len;
        Ok(len)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_partitions(records: Vec<u8>) -> Result<Vec<String>> {
        let mut reader = BlockShuffleReader::new(Box::new(io::Cursor::new(records)))?;
        let mut partitions = Vec::new();
        while let Some(partition) = reader.open_next_partition()? {
            partitions.push(io::read_to_string(partition)?);
        }
        Ok(partitions)
    }

    fn encode_records(blocks: &[(u32, &str)]) -> Vec<u8> {
        let mut records = Vec::new();
        blocks.iter().for_each(|(partition, block)| append_record(*partition, 1, block.as_bytes(), &mut records));
        records
    }

    #[test]
    fn partitions_are_assigned_to_reducers_in_turn() {
        for reducer_count in [1, 2, 7, 31, 1000] {
            for partition in 0..3000 {
                let reducer = compute_reducer_index(create_key(partition, reducer_count), reducer_count);
                assert_eq!(reducer, partition % reducer_count);
            }
        }
    }

    #[test]
    fn blocks_of_one_partition_are_concatenated() {
        let records = encode_records(&[(0, ""), (1, "a"), (1, ""), (1, "bc"), (4, "d")]);
        assert_eq!(read_partitions(records).unwrap(), ["", "abc", "d"]);
    }

    #[test]
    fn truncated_or_ungrouped_input_is_an_error() {
        let records = encode_records(&[(1, "abc")]);
        assert!((1..records.len()).all(|len| read_partitions(records[..len].to_vec()).is_err()));
        assert!(read_partitions(encode_records(&[(1, "a"), (2, "b"), (1, "c")])).is_err());
    }
}
