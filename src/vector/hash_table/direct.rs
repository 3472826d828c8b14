//! A direct-address table, for integer keys in a narrow range.

use super::{NO_RECORD, RecordBuffer, RecordId};
use crate::vector::{DecimalVector, NOT_U32, NullMask};
use prefetch_index::prefetch_index;

/// The table may have `MAX_SLOTS_PER_KEY` slots per key or `MIN_SLOT_LIMIT` slots, whichever is more.
const MAX_SLOTS_PER_KEY: usize = 8;
const MIN_SLOT_LIMIT: usize = 1 << 18;

pub struct DirectIndex {
    min_key: u32,
    slots: Vec<RecordId>,
}

impl DirectIndex {
    /// Decodes the keys of `batch`, each of which must be one decimal. See `DecimalVector::to_u32_indices`.
    pub fn decode_keys(records: &RecordBuffer, batch: &[RecordId]) -> Vec<u32> {
        DecimalVector::from_bytes(&records.get_keys(batch)).to_u32_indices(&NullMask::NONE)
    }

    /// Returns an empty index, or `None` if there are no keys, a key is `NOT_U32`, or the range is too sparse.
    pub fn try_from_keys(batches: impl Iterator<Item = Vec<u32>>) -> Option<Self> {
        let (mut min_key, mut max_key, mut count) = (NOT_U32, 0, 0);
        for keys in batches {
            min_key = keys.iter().copied().fold(min_key, u32::min);
            max_key = keys.iter().copied().fold(max_key, u32::max);
            count += keys.len();
            (max_key != NOT_U32).then_some(())?;
        }
        let len = max_key.checked_sub(min_key)? as usize + 1;
        (len <= MIN_SLOT_LIMIT.max(count * MAX_SLOTS_PER_KEY)).then(|| Self { min_key, slots: vec![NO_RECORD; len] })
    }

    #[inline]
    pub fn slot_mut(&mut self, key: u32) -> &mut RecordId {
        &mut self.slots[(key - self.min_key) as usize]
    }

    /// Returns each key's record, or `NO_RECORD`.
    pub fn find_batch(&self, records: &RecordBuffer, mut keys: Vec<u32>) -> Vec<RecordId> {
        for key in &mut keys {
            *key = self.slots.get(key.wrapping_sub(self.min_key) as usize).copied().unwrap_or(NO_RECORD);
            prefetch_index(records.buffer.as_padded(), *key as usize);
        }
        keys
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vector::hash_table::TagMode;

    #[test]
    fn only_dense_u32_keys_get_an_index() {
        let limit = MIN_SLOT_LIMIT as u32;
        let cases = [
            (vec![], false),
            (vec![5, 4 + limit], true),
            (vec![5, 5 + limit], false),
            (vec![NOT_U32 - 1, NOT_U32], false),
            (Vec::from_iter((0..limit).map(|key| key * 8)), true),
            (Vec::from_iter((0..limit).map(|key| key * 9)), false),
        ];
        for (case, (keys, expected)) in cases.into_iter().enumerate() {
            assert_eq!(DirectIndex::try_from_keys([keys].into_iter()).is_some(), expected, "case {case}");
        }
    }

    #[test]
    fn keys_outside_the_range_have_no_record() {
        let mut index = DirectIndex::try_from_keys([vec![12], vec![10]].into_iter()).unwrap();
        *index.slot_mut(10) = 1;
        *index.slot_mut(12) = 2;
        let found = index.find_batch(&RecordBuffer::new(1, TagMode::Untagged), vec![9, 10, 11, 12, 13, NOT_U32]);
        assert_eq!(found, [NO_RECORD, 1, NO_RECORD, 2, NO_RECORD, NO_RECORD]);
    }
}
