//! Interns distinct keys: group keys, and the keys of a build side that has no payload columns.

use super::records::{MAX_RECORD_BYTES, NO_RECORD, RecordBuffer, RecordId, TAG_BYTES, TagMode};
use super::{DuplicateRecordPolicy, HashTable, HashedKeys, MAX_SPARSE_KEYS};
use crate::vector::row_encoding::write_encoded_field;
use crate::vector::string::StringVector;
use crate::vector::{PREFETCH_ROWS, select_rows};
use anyhow::{Context, Result, ensure};
use fearless_simd::{Level, dispatch};

/// A growable set of keys, with dense IDs from 0 in insertion order.
pub struct KeySet {
    /// A record's tag is its key's ID.
    pub records: RecordBuffer,
    pub table: HashTable,
    len: usize,
    capacity: usize,
    /// Whether over 90% of the last batch's keys were new.
    is_mostly_new: bool,
}

impl KeySet {
    pub fn with_ids() -> Self {
        Self::new(RecordBuffer::new(1, TagMode::Tagged))
    }

    /// Stores no IDs, which saves memory. The set supports only membership tests.
    pub fn without_ids() -> Self {
        Self::new(RecordBuffer::new(1, TagMode::Untagged))
    }

    fn new(mut records: RecordBuffer) -> Self {
        records.buffer.clear();
        records.buffer.push(&[0; 1 + TAG_BYTES]);
        records.buffer.truncate(records.find_next_record(NO_RECORD) as usize);
        Self {
            records,
            table: HashTable::new(0, 0).expect("an empty table can be allocated"),
            len: 0,
            capacity: 0,
            is_mostly_new: false,
        }
    }

    /// Keeps the record buffer's capacity, because the allocator might not reuse freed memory.
    pub fn clear(&mut self) {
        *self = Self::new(std::mem::replace(&mut self.records, RecordBuffer::new(1, TagMode::Tagged)));
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn memory_size(&self) -> usize {
        self.records.buffer.len() + size_of_val(&self.table.slots[..])
    }

    /// Inserts the keys that are new, and returns each key's record.
    pub fn insert(&mut self, keys: &HashedKeys) -> Result<Vec<RecordId>> {
        // Skip the lookup if most keys are new, since each new key would be probed twice.
        let mut found =
            if self.is_mostly_new { vec![NO_RECORD; keys.len()] } else { self.table.find_batch(&self.records, keys) };
        if !found.contains(&NO_RECORD) {
            return Ok(found);
        }
        let max_bytes = keys.strings.byte_count() + found.len() * (1 + 2 * TAG_BYTES);
        ensure!(
            self.records.buffer.len() + max_bytes <= MAX_RECORD_BYTES,
            "the distinct keys exceed the size limit of {} MiB",
            MAX_RECORD_BYTES >> 20
        );
        self.records.buffer.try_reserve(max_bytes).context("out of memory")?;
        let missing = select_rows(0..found.len(), |row| found[row] == NO_RECORD);
        if self.len + missing.len() > self.capacity
            || self.records.buffer.len() + max_bytes > self.table.offset_mask as usize
        {
            self.grow_table(missing.len(), max_bytes)?;
        }
        let len_before = self.len;
        self.insert_rows(keys, &missing, &mut found, max_bytes);
        self.is_mostly_new = 10 * (self.len - len_before) > 9 * keys.len();
        Ok(found)
    }

    /// Inserts the keys that are new, and returns each key's ID.
    pub fn intern_keys(&mut self, keys: &HashedKeys) -> Result<Vec<u32>> {
        let records = self.insert(keys)?;
        Ok(records
            .into_iter()
            .map(|record| self.records.read_tag_at(self.records.get_key_span(record).end as usize))
            .collect())
    }

    /// Finds or inserts the keys at `rows`, and stores their records in `found`. The table must have capacity for all
    /// of them.
    fn insert_rows(&mut self, keys: &HashedKeys, rows: &[u32], found: &mut [RecordId], max_bytes: usize) {
        let Self { records: RecordBuffer { buffer, tag_mode: tags, .. }, table, .. } = self;
        let tag_bytes = if *tags == TagMode::Tagged { TAG_BYTES } else { 0 };
        let (mut end, mut len) = (buffer.len(), self.len);
        buffer.append_bytes_mut(max_bytes);
        let stored = buffer.as_padded_mut();
        let (text, spans, hashes) = (keys.strings.text, &keys.strings.spans[..], &keys.hashes[..]);
        dispatch!(Level::new(), simd => for (position, &row) in rows.iter().enumerate() {
            rows.get(position + PREFETCH_ROWS).inspect(|&&ahead| table.prefetch_slot(hashes[ahead as usize]));
            let (key, hash) = (spans[row as usize], hashes[row as usize]);
            let (slot, existing) = table.probe_window(simd, stored, hash, text, key);
            found[row as usize] = if existing != NO_RECORD { existing } else { end as RecordId };
            if existing == NO_RECORD {
                table.set_slot(slot, end as RecordId, hash);
                end = write_encoded_field(text, key, stored, end);
                stored[end..end + TAG_BYTES].copy_from_slice(&(len as u32).to_le_bytes());
                (end, len) = (end + tag_bytes, len + 1);
            }
        });
        buffer.truncate(end);
        self.len = len;
    }

    #[inline(never)]
    fn grow_table(&mut self, additional_keys: usize, additional_bytes: usize) -> Result<()> {
        // A set with IDs grows rarely and stays sparse, for speed. A set without IDs stays dense, to save memory.
        let (capacity, key_count) = match self.len {
            len if self.records.tag_mode == TagMode::Untagged => (len * 3 / 2, len * 4 / 3),
            len if len * 2 <= MAX_SPARSE_KEYS => (len * 2, len * 2),
            len => (len * 2, len * 3),
        };
        self.rebuild_table(
            capacity + additional_keys,
            key_count + additional_keys,
            (self.records.buffer.len() + additional_bytes) * 3,
        )
    }

    /// Reserves capacity for `key_count` more keys of `bytes` bytes in total.
    pub fn reserve(&mut self, key_count: usize, bytes: usize) -> Result<()> {
        let capacity = self.len + key_count;
        if capacity <= self.capacity {
            return Ok(());
        }
        let capacity = capacity.max(self.len * 3 / 2);
        self.rebuild_table(
            capacity,
            if capacity <= MAX_SPARSE_KEYS { capacity * 2 / 3 } else { capacity * 5 / 4 },
            2 * (self.records.buffer.len() + bytes + key_count * TAG_BYTES),
        )
    }

    /// Rehashes into a table that is sized for `key_count` and `record_bytes`, and holds up to `capacity` keys.
    fn rebuild_table(&mut self, capacity: usize, key_count: usize, record_bytes: usize) -> Result<()> {
        self.capacity = capacity;
        // Free the old slots first, to lower peak memory.
        self.table.slots = Vec::new();
        self.table = HashTable::new(key_count, record_bytes.min(MAX_RECORD_BYTES))?;
        for batch in self.records.iter_batches() {
            for (hash, &record) in
                self.table.prefetch_key_buckets(self.records.get_keys(&batch)).into_iter().zip(&batch)
            {
                self.table.insert(&self.records, record, hash, DuplicateRecordPolicy::KeepFirst);
            }
        }
        Ok(())
    }

    /// Iterates over batches of keys, in ID order.
    pub fn iter_batches(&self) -> impl Iterator<Item = StringVector<'_>> {
        self.records.iter_batches().map(|batch| self.records.get_keys(&batch))
    }

    pub fn keys(&self) -> StringVector<'_> {
        StringVector::new(&self.records.buffer, self.iter_batches().flat_map(|batch| batch.spans).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vector::string::ScratchArena;
    use crate::vector::testing::{build_strings, collect_strings};
    use std::collections::HashMap;

    #[test]
    fn ids_follow_insertion_order_across_rehashes() {
        let (scratch, mut set, mut reference) = (ScratchArena::default(), KeySet::with_ids(), HashMap::new());
        // Empty, all new, all known, mixed, and new with repeats within the batch.
        for (range, modulus) in [(0..0, 1), (0..1000, 1000), (0..1000, 10), (500..1500, 2000), (3000..9000, 4000)] {
            let keys = Vec::from_iter(range.map(|key: usize| (key % modulus).to_string().repeat(key % modulus % 90)));
            let get_expected_id = |key: &String| {
                let next_id = reference.len() as u32;
                *reference.entry(key.clone()).or_insert(next_id)
            };
            let expected = Vec::from_iter(keys.iter().map(get_expected_id));
            assert_eq!(set.intern_keys(&HashedKeys::new(build_strings(&keys, &scratch))).unwrap(), expected);
        }
        assert_eq!(set.len(), reference.len());
        assert!(collect_strings(&set.keys()).iter().map(|key| reference[key]).eq(0..set.len() as u32));
    }

    #[test]
    fn membership_survives_reserve_and_ends_at_clear() {
        let scratch = ScratchArena::default();
        let probes = HashedKeys::new(build_strings(&["", "a", "b"], &scratch));
        let test_membership = |set: &KeySet| {
            Vec::from_iter(set.table.find_batch(&set.records, &probes).into_iter().map(|record| record != NO_RECORD))
        };
        for mut set in [KeySet::with_ids(), KeySet::without_ids()] {
            assert_eq!(test_membership(&set), [false; 3]);
            set.insert(&HashedKeys::new(build_strings(&["b", "", "b"], &scratch))).unwrap();
            set.reserve(1000, 10_000).unwrap();
            assert_eq!((set.len(), test_membership(&set)), (2, vec![true, false, true]));
            set.clear();
            assert_eq!((set.len(), test_membership(&set)), (0, vec![false; 3]));
        }
    }
}
