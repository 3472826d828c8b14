//! A compact hash table with batched lookups.
//!
//! A general hash map stalls on one or two cache misses per key. This table hashes the batch, then reads its slots,
//! then compares its records, so each pass knows which addresses to prefetch.

mod direct;
mod key_set;
mod records;

pub use direct::DirectIndex;
pub use key_set::KeySet;
pub use records::{MAX_RECORD_BYTES, NO_RECORD, RecordBuffer, RecordId, TagMode};

use super::row_encoding::read_encoded_field;
use super::string::{Span, StringVector, load_u128};
use super::{PREFETCH_ROWS, exceeds_l1_cache};
use anyhow::{Context, Result};
use fearless_simd::{Level, Simd, dispatch, prelude::*, u32x4};
use prefetch_index::prefetch_index;
use std::hash::{BuildHasher, Hasher};
use std::hint::select_unpredictable;
use std::sync::LazyLock;

/// Open addressing with linear probing. A slot holds a record's offset in its low bits, and hash bits in the rest.
pub struct HashTable {
    slots: Vec<u32>,
    offset_mask: u32,
    /// The offset within a record of its second prefetch: the mean record size, up to one cache line.
    prefetch_offset: usize,
}

/// A batch of keys, and their hashes.
pub struct HashedKeys<'a> {
    pub strings: StringVector<'a>,
    pub hashes: Vec<u64>,
}

/// Which of two records with equal keys the table keeps.
#[derive(Clone, Copy, PartialEq)]
pub enum DuplicateRecordPolicy {
    KeepFirst,
    KeepLast,
}

/// Seeded randomly in each process, so that no input can force collisions.
static HASHER: LazyLock<foldhash::quality::RandomState> = LazyLock::new(Default::default);

impl<'a> HashedKeys<'a> {
    pub fn new(strings: StringVector<'a>) -> Self {
        #[inline(never)]
        fn hash_long_key(key: &[u8]) -> u64 {
            let mut hasher = HASHER.build_hasher();
            hasher.write(key);
            hasher.finish()
        }
        let hasher = HASHER.clone();
        let hash = |key: &Span| match key.len() {
            len @ ..=16 => hasher.hash_one(load_u128(strings.text, key.start) & PREFIX_MASKS[len]),
            _ => hash_long_key(&strings.text[key.range()]),
        };
        Self { hashes: strings.spans.iter().map(hash).collect(), strings }
    }

    pub fn len(&self) -> usize {
        self.hashes.len()
    }
}

/// The number of slots that one SIMD probe reads. Few keys are further from their home slot.
const PROBE_WINDOW: usize = 4;

/// Up to this many keys the load factor is 1/4, which saves probes. Above, it rises to 2/3, which saves memory.
const MAX_SPARSE_KEYS: usize = 1 << 18;

/// `PREFIX_MASKS[len]` selects the first `len` bytes of a little-endian `u128`.
const PREFIX_MASKS: [u128; 17] = {
    let mut masks = [0; 17];
    let mut len = 1;
    while len <= 16 {
        masks[len] = u128::MAX >> (128 - 8 * len);
        len += 1;
    }
    masks
};

/// Whether the key of `record` in `stored` equals the span `key` of `text`.
#[inline(always)]
fn has_key(stored: &[u8], record: RecordId, text: &[u8], key: Span) -> bool {
    let difference = |offset| load_u128(text, key.start + offset) ^ load_u128(stored, record + 1 + offset);
    let has_len = || usize::from(stored[record as usize]) == key.len();
    match key.len() {
        len @ ..=16 => has_len() & (difference(0) & PREFIX_MASKS[len] == 0),
        len @ ..=32 => has_len() & (difference(0) | difference(len as u32 - 16) == 0),
        _ => text[key.range()] == stored[read_encoded_field(stored, record as usize).0.range()],
    }
}

#[inline(always)]
fn compute_initial_slot(slots: &[u32], hash: u64) -> usize {
    (((hash >> 32) * (slots.len() + 1 - PROBE_WINDOW) as u64) >> 32) as usize
}

impl HashTable {
    fn compute_slot_count(key_count: usize) -> usize {
        (key_count.min(MAX_SPARSE_KEYS) * 4).max(key_count * 3 / 2) + PROBE_WINDOW
    }

    pub fn estimate_memory_size(key_count: usize) -> usize {
        Self::compute_slot_count(key_count) * size_of::<u32>()
    }

    /// Returns an empty table for `key_count` keys whose record offsets are below `record_bytes`.
    pub fn new(key_count: usize, record_bytes: usize) -> Result<Self> {
        let mut slots = Vec::new();
        slots.try_reserve_exact(Self::compute_slot_count(key_count)).context("out of memory")?;
        slots.resize(Self::compute_slot_count(key_count), NO_RECORD);
        Ok(Self {
            slots,
            offset_mask: (record_bytes.next_power_of_two() - 1) as u32,
            prefetch_offset: (record_bytes / key_count.max(1)).min(64),
        })
    }

    #[inline]
    fn get_next_slot(&self, slot: usize) -> usize {
        if slot + 1 == self.slots.len() { 0 } else { slot + 1 }
    }

    /// Returns the first slot from `slot` on that is empty or matches the bits of `hash`, and its record.
    #[inline]
    fn find_candidate(&self, hash: u64, mut slot: usize) -> (usize, RecordId) {
        loop {
            let entry = self.slots[slot];
            if (entry ^ hash as u32) <= self.offset_mask || entry == NO_RECORD {
                return (slot, entry & self.offset_mask);
            }
            slot = self.get_next_slot(slot);
        }
    }

    /// Returns the slot and record of `key`, or its insertion slot and `NO_RECORD`.
    #[inline]
    fn probe_linear(&self, stored: &[u8], hash: u64, text: &[u8], key: Span) -> (usize, RecordId) {
        let mut found = self.find_candidate(hash, compute_initial_slot(&self.slots, hash));
        while found.1 != NO_RECORD && !has_key(stored, found.1, text, key) {
            found = self.find_candidate(hash, self.get_next_slot(found.0));
        }
        found
    }

    /// Like `probe_linear`, but first tests `PROBE_WINDOW` slots at once, which resolves nearly every key.
    #[inline(always)]
    fn probe_window<S: Simd>(&self, simd: S, stored: &[u8], hash: u64, text: &[u8], key: Span) -> (usize, RecordId) {
        let home = compute_initial_slot(&self.slots, hash);
        let window = u32x4::from_slice(simd, &self.slots[home..home + PROBE_WINDOW]);
        let candidates = ((window ^ hash as u32).simd_le(self.offset_mask) | window.simd_eq(NO_RECORD)).to_bitmask();
        if candidates != 0 {
            let slot = home + candidates.trailing_zeros() as usize;
            let record = self.slots[slot] & self.offset_mask;
            if record == NO_RECORD || has_key(stored, record, text, key) {
                return (slot, record);
            }
        }
        self.probe_fallback(stored, hash, text, key)
    }

    #[inline]
    fn prefetch_slot(&self, hash: u64) {
        prefetch_index(&self.slots, compute_initial_slot(&self.slots, hash));
    }

    /// Hashes `keys` before their insertion, and prefetches their home slots.
    pub fn prefetch_key_buckets(&self, keys: StringVector) -> Vec<u64> {
        let hashes = HashedKeys::new(keys).hashes;
        hashes.iter().for_each(|&hash| self.prefetch_slot(hash));
        hashes
    }

    /// Returns each key's record, or `NO_RECORD`.
    pub fn find_batch(&self, records: &RecordBuffer, keys: &HashedKeys) -> Vec<RecordId> {
        let mut found = vec![NO_RECORD; keys.len()];
        dispatch!(Level::new(), simd => {
            self.find_candidates(simd, &keys.hashes, &mut found);
            self.verify_candidate_keys(records.buffer.as_padded(), keys, &mut found);
        });
        found
    }

    /// For each hash, stores in `found` the first record whose slot matches its bits.
    #[inline(always)]
    fn find_candidates<S: Simd>(&self, simd: S, hashes: &[u64], found: &mut [RecordId]) {
        let (slots, offset_mask) = (&self.slots[..], self.offset_mask);
        let is_large = exceeds_l1_cache(slots);
        for (row, (record, &hash)) in found.iter_mut().zip(hashes).enumerate() {
            if is_large && let Some(&ahead) = hashes.get(row + PREFETCH_ROWS) {
                prefetch_index(slots, compute_initial_slot(slots, ahead));
                prefetch_index(slots, compute_initial_slot(slots, ahead) + PROBE_WINDOW - 1);
            }
            // XOR clears the hash bits of a matching slot, which makes it the minimum. This needs no loop.
            let home = compute_initial_slot(slots, hash);
            let window = u32x4::from_slice(simd, &slots[home..home + PROBE_WINDOW]);
            let min_entry = (window ^ (hash as u32 & !offset_mask)).reduce_min();
            *record = select_unpredictable(min_entry <= offset_mask, min_entry, NO_RECORD);
            // A hit or miss is unpredictable, but a miss nearly always ends at an empty slot within the window.
            if (*record == NO_RECORD) & ((min_entry == NO_RECORD) | window.simd_eq(NO_RECORD).all_false()) {
                *record = self.find_candidate(hash, home).1;
            }
        }
    }

    #[inline(always)]
    fn verify_candidate_keys(&self, stored: &[u8], keys: &HashedKeys, found: &mut [RecordId]) {
        let (text, prefetch_offset, is_large) = (keys.strings.text, self.prefetch_offset, exceeds_l1_cache(stored));
        for (row, &key) in keys.strings.spans[..found.len()].iter().enumerate() {
            if is_large && let Some(&ahead) = found.get(row + PREFETCH_ROWS) {
                prefetch_index(stored, ahead as usize);
                prefetch_index(stored, ahead as usize + prefetch_offset);
            }
            if (found[row] != NO_RECORD) & !has_key(stored, found[row], text, key) {
                found[row] = self.probe_fallback(stored, keys.hashes[row], text, key).1;
            }
        }
    }

    #[inline(never)]
    fn probe_fallback(&self, stored: &[u8], hash: u64, text: &[u8], key: Span) -> (usize, RecordId) {
        self.probe_linear(stored, hash, text, key)
    }

    /// Inserts `record`, and returns the previous record with its key, or `NO_RECORD`.
    #[inline]
    pub fn insert(
        &mut self,
        records: &RecordBuffer,
        record: RecordId,
        hash: u64,
        on_duplicate: DuplicateRecordPolicy,
    ) -> RecordId {
        let stored = records.buffer.as_padded();
        let (slot, previous) = self.probe_linear(stored, hash, stored, records.get_key_span(record));
        if previous == NO_RECORD || on_duplicate == DuplicateRecordPolicy::KeepLast {
            self.set_slot(slot, record, hash);
        }
        previous
    }

    #[inline]
    fn set_slot(&mut self, slot: usize, record: RecordId, hash: u64) {
        self.slots[slot] = hash as u32 & !self.offset_mask | record;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vector::PhysicalType;
    use crate::vector::string::ScratchArena;
    use crate::vector::testing::{assert_column_eq, build_column, build_strings};

    /// Returns the buffer and its records, without the sentinel. Each record's tag and payload are its one-based index.
    fn build_records(keys: &[&str]) -> (RecordBuffer, Vec<RecordId>) {
        let (scratch, mut records) = (ScratchArena::default(), RecordBuffer::new(2, TagMode::Tagged));
        for (tag, key) in (0..).zip([None].into_iter().chain(keys.iter().copied().map(Some))) {
            let payload = build_column(PhysicalType::Number, &[Some(&tag.to_string())], &scratch);
            let columns = vec![build_column(PhysicalType::Text, &[key], &scratch), payload];
            RecordBuffer::encode_records(columns, [tag].into_iter(), &mut records.buffer);
        }
        let ids = records.iter_batches().flatten().collect();
        (records, ids)
    }

    #[test]
    fn colliding_keys_are_compared_in_full() {
        let mut keys = vec![String::new(), "\0".into()];
        for len in [1, 15, 16, 17, 32, 33, 253, 254] {
            keys.push("a".repeat(len));
            keys.push("a".repeat(len - 1) + "b");
            keys.push("c".to_owned() + &"a".repeat(len - 1));
        }
        let keys = Vec::from_iter(keys.iter().map(String::as_str));
        let (scratch, (records, ids)) = (ScratchArena::default(), build_records(&keys));
        let probes = [&keys[..], &["absent"]].concat();
        // The home slot of `u64::MAX` is in the last window, so its probes wrap around.
        for hash in [0, u64::MAX] {
            let mut table = HashTable::new(keys.len(), records.buffer.len()).unwrap();
            for &id in &ids {
                assert_eq!(table.insert(&records, id, hash, DuplicateRecordPolicy::KeepFirst), NO_RECORD);
            }
            let probes = HashedKeys { strings: build_strings(&probes, &scratch), hashes: vec![hash; probes.len()] };
            assert_eq!(table.find_batch(&records, &probes), [&ids[..], &[NO_RECORD]].concat());
        }
    }

    #[test]
    fn the_duplicate_policy_selects_the_record() {
        let (scratch, (records, ids)) = (ScratchArena::default(), build_records(&["k", "k"]));
        let keys = HashedKeys::new(build_strings(&["k"], &scratch));
        for (on_duplicate, expected) in [(DuplicateRecordPolicy::KeepFirst, 1), (DuplicateRecordPolicy::KeepLast, 2)] {
            let mut table = HashTable::new(2, records.buffer.len()).unwrap();
            let previous = [ids[0], ids[1]].map(|id| table.insert(&records, id, keys.hashes[0], on_duplicate));
            assert_eq!(previous, [NO_RECORD, ids[0]]);
            let found = table.find_batch(&records, &keys);
            assert_eq!(records.get_tag(found[0]), expected);
            assert_column_eq(&records.decode_column(&found, 1, PhysicalType::Number), &[Some(&expected.to_string())]);
        }
    }
}
