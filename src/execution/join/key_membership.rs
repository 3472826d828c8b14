//! A set of join keys. It is the entire build side of a join that outputs no build-side columns. For other joins it
//! holds the keys before filtering, so that a row whose match was filtered out is not reported as unmatched.

use crate::vector::hash_table::{HashedKeys, KeySet, NO_RECORD};
use crate::vector::string::ScratchArena;
use crate::vector::{Column, ColumnValues, NOT_U32, row_encoding, select_rows};
use anyhow::Result;

/// Non-negative integer keys below this are stored in a bitmap, which takes at most 32 MiB.
const MAX_BITMAP_BITS: u32 = 1 << 28;

pub struct KeyMembershipSet {
    bits: Vec<u64>,
    others: KeySet,
}

/// The bitmap index of each key, and the rows whose keys are outside the bitmap's range.
fn compute_bit_indices(columns: &[Column]) -> (Vec<u32>, Vec<u32>) {
    let bits = match columns {
        [Column { values: ColumnValues::Number(numbers), nulls }] => numbers.to_u32_indices(nulls),
        _ => vec![NOT_U32; columns[0].len()],
    };
    let others = select_rows(0..bits.len(), |row| bits[row] >= MAX_BITMAP_BITS);
    (bits, others)
}

fn encode_selected_keys<'a>(columns: &[Column<'a>], rows: &[u32], scratch: &'a ScratchArena) -> HashedKeys<'a> {
    HashedKeys::new(row_encoding::encode_keys(columns.iter().map(|column| column.take(rows)).collect(), scratch))
}

impl KeyMembershipSet {
    pub fn new() -> Self {
        Self { bits: Vec::new(), others: KeySet::without_ids() }
    }

    pub fn memory_size(&self) -> usize {
        size_of_val(&self.bits[..]) + self.others.memory_size()
    }

    pub fn insert(&mut self, columns: &[Column]) -> Result<()> {
        let (bits, mut others) = compute_bit_indices(columns);
        for bit in bits.into_iter().filter(|&bit| bit < MAX_BITMAP_BITS) {
            let word = bit as usize / 64;
            if word >= self.bits.len() {
                self.bits.resize((word + 1).next_power_of_two(), 0);
            }
            self.bits[word] |= 1 << (bit % 64);
        }
        others.retain(|&row| !columns.iter().any(|column| column.nulls.is_null(row as usize)));
        self.others.insert(&encode_selected_keys(columns, &others, &ScratchArena::default())).map(drop)
    }

    pub fn contains(&self, columns: &[Column]) -> Vec<bool> {
        let (bits, others) = compute_bit_indices(columns);
        let is_set = |bit: u32| self.bits.get(bit as usize / 64).is_some_and(|word| word >> (bit % 64) & 1 == 1);
        let mut are_known = Vec::from_iter(bits.into_iter().map(is_set));
        if !others.is_empty() {
            let found = self
                .others
                .table
                .find_batch(&self.others.records, &encode_selected_keys(columns, &others, &ScratchArena::default()));
            others.into_iter().zip(found).for_each(|(row, record)| are_known[row as usize] = record != NO_RECORD);
        }
        are_known
    }
}
