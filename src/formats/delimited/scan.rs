//! Finds a block's delimiters and line ends, 64 bytes at a time, with the best SIMD level that the CPU supports.
//!
//! Each line is scanned as if it started a row. A line that the bit masks cannot resolve is recorded in `slow_path`,
//! and `parse` reads it byte by byte.

use super::offsets::{CHUNK_BYTES, OffsetList};
use super::{Dialect, MAX_DELIMITER_BYTES};
use crate::vector::string::PaddedBuffer;
use fearless_simd::{Level, Simd, dispatch, prelude::*, u8x64};

#[derive(Default)]
pub struct BlockScanner {
    /// The end offset of each field: the first byte of a delimiter or line end.
    pub field_ends: OffsetList,
    pub line_count: usize,
    /// The indices of the `field_ends` that end lines. Set by `index_line_ends`, which uniform blocks do not need.
    pub line_ends: OffsetList,
    /// At least one offset in each line that needs the scalar parser.
    pub slow_path: OffsetList,
    /// If false, no field needs trimming.
    pub has_spaces: bool,
    /// If false, no field needs unquoting.
    pub has_quotes: bool,
    masks: Vec<ChunkMasks>,
}

/// A bit for each byte of a chunk.
#[derive(Clone, Copy, Default)]
struct ChunkMasks {
    field_ends: u64,
    line_ends: u64,
    slow_path: u64,
}

/// The bits that a left shift carries from one chunk into the next.
#[derive(Default)]
struct ShiftCarry(u64);

impl ShiftCarry {
    #[inline(always)]
    fn shift_left(&mut self, bits: u64) -> u64 {
        bits << 1 | std::mem::replace(&mut self.0, bits >> 63)
    }

    /// Returns a mask of the `count` positions after each set bit of `bits`.
    #[inline(always)]
    fn mask_following_bits(&mut self, bits: u64, count: usize) -> u64 {
        let spread = (1..=count).fold(u128::from(self.0), |spread, shift| spread | u128::from(bits) << shift);
        self.0 = (spread >> 64) as u64;
        spread as u64
    }
}

/// Returns a mask of the bytes from each opening quote up to, but excluding, its closing quote.
#[inline(always)]
fn compute_prefix_xor(quotes: u64) -> u64 {
    [1, 2, 4, 8, 16, 32].into_iter().fold(quotes, |bits, shift| bits ^ bits << shift)
}

#[inline(always)]
fn match_byte<S: Simd>(chunk: u8x64<S>, byte: u8) -> u64 {
    chunk.simd_eq(byte).to_bitmask()
}

impl BlockScanner {
    /// A line that contains one of `slow_path_bytes` takes the slow path. LF marks an unused entry.
    pub fn scan_block(&mut self, level: Level, text: &PaddedBuffer, dialect: &Dialect, slow_path_bytes: [u8; 3]) {
        let is_simple = dialect.delimiter.len() == 1 && !dialect.is_space_delimited();
        self.has_quotes = dialect.quoted && memchr::memchr(b'"', text.as_bytes()).is_some();
        let may_quote = if dialect.quoted { self.has_quotes } else { dialect.escape.is_some() };
        self.masks.resize(text.len().div_ceil(CHUNK_BYTES), ChunkMasks::default());
        let (masks, padded) = (&mut self.masks[..], text.as_padded());
        self.has_spaces = dispatch!(level, simd => match (is_simple, may_quote) {
            (true, false) => compute_chunk_masks::<_, true, false>(simd, padded, dialect, slow_path_bytes, masks),
            (true, true) => compute_chunk_masks::<_, true, true>(simd, padded, dialect, slow_path_bytes, masks),
            (false, _) => compute_chunk_masks::<_, false, true>(simd, padded, dialect, slow_path_bytes, masks),
        });
        if let Some(last) = masks.last_mut() {
            let in_text = u64::MAX >> (text.len().next_multiple_of(CHUNK_BYTES) - text.len());
            *last = ChunkMasks {
                field_ends: last.field_ends & in_text,
                line_ends: last.line_ends & in_text,
                slow_path: last.slow_path & in_text,
            };
        }
        self.field_ends.fill_from_masks(level, masks, |masks| (masks.field_ends, u64::MAX));
        self.slow_path.fill_from_masks(level, masks, |masks| (masks.slow_path, u64::MAX));
        self.line_count =
            dispatch!(level, _simd => masks.iter().map(|masks| masks.line_ends.count_ones() as usize).sum());
    }

    pub fn index_line_ends(&mut self, level: Level) {
        self.line_ends.fill_from_masks(level, &self.masks, |masks| (masks.line_ends, masks.field_ends));
    }
}

/// Fills `masks`, and returns whether the text contains a space.
#[inline(always)]
fn compute_chunk_masks<S: Simd, const ONE_BYTE: bool, const MAY_QUOTE: bool>(
    simd: S,
    padded: &[u8],
    dialect: &Dialect,
    slow_path_bytes: [u8; 3],
    masks: &mut [ChunkMasks],
) -> bool {
    let (delimiter, spaces, escape) = (&dialect.delimiter[..], dialect.is_space_delimited(), dialect.escape);
    let (mut cr_carry, mut run_carry, mut close_carry) = (ShiftCarry(0), ShiftCarry(0), ShiftCarry(0));
    let (mut field_carry, mut quote_open, mut all_spaces) = (ShiftCarry(1), 0, 0);
    let first_byte = delimiter[0];
    // The bytes that force the slow path within quotes. LF marks an unused entry, since `inside` excludes it.
    let slow_path_quoted_bytes = [if first_byte == b'\t' { b'\t' } else { b'\n' }, escape.unwrap_or(b'\n')];
    for (chunk_index, (masks, chunk)) in masks.iter_mut().zip(padded.as_chunks::<CHUNK_BYTES>().0).enumerate() {
        let chunk = u8x64::from_slice(simd, chunk);
        let (cr, lf) = (match_byte(chunk, b'\r'), match_byte(chunk, b'\n'));
        let line_ends = cr | lf & !cr_carry.shift_left(cr);
        let mut slow_path =
            (chunk.simd_eq(slow_path_bytes[0]) | chunk.simd_eq(slow_path_bytes[1]) | chunk.simd_eq(slow_path_bytes[2]))
                .to_bitmask()
                & !lf;
        all_spaces |= match_byte(chunk, b' ');

        let mut delimiters = match_byte(chunk, first_byte);
        let mut delimiter_bytes = delimiters;
        if !ONE_BYTE && spaces {
            let after_space = run_carry.shift_left(delimiters);
            slow_path |= after_space & line_ends;
            delimiters &= !after_space;
        } else if !ONE_BYTE {
            let bytes = &padded[chunk_index * CHUNK_BYTES..][..CHUNK_BYTES + MAX_DELIMITER_BYTES];
            for (offset, &byte) in delimiter.iter().enumerate().skip(1) {
                delimiters &= match_byte(u8x64::from_slice(simd, &bytes[offset..][..CHUNK_BYTES]), byte);
            }
            let covered = run_carry.mask_following_bits(delimiters, delimiter.len() - 1);
            slow_path |= delimiters & covered;
            delimiter_bytes = delimiters | covered;
        }

        if MAY_QUOTE && dialect.quoted {
            let quotes = match_byte(chunk, b'"');
            let mut inside = compute_prefix_xor(quotes) ^ quote_open;
            while inside & line_ends != 0 {
                let from_line_end = u64::MAX << (inside & line_ends).trailing_zeros();
                slow_path |= from_line_end & from_line_end.wrapping_neg();
                inside ^= from_line_end;
            }
            quote_open = ((inside as i64) >> 63) as u64;
            delimiters &= !inside;
            slow_path |= quotes & inside & !field_carry.shift_left(delimiter_bytes | cr | lf);
            slow_path |= close_carry.shift_left(quotes & !inside) & !(delimiters | line_ends);
            slow_path |= (chunk.simd_eq(slow_path_quoted_bytes[0]) | chunk.simd_eq(slow_path_quoted_bytes[1]))
                .to_bitmask()
                & inside;
        } else if MAY_QUOTE && let Some(escape) = escape {
            slow_path |= match_byte(chunk, escape);
        }

        *masks = ChunkMasks { field_ends: delimiters | line_ends, line_ends, slow_path };
    }
    all_spaces != 0
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        /// The other tests exercise only the best SIMD level of the host CPU.
        #[test]
        fn baseline_simd_level_matches_native(text in "[,\n]{0,70}[ab,,\" \t\r\n]{0,300}", delimiter in ",|,,| ", quoted: bool) {
            let (mut buffer, dialect) = (PaddedBuffer::default(), Dialect { delimiter: delimiter.into(), quoted, ..Dialect::new_tsv() });
            buffer.push(format!("{text}\n").as_bytes());
            let [best, baseline] = [Level::new(), Level::baseline()].map(|level| {
                let mut scan = BlockScanner::default();
                scan.scan_block(level, &buffer, &dialect, *b"\t\n\n");
                scan.index_line_ends(level);
                [scan.field_ends, scan.line_ends, scan.slow_path].map(|list| list.as_slice().to_vec())
            });
            prop_assert_eq!(best, baseline);
        }
    }
}
