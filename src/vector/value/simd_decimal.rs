//! SIMD parser for short decimals: an optional minus sign, then up to 19 bytes of digits and an optional decimal mark.
//!
//! This covers nearly all numbers. Other text falls back to `number`, which defines the grammar. Each row occupies one
//! SIMD lane, where its bytes are processed eight at a time, without branches.

use crate::vector::string::{Span, StringVector};
use fearless_simd::{Level, Simd, dispatch, i16x32, prelude::*, u8x64, u16x32, u64x8};

/// Sentinel scale of a row that is not a short decimal.
pub const NOT_PARSED: u8 = u8::MAX;

/// This many digits always fit in `u64`, though not always in `i64`.
const MAX_BYTES: u64 = 19;

/// The number of rows per SIMD vector.
const LANES: usize = 8;

/// `0x01` in each byte.
const ONES: u64 = u64::MAX / 0xff;

/// Each value is `digits[row] / 10^scales[row]`.
pub struct I64DecimalBatch {
    pub digits: Vec<i64>,
    pub scales: Vec<u8>,
}

impl I64DecimalBatch {
    /// Returns the rows that are not short decimals.
    pub fn find_unparsed_rows(&self) -> Vec<usize> {
        memchr::memchr_iter(NOT_PARSED, &self.scales).collect()
    }
}

/// The syntax of a column's numbers.
#[derive(Clone, Copy)]
pub struct DecimalSyntax {
    pub mark: u8,
    /// If false, a value that starts with a zero and another digit is not a short decimal.
    pub allows_leading_zeros: bool,
}

impl From<u8> for DecimalSyntax {
    fn from(mark: u8) -> Self {
        Self { mark, allows_leading_zeros: true }
    }
}

pub fn parse_column(values: &StringVector, syntax: impl Into<DecimalSyntax>) -> I64DecimalBatch {
    parse_with_level(Level::new(), values, syntax.into())
}

fn parse_with_level(level: Level, values: &StringVector, syntax: DecimalSyntax) -> I64DecimalBatch {
    let lengths = values.spans.iter().map(|span| span.end - span.start);
    match dispatch!(level, _simd => lengths.fold(0, u32::max)) {
        ..=8 => parse_words::<1>(level, values, syntax),
        9..=16 => parse_words::<2>(level, values, syntax),
        _ => parse_words::<3>(level, values, syntax),
    }
}

fn parse_words<const WORDS: usize>(level: Level, values: &StringVector, syntax: DecimalSyntax) -> I64DecimalBatch {
    // The last row is repeated, to fill the last vector.
    let (span_groups, rest) = values.spans.as_chunks::<LANES>();
    let last_spans: [Span; LANES] =
        std::array::from_fn(|lane| rest.get(lane).or(rest.last()).copied().unwrap_or_default());
    let groups = values.len().div_ceil(LANES);
    let words: [Vec<u64>; WORDS] = std::array::from_fn(|index| {
        load_trailing_words(values.text, [span_groups.as_flattened(), &last_spans], 8 * (WORDS - index))
    });

    let (mut digits, mut scales) = (vec![[0; LANES]; groups], vec![[0; LANES]; groups]);
    dispatch!(level, simd => {
        // Most columns contain only digits. After the first group that does not, skip the integer fast path.
        let mut may_be_integers = true;
        for (group, (digits, scales)) in digits.iter_mut().zip(&mut scales).enumerate() {
            let words = words.each_ref().map(|words| &words.as_chunks().0[group]);
            let lanes = DigitLanes::new(simd, words, span_groups.get(group).unwrap_or(&last_spans));
            if may_be_integers && let Some(integers) = lanes.parse_integers(syntax) {
                *digits = integers.to_array().map(u64::cast_signed);
            } else {
                may_be_integers = false;
                let (any_digits, any_scales) = lanes.parse_decimals(syntax);
                *digits = any_digits.to_array().map(u64::cast_signed);
                *scales = any_scales.to_array().map(|scale| scale as u8);
            }
        }
    });
    let mut parsed = I64DecimalBatch { digits: digits.into_flattened(), scales: scales.into_flattened() };
    parsed.digits.truncate(values.len());
    parsed.scales.truncate(values.len());
    parsed
}

/// For each span, loads the eight bytes that start `back` bytes before its end.
#[inline(never)]
fn load_trailing_words(text: &[u8], spans: [&[Span]; 2], back: usize) -> Vec<u64> {
    let word = move |span: &Span| match text.array_windows().nth((span.end as usize).wrapping_sub(back)) {
        Some(&bytes) => u64::from_le_bytes(bytes),
        None => load_partial_word(text, back - span.end as usize),
    };
    spans[0].iter().chain(spans[1]).map(word).collect()
}

#[cold]
fn load_partial_word(text: &[u8], missing_bytes: usize) -> u64 {
    u64::from_le_bytes(*text.first_chunk().expect("padding")).unbounded_shl(8 * missing_bytes as u32)
}

/// The bytes of `LANES` rows, one row per lane.
struct DigitLanes<S: Simd, const WORDS: usize> {
    /// Little-endian words, aligned to the end of each string. XOR with `b'0'` maps a digit to its value.
    words: [u64x8<S>; WORDS],
    lengths: u64x8<S>,
}

impl<S: Simd, const WORDS: usize> DigitLanes<S, WORDS> {
    #[inline(always)]
    fn new(simd: S, raw_words: [&[u64; LANES]; WORDS], spans: &[Span; LANES]) -> Self {
        // This matches the memory layout of `Span`, so it compiles to one load.
        let bounds = u64x8::from_fn(simd, |lane| u64::from(spans[lane].end) << 32 | u64::from(spans[lane].start));
        let mut words = [u64x8::splat(simd, ONES * u64::from(b'0')); WORDS];
        for (word, raw) in words.iter_mut().zip(raw_words) {
            *word ^= u64x8::from_slice(simd, raw);
        }
        Self { words, lengths: (bounds - (bounds << 32)) >> 32 }
    }

    /// Returns the values if every lane contains only digits.
    #[inline(always)]
    fn parse_integers(&self, syntax: DecimalSyntax) -> Option<u64x8<S>> {
        let zero = u64x8::splat(self.lengths.simd, 0);
        let (mut digits, mut invalid) = (zero, zero);
        for words_after in (0..WORDS).rev() {
            let word = self.words[WORDS - 1 - words_after] & mask_value_bytes(self.lengths, words_after);
            invalid |= mask_non_digits(word);
            digits = digits * 100_000_000 + combine_digits(word);
        }
        invalid |= Self::detect_overflow(digits, self.lengths);
        if !syntax.allows_leading_zeros {
            invalid |= self.detect_leading_zero(self.lengths);
        }
        (invalid.simd_eq(0) & self.lengths.simd_ne(0)).all_true().then_some(digits)
    }

    /// Returns the mantissas and the scales.
    #[inline(always)]
    fn parse_decimals(&self, syntax: DecimalSyntax) -> (u64x8<S>, u64x8<S>) {
        let zero = u64x8::splat(self.lengths.simd, 0);
        let (mut digits, mut scales, mut signs, mut marks, mut invalid) = (zero, zero, zero, zero, zero);
        for words_after in (0..WORDS).rev() {
            let (word, within) = (self.words[WORDS - 1 - words_after], mask_value_bytes(self.lengths, words_after));
            let minus = mask_equal_bytes(word, b'-') & within & !mask_value_bytes(self.lengths - 1, words_after);
            let mark = mask_equal_bytes(word, syntax.mark) & within;
            let word = word & within & !(minus | mark);
            let (has_mark, mark_bit) = (mark.simd_ne(0), mark & ONES);
            invalid |= mask_non_digits(word) | mark_bit & (mark_bit - 1);
            // Shift the digits before the mark by one byte, to remove the mark.
            let before = has_mark.select(mark_bit - 1, zero);
            let compacted = (word & before) << 8 | word & !before;
            digits = digits * has_mark.select(zero + 10_000_000, zero + 100_000_000) + combine_digits(compacted);
            scales = has_mark.select((!(before | mark) & ONES).count_ones() + 8 * words_after as u64, scales);
            signs = minus.simd_eq(0).select(signs, signs + 1);
            marks = has_mark.select(marks + 1, marks);
        }
        invalid |= marks >> 1 | Self::detect_overflow(digits, self.lengths - signs);
        if !syntax.allows_leading_zeros {
            invalid |= self.detect_leading_zero(self.lengths - scales - marks);
        }
        let is_short = invalid.simd_eq(0) & self.lengths.simd_ne(signs + marks);
        let signed = signs.simd_eq(0).select(digits, zero - digits);
        (is_short.select(signed, zero), is_short.select(scales, zero + u64::from(NOT_PARSED)))
    }

    /// Non-zero in each lane that starts with a zero and has at least two bytes before any decimal mark.
    #[inline(always)]
    fn detect_leading_zero(&self, integer_lengths: u64x8<S>) -> u64x8<S> {
        let zero = u64x8::splat(self.lengths.simd, 0);
        let mut first_digits = zero;
        for words_after in 0..WORDS {
            let first_byte =
                mask_value_bytes(self.lengths, words_after) & !mask_value_bytes(self.lengths - 1, words_after);
            first_digits |= self.words[WORDS - 1 - words_after] & first_byte;
        }
        first_digits.simd_eq(0).select(integer_lengths >> 1, zero)
    }

    /// Non-zero in each lane whose value exceeds `MAX_BYTES` or `i64::MAX`.
    #[inline(always)]
    fn detect_overflow(digits: u64x8<S>, lengths: u64x8<S>) -> u64x8<S> {
        let spare_bytes = u64x8::splat(digits.simd, MAX_BYTES) - lengths;
        if WORDS < 3 { u64x8::splat(digits.simd, 0) } else { (digits | spare_bytes) >> 63 }
    }
}

/// Masks the bytes that belong to a string of `lengths` bytes, in the word that `words_after` words follow.
#[inline(always)]
fn mask_value_bytes<S: Simd>(lengths: u64x8<S>, words_after: usize) -> u64x8<S> {
    let lowest_of_each_word = u8x64::from_fn(lengths.simd, |byte| byte as u8 & 8);
    let lengths = lengths.bitcast::<u8x64<S>>().swizzle_dyn_within_blocks(lowest_of_each_word);
    let bytes_after = u64x8::splat(lengths.simd, 0x0001_0203_0405_0607 + ONES * 8 * words_after as u64);
    lengths.simd_gt(bytes_after.bitcast::<u8x64<S>>()).to_vector().bitcast()
}

/// Masks the bytes that equal `byte` in the source text.
#[inline(always)]
fn mask_equal_bytes<S: Simd>(words: u64x8<S>, byte: u8) -> u64x8<S> {
    words.bitcast::<u8x64<S>>().simd_eq(byte ^ b'0').to_vector().bitcast()
}

/// Non-zero in each byte that is above 9.
#[inline(always)]
fn mask_non_digits<S: Simd>(words: u64x8<S>) -> u64x8<S> {
    words.bitcast::<u8x64<S>>().saturating_sub(9).bitcast()
}

/// Converts each lane's eight digits to an integer.
#[inline(always)]
fn combine_digits<S: Simd>(words: u64x8<S>) -> u64x8<S> {
    let twos = (words.bitcast::<u16x32<S>>() * (10 << 8 | 1)) >> 8;
    let fours = sum_weighted_pairs(twos.bitcast(), [100, 1, 100, 1]);
    sum_weighted_pairs(fours | fours >> 16, [10_000, 1, 0, 0])
}

/// Multiplies each lane's four 16-bit parts by `weights`, and sums the pair in each 32-bit half.
#[inline(always)]
fn sum_weighted_pairs<S: Simd>(words: u64x8<S>, weights: [i16; 4]) -> u64x8<S> {
    let weights = i16x32::from_fn(words.simd, |quarter| weights[quarter % 4]);
    words.bitcast::<i16x32<S>>().pairwise_dot_product(weights).bitcast()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vector::string::PaddedBuffer;
    use crate::vector::testing::build_proptest_config;
    use proptest::prelude::*;

    fn parse_scalar(text: &str, allows_leading_zeros: bool) -> Option<(i64, u8)> {
        let unsigned = text.strip_prefix('-').unwrap_or(text);
        let (integer_part, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let digits = format!("{integer_part}{fraction}");
        let has_leading_zero = matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]);
        let is_short = unsigned.len() <= 19
            && (allows_leading_zeros || !has_leading_zero)
            && digits.bytes().all(|byte| byte.is_ascii_digit());
        let size: i64 = digits.parse().ok().filter(|_| is_short)?;
        Some((if unsigned == text { size } else { -size }, fraction.len() as u8))
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, ..build_proptest_config() })]

        #[test]
        fn every_simd_level_matches_the_scalar_parser(
            integers in prop::collection::vec("[0-9]{1,19}", 0..20),
            others in prop::collection::vec("-?[0-9]{0,12}[-./ ]?[0-9]{0,12}\\.?|[0-9]{257}", 0..12),
            max_len in prop::sample::select(&[8, 16, 300][..]),
            allows_leading_zeros: bool,
        ) {
            let texts = Vec::from_iter(integers.iter().chain(&others).map(|text| &text[..text.len().min(max_len)]));
            let (mut buffer, mut spans) = (PaddedBuffer::default(), Vec::new());
            for text in &texts {
                spans.push(Span { start: buffer.len() as u32, end: (buffer.len() + text.len()) as u32 });
                buffer.push(text.as_bytes());
            }
            let expected = Vec::from_iter(texts.iter().map(|text| parse_scalar(text, allows_leading_zeros).unwrap_or((0, NOT_PARSED))));
            let syntax = DecimalSyntax { mark: b'.', allows_leading_zeros };
            for level in [Level::new(), Level::baseline()] {
                let parsed = parse_with_level(level, &StringVector::new(&buffer, spans.clone()), syntax);
                prop_assert_eq!(&Vec::from_iter(parsed.digits.into_iter().zip(parsed.scales)), &expected);
            }
        }
    }
}
