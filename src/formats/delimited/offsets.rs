//! Converts bit masks to a list of set-bit positions, without a branch for each bit.

use fearless_simd::{Level, Simd, dispatch, mask8x64, prelude::*, u8x64, u32x8};

/// The bytes that one mask covers.
pub const CHUNK_BYTES: usize = 64;

/// Above this mean number of set bits per chunk, a `BIT_POSITIONS` lookup per byte is faster than a loop per bit.
const MAX_SPARSE_BITS: usize = 5;

/// For each byte value, the positions of its set bits.
static BIT_POSITIONS: [[u32; 8]; 256] = {
    let (mut positions, mut byte) = ([[0; 8]; 256], 0);
    while byte < 256 {
        let (mut bits, mut index) = (byte as u8, 0);
        while bits != 0 {
            positions[byte][index] = bits.trailing_zeros();
            (bits, index) = (bits & (bits - 1), index + 1);
        }
        byte += 1;
    }
    positions
};

#[derive(Default)]
pub struct OffsetList {
    slots: Vec<u32>,
    len: usize,
}

impl OffsetList {
    #[inline]
    pub fn as_slice(&self) -> &[u32] {
        &self.slots[..self.len]
    }

    pub fn push(&mut self, position: usize) {
        self.slots.resize(self.slots.len().max(self.len + 1), 0);
        self.slots[self.len] = position as u32;
        self.len += 1;
    }

    /// Replaces the contents. `masks` returns a chunk's `(bits, rank_mask)`; see `write_ranks`.
    pub fn fill_from_masks<T>(&mut self, level: Level, chunks: &[T], masks: impl Fn(&T) -> (u64, u64)) {
        dispatch!(level, simd => {
            self.len = chunks.iter().fold(0, |len, chunk| len + masks(chunk).0.count_ones() as usize);
            self.slots.resize(self.slots.len().max(self.len + CHUNK_BYTES), 0);
            let (slots, mut offset, mut base) = (&mut self.slots[..], 0, 0);
            let is_dense = self.len > MAX_SPARSE_BITS * chunks.len();
            for chunk in if self.len == 0 { &[] } else { chunks } {
                let (bits, rank_mask) = masks(chunk);
                let slots = (&mut slots[offset..offset + CHUNK_BYTES]).try_into().expect("the slice has CHUNK_BYTES entries");
                write_ranks(simd, bits, rank_mask, base, is_dense, slots);
                (offset, base) = (offset + bits.count_ones() as usize, base + rank_mask.count_ones());
            }
        });
    }
}

/// For each set bit of `bits`, writes `base` plus the number of lower set bits in `rank_mask`. Later entries of `slots`
/// may be overwritten.
#[inline(always)]
fn write_ranks<S: Simd>(
    simd: S,
    mut bits: u64,
    rank_mask: u64,
    base: u32,
    is_dense: bool,
    slots: &mut [u32; CHUNK_BYTES],
) {
    if has_native_compress(simd) && bits.count_ones() <= 32 {
        let lane_indices = u8x64::from_fn(simd, |lane| lane as u8);
        let ranks = if rank_mask == u64::MAX {
            lane_indices
        } else {
            lane_indices.expand(mask8x64::from_bitmask(simd, rank_mask))
        };
        let (low, high) = ranks.compress(mask8x64::from_bitmask(simd, bits)).widen().0.widen();
        (low + base).store_slice(&mut slots[..16]);
        if bits.count_ones() > 16 {
            (high + base).store_slice(&mut slots[16..32]);
        }
        return;
    }
    if is_dense && rank_mask == u64::MAX {
        let (mut offset, mut base) = (0, u32x8::splat(simd, base));
        for byte in bits.to_le_bytes() {
            (u32x8::from_slice(simd, &BIT_POSITIONS[usize::from(byte)]) + base)
                .store_slice(&mut slots[offset..offset + 8]);
            (offset, base) = (offset + byte.count_ones() as usize, base + 8);
        }
        return;
    }
    for step in slots.as_chunks_mut::<4>().0 {
        for slot in step {
            *slot = base + (rank_mask & !bits & bits.wrapping_sub(1)).count_ones();
            bits &= bits.wrapping_sub(1);
        }
        if bits == 0 {
            break;
        }
    }
}

/// Whether `compress` is a single instruction. Otherwise the fallbacks are faster.
#[inline(always)]
fn has_native_compress(#[allow(unused)] simd: impl Simd) -> bool {
    #[cfg(target_arch = "x86_64")]
    return simd.level().as_avx512().is_some();
    #[cfg(not(target_arch = "x86_64"))]
    return false;
}
